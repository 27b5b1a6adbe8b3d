"""Advisory locks that a frozen or cut-off holder loses."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import Any, NoReturn

from psycopg import AsyncConnection
from sqlalchemy import column, func, select, table

from indexer.tasks import task_group
from service.sessions.writes import CHANNEL
from service.settings import Settings
from service.storage.database import Database, connection_options, explained
from service.storage.vectors import EMBEDDER_LOCK

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 8
"""Postgres ends a holder's session, and so frees its lock, after this long without a heartbeat."""

_locks = table("pg_locks", *map(column, ("locktype", "database", "objid", "granted"))).c
_databases = table("pg_database", column("oid"), column("datname")).c
_HELD = select(_locks.objid).where(
    _locks.locktype == "advisory",
    _locks.granted,
    _locks.database == _databases.oid,
    _databases.datname == func.current_database(),
)


class Lock(IntEnum):
    LEAD = 0x62730001
    REBUILD = 0x62730002
    EMBED = EMBEDDER_LOCK


@asynccontextmanager
async def holding(settings: Settings, lock: Lock, written: asyncio.Event | None = None) -> AsyncIterator[bool]:
    """Yield whether the lock was free. Losing it ends the block with `Unavailable`.

    The lock's own connection also listens to the log, and sets `written` after each write.
    """
    with explained():
        connection = await AsyncConnection.connect(autocommit=True, **connection_options(settings.database_url))
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                await connection.execute(
                    "SELECT set_config('idle_session_timeout', %s, false)", [f"{SILENCE_SECONDS}s"]
                )
                answer = await connection.execute("SELECT pg_try_advisory_lock(%s)", [int(lock)])
                taken = await answer.fetchone() == (True,)
                if taken and written:
                    await connection.execute("LISTEN " + CHANNEL)
            async with task_group() as tasks:
                heartbeat = tasks.create_task(_keep_alive(connection, written or asyncio.Event()))
                yield taken
                heartbeat.cancel()
        finally:
            await connection.close()


async def _keep_alive(connection: AsyncConnection[Any], written: asyncio.Event) -> NoReturn:
    while True:
        async with asyncio.timeout(SILENCE_SECONDS):
            async for _ in connection.notifies(timeout=HEARTBEAT_SECONDS):
                written.set()
            await connection.execute("SELECT 1")


async def is_held(db: Database, lock: Lock) -> bool:
    return any(held == lock for (held,) in await db.fetch(_HELD))
