"""Keeps one caller from taking the service from the others. The bounds hold in each API worker."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from service.errors import RateLimited, Unavailable
from service.settings import Settings

PROJECT_SHARE = 0.75
"""Of `concurrent_searches`."""
ENGINE_REQUESTS_PER_PROJECT = 4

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


def engine_turns(project: int) -> asyncio.Semaphore:
    """A project's requests queue here, where they hold up no other project, and not in the engine."""
    return _engine_turns.setdefault(project, asyncio.Semaphore(ENGINE_REQUESTS_PER_PROJECT))
