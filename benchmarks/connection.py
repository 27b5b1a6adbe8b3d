"""An HTTP client that costs microseconds, since it shares the cores with what it measures."""

import re
import socket
import time
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode, urlsplit

import orjson

IDLE_SECONDS = 30
TIMEOUT_SECONDS = 300
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float

    def checked(self) -> Self:
        if self.status != 200:
            raise RuntimeError(f"The answer was {self.status}: {self.body[:500].decode(errors='replace')}")
        return self

    def json(self) -> Any:
        return orjson.loads(self.checked().body)


class Connection:
    """One kept-alive connection with one key, for one thread. Paths are relative to that of `url`."""

    def __init__(self, url: str, key: str) -> None:
        self._url, self._key = urlsplit(url), key
        self._socket: socket.socket | None = None
        self._used = 0.0

    def get(self, path: str, **parameters: object) -> Answer:
        return self.request("GET", f"{path}?{urlencode(parameters)}")

    def request(self, method: str, path: str, body: object = None) -> Answer:
        """The time runs from the first byte sent to the last one received."""
        content = b"" if body is None else orjson.dumps(body)
        message = (
            f"{method} {self._url.path}{path} HTTP/1.1\r\nhost: {self._url.netloc}\r\n"
            f"authorization: Bearer {self._key}\r\naccept: application/json, text/event-stream\r\n"
            f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n"
        ).encode() + content
        stream = self._open()
        started = time.perf_counter()
        stream.sendall(message)
        received = _receive(stream)
        while (head := received.find(b"\r\n\r\n")) < 0:
            received += _receive(stream)
        length = _LENGTH.search(received, 0, head)
        assert length, "an answer must state its length"
        while len(received) < head + 4 + int(length[1]):
            received += _receive(stream)
        self._used = time.perf_counter()
        return Answer(int(received[9:12]), received[head + 4 :], self._used - started)

    def _open(self) -> socket.socket:
        if self._socket is None or time.perf_counter() - self._used > IDLE_SECONDS:
            self.close()
            self._socket = socket.create_connection((self._url.hostname, self._url.port), TIMEOUT_SECONDS)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._socket

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()

    __del__ = close


def _receive(stream: socket.socket) -> bytes:
    if not (received := stream.recv(120_000)):
        raise ConnectionError("The server closed the connection.")
    return received
