"""Writes one snapshot of the database to a file, while the service goes on."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from psycopg import sql
from sqlalchemy import Connection, func, inspect, select, text

from backscroll.errors import ExitCode, Problem
from backscroll.maintenance import dumps
from backscroll.maintenance.database import DERIVED, REVISION, connected, cursor, names, table_names
from service.storage.tables import sessions

_ESTIMATED_ROWS = text("SELECT sum(greatest(reltuples, 0)) FROM pg_class WHERE relname = ANY(:tables)")


def back_up(url: str, file: IO[bytes], report: Callable[[str, int, int], None]) -> int:
    """Return the number of sessions. The schema may be that of an earlier release."""
    with connected(url, "REPEATABLE READ") as connection:
        present = table_names(connection)
        if not {REVISION, sessions.name} <= present:
            raise Problem("The database has no Backscroll tables, so there is nothing to back up.", ExitCode.NOT_FOUND)
        tables = [REVISION, *sorted(present - DERIVED - {REVISION})]
        connection.rollback()
        connection.begin()
        # Locked before the snapshot is taken, since a table that is truncated after it would look empty.
        cursor(connection).execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(names(tables)))
        done, total = 0, int(connection.scalar(_ESTIMATED_ROWS, {"tables": tables}))
        with dumps.writing(file) as out:
            for table in tables:
                columns = [one["name"] for one in inspect(connection).get_columns(table) if "computed" not in one]
                out.write(dumps.start_of_rows(table, columns))
                statement = sql.SQL("COPY {} ({}) TO STDOUT").format(sql.Identifier(table), names(columns))
                with cursor(connection).copy(statement) as rows:
                    for row in rows:
                        out.write(row)
                        report("Backing up", done := done + 1, total)
                out.write(dumps.END_OF_ROWS)
        return count_sessions(connection)


def count_sessions(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(sessions.c.state == "admitted")).scalar_one()


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that only its owner can read. It takes the place of `path` once it is whole and on disk."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
