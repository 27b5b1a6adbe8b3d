"""Connections to Postgres. A database that cannot answer in time is `Unavailable`."""

import asyncio
import re
import select
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any, TypeAlias

import psycopg
import sqlalchemy
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Executable, Table, event, exc
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from service.errors import Unavailable
from service.settings import Settings

Row: TypeAlias = sqlalchemy.Row[*tuple[Any, ...]]
Parameters = Mapping[str, Any]

CONNECT_SECONDS = 5
PREPARED_STATEMENTS = 500

# A failure to connect has no error code, so these are told apart by what libpq, Postgres or PgBouncer says.
_CAUSES = {
    "No space left on device|Disk quota exceeded": "Postgres's disk is full. Free some space on it.",
    'authentication failed|no password supplied|role ".*" does not exist|not permitted to log in|pg_hba.conf': (
        "Postgres refused the user or password of BACKSCROLL_DATABASE_URL."
    ),
    'database ".*" does not exist|no such database': (
        "Postgres has no database of the name in BACKSCROLL_DATABASE_URL. Create it."
    ),
    "certificate|sslmode|sslrootcert|does not support SSL|channel.binding": (
        "Postgres and BACKSCROLL_DATABASE_URL disagree about TLS. Check its sslmode, sslrootcert and channel_binding."
    ),
    "permission denied|must be owner|no schema has been selected": (
        "The Postgres user of BACKSCROLL_DATABASE_URL lacks rights. Make it the owner of the database."
    ),
    "(relation|column) .* does not exist": "The database lacks this release's tables. Run `backscroll migrate`.",
    "failed to resolve host": "The Postgres host in BACKSCROLL_DATABASE_URL cannot be found. Check its name.",
    "invalid .*value|unsupported startup parameter": "Postgres refused an option in BACKSCROLL_DATABASE_URL.",
}
_OUTAGES = (
    *(TimeoutError, exc.TimeoutError, psycopg.OperationalError, psycopg.InterfaceError),
    *(errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout, errors.InsufficientPrivilege),
    *(errors.UndefinedTable, errors.UndefinedColumn, errors.InvalidSchemaName),
)


@contextmanager
def explained() -> Iterator[None]:
    """Turn an outage or a wrong setting into an error that names it. The driver's own may quote a row or a URL."""
    try:
        yield
    except Exception as raised:
        error = raised.orig if isinstance(raised, exc.DBAPIError) else raised
        if not isinstance(error, _OUTAGES):
            raise
        passing = f"Postgres did not answer ({type(error).__name__}). Try again shortly."
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, str(error).partition("\n")[0]))
        raise Unavailable(next(causes, passing)) from None


def connection_options(database_url: str) -> dict[str, Any]:
    """Return the arguments of `psycopg.connect`. libpq reads the URL, so every option of libpq's works in it."""
    try:
        options = {"connect_timeout": CONNECT_SECONDS, "application_name": "backscroll"} | conninfo_to_dict(
            database_url
        )
        float(str(options["connect_timeout"]))
    except (psycopg.ProgrammingError, ValueError):
        raise Unavailable(
            "BACKSCROLL_DATABASE_URL is no Postgres URL, or has an unknown option. "
            "Write postgresql://USER:PASSWORD@HOST/NAME, with any @, / or % in the password as %40, %2F or %25."
        ) from None
    return options | {"client_encoding": "utf8"}


class Database:
    def __init__(self, engine: AsyncEngine, settings: Settings) -> None:
        self._engine = engine
        self._timeout = settings.database_timeout
        # Writers queue for their project's lock. They must not hold every connection while they do.
        self._writers = asyncio.Semaphore(max(1, settings.database_connections // 2))

    async def fetch(self, statement: Executable, parameters: Parameters | None = None) -> Sequence[Row]:
        """Run one statement, which commits by itself."""
        with explained():
            async with asyncio.timeout(self._timeout + CONNECT_SECONDS), self._engine.connect() as connection:
                result = await connection.execute(statement, parameters)
                return result.all() if result.returns_rows else []

    async def fetch_one(self, statement: Executable, parameters: Parameters | None = None) -> Row | None:
        rows = await self.fetch(statement, parameters)
        return rows[0] if rows else None

    @asynccontextmanager
    async def transaction(self, isolation_level: str = "READ COMMITTED") -> AsyncIterator[AsyncConnection]:
        async with self.write_deadline(), self._writers, self._engine.connect() as connection:
            await connection.execution_options(isolation_level=isolation_level)
            async with connection.begin():
                yield connection

    @asynccontextmanager
    async def write_deadline(self) -> AsyncIterator[None]:
        """Bound a write together with its wait for other writers."""
        with explained():
            async with asyncio.timeout(2 * self._timeout):
                yield


async def copy_rows(connection: AsyncConnection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    """Add rows with COPY. Each has a value for every column, in the table's order."""
    driver = (await connection.get_raw_connection()).driver_connection
    assert driver is not None
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(
        sql.Identifier(table.name), sql.SQL(", ").join(map(sql.Identifier, table.c.keys()))
    )
    async with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types([column.type.compile(connection.dialect).lower() for column in table.c])
        for row in rows:
            await copy.write_row(row)


class _BinaryCursor(psycopg.AsyncCursor[Any]):
    """Asks for results in binary, which spares both sides the spelling of numbers, arrays and bytes."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.format = psycopg.pq.Format.BINARY


async def _open_connection(settings: Settings) -> psycopg.AsyncConnection[Any]:
    connection = await psycopg.AsyncConnection.connect(
        autocommit=True, prepare_threshold=0, cursor_factory=_BinaryCursor, **connection_options(settings.database_url)
    )
    connection.prepared_max = PREPARED_STATEMENTS
    milliseconds = str(round(settings.database_timeout * 1000))
    wanted = {
        "statement_timeout": milliseconds,
        "idle_in_transaction_session_timeout": milliseconds,
        "jit": "off",
        # Every statement is written for one index path. Planning it anew would cost more than running it, and a
        # plan made while a table was empty must still be right once the table is large.
        "plan_cache_mode": "force_generic_plan",
        "enable_seqscan": "off",
        # A scan for the nearest vectors goes on until enough of them have passed its filter.
        "hnsw.iterative_scan": "relaxed_order",
        "hnsw.ef_search": "200",
    }
    # They are set after connecting, because PgBouncer refuses start-up parameters that it does not know.
    await connection.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) wanted (name, value)",
        (list(wanted), list(wanted.values())),
    )
    return connection


def _replace_if_closed(connection: Any, *_pool_entry: object) -> None:
    """Postgres writes to an idle connection only to close it. Looking for that costs no round trip, as a ping would."""
    waiting = select.poll()
    waiting.register(connection.driver_connection.fileno(), select.POLLIN)
    if waiting.poll(0):
        raise exc.DisconnectionError


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Database]:
    """Open a pool. It connects on first use, so a server can start before Postgres does."""
    engine = create_async_engine(
        "postgresql+psycopg://",
        async_creator=partial(_open_connection, settings),
        isolation_level="AUTOCOMMIT",
        skip_autocommit_rollback=True,
        pool_reset_on_return=None,
        pool_size=settings.database_connections,
        max_overflow=0,
        pool_timeout=CONNECT_SECONDS,
        pool_use_lifo=True,
        use_native_hstore=False,
        hide_parameters=True,
    )
    event.listen(engine.sync_engine, "checkout", _replace_if_closed)
    try:
        yield Database(engine, settings)
    finally:
        await engine.dispose()
