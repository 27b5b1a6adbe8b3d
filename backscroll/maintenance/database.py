"""A connection for work that takes as long as it takes, and which tables that work concerns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import Connection, NullPool, create_engine, inspect, text

from backscroll.errors import Problem, exit_code_for
from service.errors import ServiceError
from service.storage import tables
from service.storage import vectors as meaning
from service.storage.database import connection_options, explained

REVISION = "alembic_version"
_INDEX_STATE = (tables.generations, tables.watermarks, tables.refusals, tables.traversals)
DERIVED = {table.name for table in (*_INDEX_STATE, *meaning.bookkeeping.sorted_tables, meaning.passages)}
"""The tables that the indexer fills again by itself."""
OURS = {REVISION, *tables.schema.tables, *DERIVED}


@contextmanager
def connected(url: str, isolation_level: str) -> Iterator[Connection]:
    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(**connection_options(url))
        connection.execute("SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0")
        connection.commit()
        return connection

    options: dict[str, Any] = {"poolclass": NullPool, "hide_parameters": True, "isolation_level": isolation_level}
    try:
        with explained(), create_engine("postgresql+psycopg://", creator=connect, **options).connect() as connection:
            yield connection
    except ServiceError as error:
        raise Problem(str(error), exit_code_for(error.status)) from None


def table_names(connection: Connection) -> set[str]:
    return set(inspect(connection).get_table_names())


def cursor(connection: Connection) -> psycopg.Cursor[Any]:
    """For the statements that SQLAlchemy cannot build, such as COPY and VACUUM."""
    driver: psycopg.Connection[Any] | None = connection.connection.driver_connection
    assert driver is not None
    return driver.cursor()


def names(identifiers: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, identifiers))


def size_of(connection: Connection, table: str) -> int:
    return int(connection.scalar(text("SELECT pg_total_relation_size(quote_ident(:name))"), {"name": table}))
