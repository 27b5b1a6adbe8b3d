"""One keep-alive HTTP connection to the API: encoding, retries and errors.

It uses `http.client` because importing any HTTP library takes longer than a whole search.
"""

import http.client
import json
import time
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from pydantic_core import PydanticSerializationError

from backscroll.errors import ExitCode, Problem, exit_code_for
from service.wire import limits
from service.wire.answers import Answer, Failure
from service.wire.bodies import Body, SessionPatch
from service.wire.queries import Query

CONNECT_TIMEOUT = 10.0
LONGEST_PAUSE = 30.0

_BUSY = (429, 503)

T = TypeVar("T", bound=Answer)


class ApiError(Problem):
    """The API answered with an error."""

    def __init__(self, status: int, code: str, message: str, details: dict[str, Any]) -> None:
        super().__init__(message, exit_code_for(status))
        self.status = status
        self.code = code
        self.details = details


class Unreachable(Problem):
    """No answer came, or what answered is not the API."""

    def __init__(self, message: str) -> None:
        super().__init__(message, ExitCode.UNAVAILABLE)


class Transport:
    def __init__(
        self,
        url: str,
        key: str,
        timeout: float,
        retries: int,
        *,
        root: str = "/api/v1",
        headers: dict[str, str] | None = None,
    ) -> None:
        if not (key and key.isascii() and key.isprintable()):
            raise Problem("The key is empty or has characters that no key has. Check BACKSCROLL_KEY.", ExitCode.DENIED)
        self.url = url.rstrip("/")
        self._connection = _connection_to(self.url, min(timeout, CONNECT_TIMEOUT))
        self._root = quote(urlsplit(self.url).path, safe="/%") + root
        self._headers = {"Authorization": f"Bearer {key}", "User-Agent": "backscroll"} | (headers or {})
        self._timeout = timeout
        self._retries = retries

    def close(self) -> None:
        self._connection.close()

    def call(
        self, method: str, path: str, answer: type[T], *, query: Query | None = None, body: Body | None = None
    ) -> T:
        """Make a call, again while the server is busy: the API makes every call safe to repeat."""
        target = self._root + path + ("?" + urlencode(query.to_parameters(), errors="replace") if query else "")
        payload = _encode(body) if body else None
        response, content = self._exchange(method, target, payload)
        for attempt in range(self._retries):
            if response.status not in _BUSY or (pause := _pause(response, attempt)) > LONGEST_PAUSE:
                break
            time.sleep(pause)
            response, content = self._exchange(method, target, payload)

        try:
            if response.status == 200:
                return answer.model_validate_json(content)
            failure = Failure.model_validate_json(content)
        except ValueError as error:
            raise Unreachable(
                f"{self.url} answered {response.status} {response.reason}, but not as Backscroll does. "
                "Check BACKSCROLL_URL and any proxy in between."
            ) from error
        if response.status == 401:
            failure.message = f"{self.url} refused the key. Set BACKSCROLL_KEY to one from `backscroll admin key`."
        raise ApiError(response.status, failure.code, failure.message, failure.details)

    def _exchange(self, method: str, target: str, payload: bytes | None) -> tuple[http.client.HTTPResponse, bytes]:
        connection = self._connection
        reused = connection.sock is not None
        headers = self._headers | ({"Content-Type": "application/json"} if payload else {})
        try:
            if not reused:
                connection.connect()
                connection.sock.settimeout(self._timeout)
            connection.request(method, target, payload, headers)
            response = connection.getresponse()
            return response, response.read()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            connection.close()
            if reused and not isinstance(error, TimeoutError):
                # Servers close idle connections, and only using one shows it.
                return self._exchange(method, target, payload)
            raise Unreachable(
                f"Cannot reach Backscroll at {self.url} ({getattr(error, 'strerror', None) or error}). "
                "Start it with `backscroll up`, or check BACKSCROLL_URL."
            ) from error


def _connection_to(url: str, timeout: float) -> http.client.HTTPConnection:
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname:
            kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
            return kind(address.hostname, address.port or kind.default_port, timeout=timeout)
    except (ValueError, http.client.InvalidURL):
        pass
    raise Problem(f"{url!r} is not an address such as http://HOST:PORT. Check BACKSCROLL_URL.", ExitCode.BAD_INPUT)


def _encode(body: Body) -> bytes:
    try:
        payload = body.to_json().encode()
    except PydanticSerializationError:
        # UTF-8 cannot hold a lone surrogate. As an escape it reaches the server, which has the rule for it.
        fields = body.model_dump(exclude_unset=True, exclude_defaults=not isinstance(body, SessionPatch))
        payload = json.dumps(fields).encode()
    if len(payload) > limits.REQUEST_BYTES:
        # The server would hang up part-way, and its answer would be lost.
        message = f"The request is over {limits.REQUEST_BYTES // 2**20} MB. Send fewer messages at a time."
        raise ApiError(413, "VALIDATION_ERROR", message, {})
    return payload


def _pause(response: http.client.HTTPResponse, attempt: int) -> float:
    asked = response.getheader("Retry-After", "")
    return float(asked) if asked.isdecimal() else 0.5 * 2.0**attempt
