"""Bounds on what one API worker takes on, so that its memory stays level and no project crowds out the others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from service.errors import RateLimited, Unavailable

ROOM_BYTES = 16 * 1024 * 1024
WAIT_FOR_ROOM_SECONDS = 10


class Slots:
    """Bounds how many things of one kind are under way, in all and for each project. Excess is refused at once."""

    def __init__(self, things: str, *, total: int, each: float) -> None:
        self._things, self._total, self._each = things, total, each
        self._taken: Counter[int] = Counter()

    @contextmanager
    def take(self, project: int) -> Iterator[None]:
        if self._taken[project] >= self._each:
            raise RateLimited(f"This project has too many {self._things} under way. Send fewer at once.")
        if self._taken.total() >= self._total:
            raise Unavailable(f"The server has too many {self._things} under way. Try again shortly.")
        self._taken[project] += 1
        try:
            yield
        finally:
            self._taken[project] -= 1
            if not self._taken[project]:
                del self._taken[project]


class Room:
    """Bounds the bytes of large bodies and pages that are in memory. One of `ROOM_BYTES` or more has it to itself.

    Projects take turns. Nobody holds room while waiting for a client, so a slow client delays no other.
    """

    def __init__(self) -> None:
        self._free = ROOM_BYTES
        self._freed = asyncio.Event()
        self._queue = asyncio.Lock()
        self._project_queues: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def take(self, project: int, size: int) -> AsyncIterator[None]:
        size = min(size, ROOM_BYTES)
        try:
            async with asyncio.timeout(WAIT_FOR_ROOM_SECONDS), self._project_queues[project], self._queue:
                while self._free < size:
                    self._freed.clear()
                    await self._freed.wait()
                self._free -= size
        except TimeoutError:
            raise Unavailable("The server is busy with other large requests. Try again shortly.") from None
        try:
            yield
        finally:
            self._free += size
            self._freed.set()
