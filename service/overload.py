"""Bounds on the work that one API worker takes on, so that excess is refused quickly and memory stays level."""

import asyncio
import ctypes
import platform
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from service.errors import RateLimited, Unavailable

PROJECT_SHARE = 0.75
WAIT_FOR_ROOM_SECONDS = 10


def give_large_blocks_back() -> None:
    """Once it has freed a large block, glibc keeps up to 64 MB of them, and the next large request comes on top."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 8 * 1024 * 1024)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2 * 1024 * 1024)


class SearchSlots:
    """Bounds concurrent searches, and keeps one project from taking every slot."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._taken: Counter[int] = Counter()

    @contextmanager
    def take(self, project: int) -> Iterator[None]:
        if self._taken[project] >= self._slots * PROJECT_SHARE:
            raise RateLimited("This project has too many searches under way. Send fewer at once.")
        if self._taken.total() >= self._slots:
            raise Unavailable("The server has too many searches under way. Try again shortly.")
        self._taken[project] += 1
        try:
            yield
        finally:
            self._taken[project] -= 1
            if not self._taken[project]:
                del self._taken[project]


class Room:
    """Bounds what is held at once: the bytes of request bodies, or the number of large pages."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def take(self, size: int) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(WAIT_FOR_ROOM_SECONDS):
                while self._free < size:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Unavailable("The server is busy with other large requests. Try again shortly.") from None
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._freed.set()
