"""Connections to Postgres. A database that cannot answer in time is `Unavailable`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
from asyncpg import Record

from service.errors import Unavailable
from service.settings import Settings

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[Record]
else:
    Connection = asyncpg.Connection

CONNECT_SECONDS = 5

OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.ObjectNotInPrerequisiteStateError,
    asyncpg.UndefinedTableError,  # Before the first migration, and during a restore.
)
_LASTING = {
    asyncpg.ClientConfigurationError: "BACKSCROLL_DATABASE_URL is no Postgres URL. Write postgresql://USER@HOST/NAME.",
    asyncpg.InvalidAuthorizationSpecificationError: "Postgres refused the user or password of BACKSCROLL_DATABASE_URL.",
    asyncpg.InvalidCatalogNameError: "Postgres has no database of the name in BACKSCROLL_DATABASE_URL. Create it.",
    asyncpg.UndefinedTableError: "The database lacks Backscroll's tables. Run `backscroll migrate`.",
}


def unavailable(error: BaseException) -> Unavailable:
    passing = f"Postgres did not answer ({type(error).__name__}). Try again shortly."
    return Unavailable(next((message for kind, message in _LASTING.items() if isinstance(error, kind)), passing))


class Arguments(list[Any]):
    """The arguments of a statement that is put together from parts. Calling it adds one and gives its placeholder."""

    def __call__(self, value: object) -> str:
        self.append(value)
        return f"${len(self)}"


class Database:
    def __init__(self, pool: "asyncpg.Pool[Record]", settings: Settings) -> None:
        self._pool = pool
        self._timeout = settings.database_timeout
        # Writers queue for their project's lock. They must not hold every connection while they do.
        self._writers = asyncio.Semaphore(max(1, settings.database_connections // 2))

    async def fetch(self, statement: str, *arguments: object) -> list[Record]:
        try:
            # The pool's own timeout would cost a task, and turns of the event loop, for each statement.
            async with asyncio.timeout(CONNECT_SECONDS):
                connection = await self._pool.acquire()
            try:
                return await connection.fetch(statement, *arguments)
            finally:
                await self._pool.release(connection)
        except OUTAGES as error:
            raise unavailable(error) from error

    async def fetch_one(self, statement: str, *arguments: object) -> Record | None:
        rows = await self.fetch(statement, *arguments)
        return rows[0] if rows else None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        try:
            async with (
                asyncio.timeout(2 * self._timeout),
                self._writers,
                self._pool.acquire(timeout=CONNECT_SECONDS) as connection,
                connection.transaction(),
            ):
                yield connection
        except OUTAGES as error:
            raise unavailable(error) from error


async def _keep_as_is(connection: object) -> None:
    """Skip the pool's clean-up statement, a round trip after every use. Nothing here changes a session's state."""


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Database]:
    """Open a pool. It connects on first use, so a server can start before Postgres does."""
    milliseconds = str(round(settings.database_timeout * 1000))
    pool = await asyncpg.create_pool(
        settings.database_url,
        min_size=0,
        max_size=settings.database_connections,
        timeout=CONNECT_SECONDS,
        command_timeout=settings.database_timeout,
        statement_cache_size=500,
        max_cached_statement_lifetime=0,
        reset=_keep_as_is,
        server_settings={
            "application_name": "backscroll",
            "statement_timeout": milliseconds,
            "idle_in_transaction_session_timeout": milliseconds,
            "jit": "off",
            # Every statement is written for one index path. Planning it anew would cost more than running it, and a
            # plan made while a table was empty must still be right once the table is large.
            "plan_cache_mode": "force_generic_plan",
            "enable_seqscan": "off",
        },
    )
    try:
        yield Database(pool, settings)
    finally:
        pool.terminate()
