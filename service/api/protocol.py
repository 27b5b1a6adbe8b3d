"""uvicorn's HTTP protocol, with the two limits that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.errors import Invalid
from service.wire import limits

UNREAD_SECONDS = 60
"""A client that reads nothing of its answer for so long is dropped."""

_FAILURE = Invalid("headers", f"the URL and headers may have {limits.HEADER_BYTES // 1024} KB. Send less").failure
_BODY = _FAILURE.to_json().encode()
_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"content-type: application/json\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%s" % (len(_BODY), _BODY)
)


class BoundedProtocol(HttpToolsProtocol):
    _held = 0
    """Bytes that the parser has taken since it last passed anything on: a request's head, or its trailers."""
    _dropping: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            room = limits.HEADER_BYTES - self._held
            if not room:
                self.transport.write(_TOO_LARGE)
                self.transport.close()
                return
            self._held += min(room, len(data))
            super().data_received(data[:room])
            data = data[room:]

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._dropping = self.loop.call_later(UNREAD_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._dropping is not None:
            self._dropping.cancel()
