"""Removes from both stores' files the bytes of all that has been deleted or redacted."""

import time
from collections.abc import Callable

from psycopg import errors, sql
from sqlalchemy import Connection, text

from backscroll.errors import ExitCode, Problem
from backscroll.maintenance.database import OURS, connected, cursor, size_of, table_names
from indexer import rebuild
from service.otel import ingest
from service.sessions import retention
from service.storage.stores import Stores

WAIT_SECONDS = 60
_POLL_SECONDS = 0.2

_NEXT_TRANSACTION = text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)")
# A rewrite keeps the rows that one of these could still see.
_OLDER_READER = text("""
    SELECT 'process ' || pid FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum) AND greatest(
        age(backend_xid), CASE WHEN coalesce(datname = current_database(), true) THEN age(backend_xmin) END
    ) > age(CAST(:start AS xid))
    UNION ALL
    SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE age(xmin) > age(CAST(:start AS xid))
    UNION ALL
    SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts
    WHERE database = current_database() AND age(transaction) > age(CAST(:start AS xid))
""")
_NOT_OURS_TO_REWRITE = text("""
    SELECT min(relname) FROM pg_class WHERE oid = ANY(CAST(:tables AS text[])::regclass[]) AND NOT pg_has_role(
        CASE WHEN relname = 'pg_statistic' THEN (SELECT datdba FROM pg_database WHERE datname = current_database())
        ELSE relowner END, 'USAGE')
""")
_WAL_FILES = text("SELECT name FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'")
_CURRENT_WAL_FILE = text("SELECT pg_walfile_name(pg_current_wal_insert_lsn())")

Report = Callable[[str, int, int], None]


async def scrub_stores(stores: Stores, report: Report) -> None:
    """Drop the last live copies of erased text, and rewrite the index."""
    await ingest.release_all(stores)
    await retention.forget_deleted(stores.db)
    await rebuild.expunge(stores, report)


def scrub_postgres(url: str, report: Report) -> None:
    with connected(url, "AUTOCOMMIT") as connection:
        tables = sorted(table_names(connection) & OURS)
        # VACUUM would pass over such a table with only a warning.
        if table := connection.scalar(_NOT_OURS_TO_REWRITE, {"tables": [*tables, "pg_statistic"]}):
            raise Problem(f"Only the owner of the database and its tables can rewrite {table}.", ExitCode.DENIED)
        _rewrite(connection, tables, "VACUUM (FULL, ANALYZE) {}", report)
        _rewrite(connection, ["pg_statistic"], "VACUUM FULL {}", report)
        try:
            _overwrite_wal(connection, report)
        except errors.InsufficientPrivilege:
            raise Problem(
                "The tables and the index are scrubbed, but not Postgres's write-ahead log: that takes a superuser. "
                "Name one in BACKSCROLL_DATABASE_URL, or leave the log to be recycled.",
                ExitCode.DENIED,
            ) from None


def _rewrite(connection: Connection, tables: list[str], command: str, report: Report) -> None:
    start = connection.scalar(_NEXT_TRANSACTION)
    report("Waiting for older transactions", 0, 0)
    if reader := _wait_until_none(lambda: connection.scalar(_OLDER_READER, {"start": start})):
        raise Problem(
            f"Postgres keeps erased rows for {reader}, which has an older snapshot. End it, and scrub again.",
            ExitCode.CONFLICT,
        )
    sizes = {table: size_of(connection, table) for table in tables}
    done = 0
    for table, size in sizes.items():
        report(f"Rewriting {table}", done, sum(sizes.values()))
        cursor(connection).execute(sql.SQL(command).format(sql.Identifier(table)))
        done += size


def _overwrite_wal(connection: Connection, report: Report) -> None:
    """Postgres keeps the files of its write-ahead log for reuse, contents and all. Switching fills one with zeros."""

    def switch() -> None:
        connection.execute(_NEXT_TRANSACTION)  # A file with no new record would not be left.
        cursor(connection).execute("SELECT pg_switch_wal()")

    def oldest_kept() -> str | None:
        cursor(connection).execute("CHECKPOINT")
        return min((name for name in _wal_files(connection) if name <= last_with_text), default=None)

    report("Overwriting the write-ahead log", 0, 0)
    connection.execute(_NEXT_TRANSACTION)
    last_with_text = connection.scalar(_CURRENT_WAL_FILE)
    switch()
    if kept := _wait_until_none(oldest_kept):
        raise Problem(
            f"Postgres keeps its write-ahead log from {kept} on, for a replication slot, its archive or "
            "wal_keep_size. All else is scrubbed. Scrub again once it may let go of that file.",
            ExitCode.CONFLICT,
        )
    files = _wal_files(connection)
    for done, name in enumerate(files):
        report("Overwriting the write-ahead log", done, len(files))
        while connection.scalar(_CURRENT_WAL_FILE) <= name:
            switch()


def _wal_files(connection: Connection) -> list[str]:
    return sorted(name for (name,) in cursor(connection).execute(_WAL_FILES.text))


def _wait_until_none(obstacle: Callable[[], str | None]) -> str | None:
    deadline, pause = time.monotonic() + WAIT_SECONDS, _POLL_SECONDS
    while (found := obstacle()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause *= 1.5
    return found
