"""Advisory locks that a frozen or cut-off holder loses."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, TypeAlias

import asyncpg

from service.database import CONNECT_SECONDS, OUTAGES, unavailable
from service.settings import Settings

if TYPE_CHECKING:
    LockConnection: TypeAlias = asyncpg.Connection[asyncpg.Record]
else:
    LockConnection = asyncpg.Connection

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 8
"""Postgres ends a holder's session, and so frees its lock, after this long without a heartbeat."""


class Lock(IntEnum):
    LEAD = 0x62730001
    REBUILD = 0x62730002


@asynccontextmanager
async def holding(settings: Settings, lock: Lock) -> AsyncIterator[LockConnection | None]:
    """Yield the connection that holds the lock, or None if it is taken. Losing it ends the block with `Unavailable`."""
    try:
        connection = await asyncpg.connect(
            settings.database_url,
            timeout=CONNECT_SECONDS,
            command_timeout=SILENCE_SECONDS,
            server_settings={"application_name": "backscroll", "idle_session_timeout": f"{SILENCE_SECONDS}s"},
        )
        try:
            taken = await connection.fetchval("SELECT pg_try_advisory_lock($1)", lock)
            async with asyncio.TaskGroup() as tasks:
                heartbeat = tasks.create_task(_beat(connection))
                yield connection if taken else None
                heartbeat.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            connection.terminate()
    except OUTAGES as error:
        raise unavailable(error) from error


async def _beat(connection: LockConnection) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        await connection.execute("SELECT 1")
