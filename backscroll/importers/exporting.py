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
from service.wire import limits
from service.wire.answers import EventPage, MessageEvent
from service.wire.common import MatchMode, Status
from service.wire.requests import SessionQuery
from service.wire.times import to_millis

_READERS = 4
_READ_AHEAD = 16
_HELD_BYTES = 1024 * 1024
_MODES: list[MatchMode | None] = [None, "all", "fuzzy", "any"]


def list_ids(client: Client, query: SessionQuery, statuses: list[Status]) -> list[str]:
    """The ids of the sessions that match, each once. All that match throughout the call are among them."""
    ids: dict[str, None] = {}
    query = query.replace(limit=limits.PAGE_SIZE)
    firsts = [client.sessions(query.replace(status=status, limit=1)) for status in statuses]
    # A search that finds nothing loosens its match, and a part of the whole must not bring in looser matches.
    mode = min((_MODES.index(page.match_mode) for page in firsts if page.items), default=len(_MODES))
    for status in statuses:
        _collect(client, query.replace(status=status), mode, ids)
    if len(statuses) > 1 and client.sessions(query.replace(limit=1)).snapshot.ceiling != firsts[0].snapshot.ceiling:
        # A session may have moved from the second list to the first between the two.
        _collect(client, query.replace(status=statuses[0]), mode, ids)
    return list(ids)


def _collect(client: Client, query: SessionQuery, mode: int, ids: dict[str, None]) -> None:
    """Starting again after each conflict might never end, so the span of start times is halved as well.

    The shorter a traversal, the less likely it is to be disturbed, and one of a single page cannot be.
    """
    spans = [query]
    while spans:
        span = spans.pop()
        starts: set[int] = set()
        try:
            for page in client.pages(span):
                if _MODES.index(page.match_mode) > mode:
                    break
                ids.update(dict.fromkeys(item.id for item in page.items))
                starts.update(item.started_at for item in page.items)
        except ApiError as error:
            if error.status != 409:
                raise
            spans += _split(span, sorted(starts)[len(starts) // 2]) if starts else [span]


def _split(span: SessionQuery, middle: int) -> list[SessionQuery]:
    """The parts of a span before, at and after a time. A span includes its start and not its end."""
    parts = [span.replace(started_after=middle, started_before=middle + 1)]
    if span.started_after is None or to_millis(span.started_after) < middle:
        parts.append(span.replace(started_before=middle))
    if span.started_before is None or to_millis(span.started_before) > middle + 1:
        parts.append(span.replace(started_after=middle + 1))
    return parts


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
