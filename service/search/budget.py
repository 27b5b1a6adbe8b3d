"""Keeps one caller from taking the service from the others. The bounds hold in each API worker."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from service.errors import RateLimited, Unavailable
from service.settings import Settings

PROJECT_SHARE = 0.75
"""Of `concurrent_searches`."""
ENGINE_REQUESTS_PER_PROJECT = 4
ORDINARY_SECONDS = 0.03
"""Of computing at a stretch. What a project takes beyond that, it pays for with a rest while others are searching."""
REST_FACTOR = 6
RECENT_SECONDS = 2

_rests_until: dict[int, float] = {}
_computed_at: dict[int, float] = {}
"""For the two projects that computed last, the later one last."""
_searches: Counter[int] = Counter()
_engine_turns: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()


@asynccontextmanager
async def one_search(settings: Settings, project: int) -> AsyncIterator[None]:
    """Admit a search, and end it when its time is up. That closes its connections, which stops the engine's work."""
    if _searches[project] >= settings.concurrent_searches * PROJECT_SHARE:
        raise RateLimited("This project has too many searches under way. Send fewer at once.")
    if _searches.total() >= settings.concurrent_searches:
        raise Unavailable("The server has too many searches under way. Try again shortly.")
    _searches[project] += 1
    try:
        async with asyncio.timeout(settings.opensearch_timeout):
            yield
    except TimeoutError:
        raise Unavailable(
            f"The search did not end within {settings.opensearch_timeout:g} s. "
            "Try again shortly, or with fewer words or longer prefixes."
        ) from None
    finally:
        _searches[project] -= 1
        if not _searches[project]:
            del _searches[project]


@asynccontextmanager
async def computing(project: int, free_seconds: float = ORDINARY_SECONDS) -> AsyncIterator[None]:
    """Surround work that awaits nothing, and so holds up every other request of this worker."""
    await asyncio.sleep(0)
    while _has_company(project):
        if (rest := _rests_until.get(project, 0) - time.monotonic()) <= 0:
            break
        await asyncio.sleep(rest)
    started = time.thread_time()
    try:
        yield
    finally:
        now, excess = time.monotonic(), time.thread_time() - started - free_seconds
        _rests_until[project] = now + REST_FACTOR * excess
        _computed_at.pop(project, None)
        _computed_at[project] = now
        if len(_computed_at) > 2:
            del _computed_at[next(iter(_computed_at))]


def _has_company(project: int) -> bool:
    return any(other != project and time.monotonic() - at < RECENT_SECONDS for other, at in _computed_at.items())


def engine_turns(project: int) -> asyncio.Semaphore:
    """A project's requests queue here, where they hold up no other project, and not in the engine."""
    return _engine_turns.setdefault(project, asyncio.Semaphore(ENGINE_REQUESTS_PER_PROJECT))
