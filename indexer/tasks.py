"""Running work side by side, and again after a failure."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from service.errors import Unavailable
from service.logs import log


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Yield a `TaskGroup` that raises its first error as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def attempt(name: str, work: Awaitable[object]) -> bool:
    """Return whether the work succeeded. Every step can be repeated, so no failure needs to end the indexer."""
    try:
        await work
    except Exception as error:
        (log.warning if isinstance(error, Unavailable) else log.error)(f"{name} failed", exc_info=error)
        return False
    return True


async def repeat(name: str, seconds: float, start: Callable[[], Awaitable[object]]) -> NoReturn:
    while True:
        await attempt(name, start())
        await asyncio.sleep(seconds)
