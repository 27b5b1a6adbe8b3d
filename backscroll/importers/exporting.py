"""Fetches sessions and writes them to a file, while others may be changing them."""

import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from typing import IO

from backscroll.client import ApiError, Client
from backscroll.importers.options import ExportFormat
from backscroll.importers.writers import WRITERS, Writer
from service.wire.answers import EventPage, MessageEvent

_READERS = 4
_READ_AHEAD = 16
_HELD_BYTES = 1024 * 1024


def write_sessions(
    connect: Callable[[], Client], ids: list[str], output: IO[bytes], format: ExportFormat = "native"
) -> Iterator[bool]:
    """Write each session, in order. Yields False for one that was deleted or hidden since it was listed."""
    own = threading.local()

    def fetch(id: str) -> IO[bytes] | None:
        if not hasattr(own, "client"):
            own.client = stack.enter_context(connect())
        return _fetch(own.client, id, WRITERS[format])

    def write(fetched: Future[IO[bytes] | None]) -> bool:
        if (text := fetched.result()) is None:
            return False
        with text:
            shutil.copyfileobj(text, output)
        return True

    with ExitStack() as stack, ThreadPoolExecutor(_READERS) as threads:
        ahead: deque[Future[IO[bytes] | None]] = deque()
        for id in ids:
            ahead.append(threads.submit(fetch, id))
            if len(ahead) == _READ_AHEAD:
                yield write(ahead.popleft())
        yield from map(write, ahead)


def _fetch(client: Client, id: str, writer: Writer) -> IO[bytes] | None:
    """A session's text, set aside until it is whole: the session may be huge, and may vanish half-way."""
    text = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115 (the caller closes it)
    try:
        pages = client.event_pages(id)
        first = next(pages)
        for piece in writer(first, messages_of(chain([first], pages))):
            text.write(piece)
    except ApiError as error:
        text.close()
        if error.status == 404:
            return None
        raise
    text.seek(0)
    return text


def messages_of(pages: Iterable[EventPage]) -> Iterator[MessageEvent]:
    for page in pages:
        yield from (event for event in page.events if isinstance(event, MessageEvent))
        page.events.clear()  # Or the page would stay in memory while the next is read.
