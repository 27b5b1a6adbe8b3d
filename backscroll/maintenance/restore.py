"""Replaces the database's contents with a backup's, in one transaction.

The tables come from our own migrations: up to the backup's revision, then its rows, then on to this release's.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psycopg
from alembic.util import CommandError
from psycopg import errors, sql
from sqlalchemy import Connection, func, select, text, update

from backscroll.errors import ExitCode, Problem
from backscroll.maintenance import dumps
from backscroll.maintenance.backup import count_sessions
from backscroll.maintenance.database import DERIVED, OURS, REVISION, connected, cursor, names, table_names
from backscroll.maintenance.dumps import Block, Unusable
from backscroll.stack.owner import PROJECT
from service.storage import migrations
from service.storage.tables import installation, projects, schema, sessions
from service.storage.vectors import embedder

_FOREIGN_KEYS = text("""
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS drop,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) AS add
    FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY(CAST(:tables AS text[])::regclass[])
""")
_DISCONNECT_SERVICE = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()
        AND application_name = current_setting('application_name')
""")


class Restored(NamedTuple):
    sessions: int
    left_out: list[str]
    """The file's tables that are not Backscroll's."""


def restore(url: str, file: io.BufferedReader, *, overwrite: bool) -> Restored:
    blocks, left_out = dumps.blocks(file), []
    for first in blocks:
        if first.table == REVISION:
            break
        left_out.append(first.table)
    else:
        raise Unusable("it holds no Backscroll database. A pg_dump must have its data, and be made without --inserts")
    revision = b"".join(first.rows).decode(errors="replace").strip()

    with connected(url, "READ COMMITTED") as connection, connection.begin():
        _lock(connection)
        if not overwrite and _holds_data(connection):
            raise Problem(
                "The database already holds data, which restoring would replace. If you mean that, add --overwrite.",
                ExitCode.CONFLICT,
            )
        migrations.upgrade(connection)
        # The names of our indexes hold this id. Under the backup's, nobody would ever drop them.
        own_id = connection.scalar(select(installation.c.id))
        wanted = _make_empty_tables(connection, revision)
        with _without_foreign_keys(connection, wanted):
            for block in blocks:
                if block.schema == first.schema and block.table in wanted:
                    wanted.remove(block.table)
                    _load(connection, block)
                elif block.table not in DERIVED:
                    left_out.append(block.table)
            if wanted:
                raise Unusable(f"it lacks the table {min(wanted)}")
        migrations.upgrade(connection)
        connection.execute(update(installation).values(id=own_id))
        numbering = func.pg_get_serial_sequence(projects.name, projects.c.project.name)
        connection.execute(select(func.setval(numbering, func.max(projects.c.project))))
        # Whatever waits for our locks began with what it knew of the old data.
        connection.execute(select(func.pg_stat_clear_snapshot()))
        connection.execute(_DISCONNECT_SERVICE)
        return Restored(count_sessions(connection), left_out)


def _lock(connection: Connection) -> None:
    """The service takes its locks in other orders, so Postgres may end our attempt as a deadlock."""
    while tables := sorted(table_names(connection) & OURS):
        with suppress(errors.DeadlockDetected), connection.begin_nested():
            cursor(connection).execute(sql.SQL("LOCK {}").format(names(tables)))
            return


def _holds_data(connection: Connection) -> bool:
    """The empty project that `up` makes does not count."""
    if not {sessions.name, projects.name} <= table_names(connection):
        return False
    others = select(projects.c.id).where(projects.c.id != PROJECT)
    return bool(connection.scalar(select(select(sessions.c.number).exists() | others.exists())))


def _make_empty_tables(connection: Connection, revision: str) -> set[str]:
    """Return the names of those that the backup must fill."""
    foreign = table_names(connection) - OURS
    if revision != connection.scalar(text("SELECT version_num FROM alembic_version")):
        try:
            cursor(connection).execute(sql.SQL("DROP TABLE {}").format(names([REVISION, *schema.tables])))
            migrations.upgrade(connection, revision)
        except errors.DependentObjectsStillExist:
            raise Unusable("it is of an earlier release, and views of yours depend on the tables. Drop those") from None
        except CommandError:
            raise Unusable(f"its schema, {revision[:20]!r}, is not one of this release or an earlier one") from None
    tables = table_names(connection) - foreign - {REVISION, embedder.name}
    cursor(connection).execute(sql.SQL("TRUNCATE {}").format(names(sorted(tables))))
    return tables - DERIVED


@contextmanager
def _without_foreign_keys(connection: Connection, tables: set[str]) -> Iterator[None]:
    """A file has its tables in any order. The drivers' errors are not passed on, since they quote rows."""
    keys = connection.execute(_FOREIGN_KEYS, {"tables": list(tables)}).all()
    for key in keys:
        cursor(connection).execute(key.drop)
    try:
        yield
        for key in keys:
            cursor(connection).execute(key.add)
    except (psycopg.DataError, psycopg.IntegrityError, errors.UndefinedColumn):
        raise Unusable("it is damaged: some of its rows do not fit their table") from None


def _load(connection: Connection, block: Block) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(block.table), names(block.columns))
    with cursor(connection).copy(statement) as copy:
        for rows in block.rows:
            copy.write(rows)
