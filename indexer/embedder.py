"""The embedder: a child of the indexer, at the lowest priority, so that it never delays the indexing of words.

One embedder works, and the others stand by. It is given its settings on standard input, and ends when that closes.
"""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from indexer.locks import Lock, holding
from service import logs
from service.errors import Unavailable
from service.logs import log
from service.meaning import backlog, install
from service.meaning.model import Model
from service.settings import Settings
from service.storage import database
from service.storage.database import Database

POLL_SECONDS = 0.25
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 15
RESTART_SECONDS = 2
NICENESS = 19


async def supervise(settings: Settings) -> None:
    """Keep an embedder running until cancelled."""
    while settings.meaning:
        # -P keeps modules in the working directory from standing in for ours.
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "indexer.embedder", stdin=asyncio.subprocess.PIPE
        )
        try:
            assert child.stdin is not None
            child.stdin.write(settings.model_dump_json().encode() + b"\n")
            log.error("the embedder ended", exit_code=await child.wait())
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
        await asyncio.sleep(RESTART_SECONDS)


async def run(settings: Settings) -> NoReturn:
    async with database.connect(settings) as db:
        while True:
            with suppress(Unavailable):  # The indexer reports an outage of Postgres.
                async with holding(settings, Lock.EMBED) as taken:
                    if taken:
                        await _work(db, settings)
            await asyncio.sleep(RESTART_SECONDS)


async def _work(db: Database, settings: Settings) -> NoReturn:
    """After any failure, start from the beginning: the tables may have been restored, or the model replaced."""
    pause = FIRST_RETRY_SECONDS
    while True:
        await install.create_bookkeeping(db)
        try:
            await install.require_pgvector(db)
            model = await asyncio.to_thread(Model, settings)
            await install.adopt(db, model)
            await backlog.take_turns(db, settings, model)
            await install.report(db, None)
            log.info("embedding", model=settings.embedding_model)
            pause = FIRST_RETRY_SECONDS
            while True:
                if not await backlog.take_turns(db, settings, model):
                    await asyncio.sleep(POLL_SECONDS)
        except Exception as error:
            unexpected = Unavailable(f"The embedder failed ({type(error).__name__}). See the indexer's log.")
            if await install.report(db, error if isinstance(error, Unavailable) else unexpected):
                log.warning("embedding failed", exc_info=error)
        await asyncio.sleep(pause)
        pause = min(2 * pause, LAST_RETRY_SECONDS)


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    settings = Settings.model_validate_json(sys.stdin.readline())
    os.nice(NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the indexer too, which then ends this process.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure()
    asyncio.run(run(settings))


if __name__ == "__main__":
    main()
