"""The indexer's main loop. One indexer leads; the others stand by."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from indexer import following, healing, tidying
from indexer.locks import Lock, holding
from mappings.index import VERSION
from service.errors import Unavailable
from service.log.sequence import CHANNEL
from service.logs import log
from service.stores import Stores

RETRY_SECONDS = 0.5
POLL_SECONDS = 1
HEAL_SECONDS = 2
AUDIT_SECONDS = 60
QUIET_SECONDS = 30
# A large turn holds tens of megabytes and takes seconds. It has slots of its own, so small ones never wait for it.
SMALL_TURNS, LARGE_TURNS = 4, 2
SMALL_TURN_BYTES = 1024 * 1024

# A generation under construction is followed only in the projects that its rebuild has reached.
_BEHIND = f"""
SELECT g.generation, p.project FROM generations g CROSS JOIN projects p
LEFT JOIN watermarks w ON w.generation = g.generation AND w.project = p.project
WHERE g.version = {VERSION} AND p.head > coalesce(w.watermark, 0) AND (g.serving OR w.watermark > 0)
"""


async def run(stores: Stores) -> NoReturn:
    await _repeat("leading", RETRY_SECONDS, lambda: _lead(stores))


async def _lead(stores: Stores) -> None:
    async with holding(stores.settings, Lock.LEAD) as lock:
        if lock is None:
            return
        log.info("leading")
        wake = asyncio.Event()
        await lock.add_listener(CHANNEL, lambda *notification: wake.set())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat("healing", HEAL_SECONDS, lambda: healing.heal(stores)))
            tasks.create_task(_repeat("following", RETRY_SECONDS, lambda: _follow(stores, wake)))
            tasks.create_task(_repeat("tidying", QUIET_SECONDS, tidying.Tidier(stores).tidy_if_quiet))
            await asyncio.sleep(AUDIT_SECONDS)
            await _repeat("auditing", AUDIT_SECONDS, lambda: healing.audit(stores))


async def _follow(stores: Stores, wake: asyncio.Event) -> NoReturn:
    """Give each project that is behind a turn of its own, so that a bulk import holds up nobody else."""
    small, large = asyncio.Semaphore(SMALL_TURNS), asyncio.Semaphore(LARGE_TURNS)
    busy: set[tuple[str, int]] = set()

    async def take_next(generation: str, project: int) -> None:
        async with small:
            turn = await following.next_turn(stores, generation, project)
        if turn:
            async with small if turn.size <= SMALL_TURN_BYTES else large:
                await following.take(stores, turn)

    async def take_turn(generation: str, project: int) -> None:
        done = await _attempt("indexing", take_next(generation, project))
        if not done:
            await asyncio.sleep(RETRY_SECONDS)
        busy.remove((generation, project))
        wake.set()

    async with asyncio.TaskGroup() as tasks:
        while True:
            wake.clear()
            for behind in {(row[0], row[1]) for row in await stores.db.fetch(_BEHIND)} - busy:
                busy.add(behind)
                tasks.create_task(take_turn(*behind))
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await wake.wait()


async def _repeat(work: str, seconds: float, start: Callable[[], Awaitable[object]]) -> NoReturn:
    while True:
        await _attempt(work, start())
        await asyncio.sleep(seconds)


async def _attempt(work: str, attempt: Awaitable[object]) -> bool:
    """Every step can be repeated, so the indexer outlasts any failure by trying again."""
    try:
        await attempt
    except Exception as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        (log.warning if isinstance(cause, Unavailable) else log.error)(f"{work} failed", exc_info=cause)
        return False
    return True
