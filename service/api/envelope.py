"""What surrounds every request: its id, its log line, its metric, and the one shape of its errors."""

import errno
import re
import secrets
import time
from collections.abc import Mapping

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import metrics
from service.errors import Invalid, NotFound, ServiceError, Unavailable
from service.logs import log
from service.sessions import vocabulary

CLIENT_LEFT = 499
"""The status under which a request is logged that nobody waited for."""

_ID_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[\w.-]{1,64}")
_DEFAULT_HEADERS = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}
_VARY = (b"vary", vocabulary.HEADER.encode())
_ERROR_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}
_PROBES = ("/healthz", "/readyz", "/metrics")


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        sent_id = dict(scope["headers"]).get(_ID_HEADER, b"")
        request_id = scope["request_id"] = sent_id.decode() if _USABLE_ID.fullmatch(sent_id) else secrets.token_hex(8)
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], message.get("headers", [])
                defaults = [pair for pair in _DEFAULT_HEADERS.items() if pair[0] not in dict(own)]
                message["headers"] = [*own, *defaults, _VARY, (_ID_HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            told = explain(error, request_id)
            if not status:
                await _failure(told, told.status, _ERROR_HEADERS.get(told.status))(scope, receive, send_with_headers)
        # The path and the query string are left out: they hold ids, cursors and what people search for.
        operation, seconds = _operation(scope), time.perf_counter() - started
        metrics.REQUESTS.labels(operation, status).observe(seconds)
        if operation != "probe" or status != 200:
            log.info("request", request_id=request_id, operation=operation, status=status, ms=round(seconds * 1000, 2))
        return None


def _operation(scope: Scope) -> str:
    """A handler may name its operation in the scope. Otherwise it is the `operationId`, where there is one."""
    route = scope.get("route")
    declared = route.name if route and getattr(route, "response_model", None) else "other"
    return str(scope.get("operation") or ("probe" if scope["path"] in _PROBES else declared))


def explain(error: Exception, request_id: str) -> ServiceError:
    """Return what the caller is told about an error, and log one that is ours."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        error = Unavailable("The API server's disk is full. Free some space in its temporary folder.")
    if not isinstance(error, ServiceError):
        log.error("request failed", request_id=request_id, exc_info=error)
        return ServiceError(f"The server failed. Its log has the details, under request id {request_id}.")
    if error.status >= 500:
        log.warning("request failed", request_id=request_id, exc_info=error)
    return error


async def unrouted(request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        return _failure(Invalid("method", "this path does not take it. See `Allow`"), 405, error.headers)
    return _failure(NotFound("There is nothing at this path. /docs lists the API's paths."), 404)


def _failure(error: ServiceError, status: int, headers: Mapping[str, str] | None = None) -> Response:
    return Response(error.failure.to_json(), status, headers, "application/json")
