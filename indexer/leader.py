"""The indexer's main loop. One indexer leads; the others stand by."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from indexer import heal, ownership
from indexer.bulk import Writer
from indexer.follow import RETRY_SECONDS, follow
from indexer.locks import Lock, holding
from indexer.merge import Merger
from indexer.tasks import repeat, task_group
from service.errors import Unavailable
from service.logs import log
from service.storage.stores import Stores

HEAL_SECONDS = 2
AUDIT_SECONDS = 60
QUIET_SECONDS = 5
RELEASE_SECONDS = 2


async def run(stores: Stores) -> NoReturn:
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
                tasks.create_task(
                    repeat("defending", ownership.DEFEND_SECONDS, lambda: ownership.defend(stores, owned))
                )
                tasks.create_task(repeat("healing", HEAL_SECONDS, lambda: heal.heal(writer)))
                tasks.create_task(repeat("following", RETRY_SECONDS, lambda: follow(writer, written)))
                tasks.create_task(repeat("merging", QUIET_SECONDS, Merger(stores).merge_if_quiet))
                await asyncio.sleep(AUDIT_SECONDS)
                await repeat("auditing", AUDIT_SECONDS, lambda: heal.audit(writer))
        finally:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(RELEASE_SECONDS):
                    await ownership.release(stores, owned)
