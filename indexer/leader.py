"""The indexer's main loop. One indexer leads; the others stand by."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

from indexer import embedder, heal, ownership
from indexer.bulk import Writer
from indexer.follow import RETRY_SECONDS, follow
from indexer.locks import Lock, holding
from indexer.merge import Merger
from indexer.tasks import repeat, task_group
from service.errors import Unavailable
from service.logs import log
from service.sessions import retention
from service.storage.database import Database
from service.storage.stores import Stores

HEAL_SECONDS = 2
AUDIT_SECONDS = 60
QUIET_SECONDS = 5
EXPIRE_SECONDS = 10
EXPIRE_REST = 2
RELEASE_SECONDS = 2


async def run(stores: Stores) -> NoReturn:
    async with task_group() as tasks:
        tasks.create_task(embedder.supervise(stores.settings))
        await repeat("leading", RETRY_SECONDS, lambda: _lead(stores))


async def _lead(stores: Stores) -> None:
    written = asyncio.Event()
    async with holding(stores.settings, Lock.LEAD, written) as taken:
        if not taken:
            return
        owned, writer = await ownership.claim(stores), Writer(stores)
        log.info("leading")
        try:
            async with task_group() as tasks:
                for name, seconds, work in (
                    ("defending", ownership.DEFEND_SECONDS, partial(ownership.defend, stores, owned)),
                    ("healing", HEAL_SECONDS, partial(heal.heal, writer)),
                    ("following", RETRY_SECONDS, partial(follow, writer, written)),
                    ("expiring", EXPIRE_SECONDS, partial(expire, stores.db)),
                    ("merging", QUIET_SECONDS, Merger(stores).merge_if_quiet),
                ):
                    tasks.create_task(repeat(name, seconds, work))
                await asyncio.sleep(AUDIT_SECONDS)
                await repeat("auditing", AUDIT_SECONDS, partial(heal.audit, writer))
        finally:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(RELEASE_SECONDS):
                    await ownership.release(stores, owned)


async def expire(db: Database) -> None:
    """Erase the sessions that are past their retention, resting after each batch so that searches keep their speed."""
    while True:
        started = time.monotonic()
        if not await retention.sweep(db):
            return
        await asyncio.sleep(EXPIRE_REST * (time.monotonic() - started))
