"""What surrounds every request: its id, its log line, its metric, and the one shape of its errors."""

import re
import secrets
import time

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import metrics, vocabulary
from service.errors import Invalid, NotFound, ServiceError
from service.logs import log
from service.rest import calls

_ID_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[\w.-]{1,64}")
_VARY = (b"vary", vocabulary.HEADER.encode())
_ERROR_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        sent_id = dict(scope["headers"]).get(_ID_HEADER, b"")
        request_id = scope["request_id"] = sent_id.decode() if _USABLE_ID.fullmatch(sent_id) else secrets.token_hex(8)
        scope["app"] = self  # With this, the router raises for an unknown path, where it would answer in plain text.
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), _VARY, (_ID_HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            response = _to_response(error, request_id)
            if not status:
                await response(scope, receive, send_with_headers)
        # The path and the query string are left out: they hold ids, cursors and what people search for.
        operation, seconds = scope.get("operation", "other"), time.perf_counter() - started
        metrics.REQUESTS.labels(operation, status).observe(seconds)
        if operation != "probe" or status != 200:
            log.info("request", request_id=request_id, operation=operation, status=status, ms=round(seconds * 1000, 2))
        return None


def explain(error: Exception, request_id: str) -> ServiceError:
    """Return what the caller is told about an error, and log one that is ours."""
    if not isinstance(error, ServiceError):
        log.error("request failed", request_id=request_id, exc_info=error)
        return ServiceError(f"The server failed. Its log has the details, under request id {request_id}.")
    if error.status >= 500:
        log.warning("request failed", request_id=request_id, exc_info=error)
    return error


def _to_response(error: Exception, request_id: str) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        return calls.answer(Invalid("method", "this path does not take it. See `Allow`").failure, 405, error.headers)
    if isinstance(error, HTTPException):
        error = NotFound("There is nothing at this path. /openapi.json lists the API's paths.")
    told = explain(error, request_id)
    return calls.answer(told.failure, told.status, _ERROR_HEADERS.get(told.status))
