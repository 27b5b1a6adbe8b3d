"""Makes the tables, and makes them anew for another model, so that two models' vectors are never mixed."""

from sqlalchemy import column, delete, exc, insert, select, table, text, update

from service.errors import Unavailable
from service.meaning.model import Model
from service.storage import vectors as tables
from service.storage.database import Database
from service.storage.vectors import bookkeeping, embedder, passages

OLDEST_PGVECTOR = (0, 8)
"""The first whose index scan goes on until enough rows have passed a filter."""

_extensions = table("pg_available_extensions", column("name"), column("installed_version"))
_PGVECTOR = select(_extensions.c.installed_version).where(_extensions.c.name == "vector")
_NO_SAMPLES = text("ALTER TABLE passages ALTER pieces SET STATISTICS 0")  # They would outlive an erasure.


class NoPgvector(Unavailable):
    """Postgres cannot hold vectors."""


async def create_bookkeeping(db: Database) -> None:
    async with db.transaction() as connection:
        if len(await tables.existing(connection, bookkeeping.sorted_tables)) < len(bookkeeping.tables):
            await tables.exclude_forgetting(connection)
            await connection.run_sync(bookkeeping.drop_all)
            await connection.run_sync(bookkeeping.create_all)
        if not (await connection.execute(select(embedder))).first():
            await connection.execute(insert(embedder).values(model=None))


async def require_pgvector(db: Database) -> None:
    if (found := await db.fetch_one(_PGVECTOR)) is None:
        raise NoPgvector("Postgres lacks the pgvector extension. Install it, or set BACKSCROLL_MEANING=off.")
    if found.installed_version is None:
        try:
            await db.fetch(text("CREATE EXTENSION IF NOT EXISTS vector"))
        except (Unavailable, exc.DBAPIError):
            raise NoPgvector("pgvector could not be enabled. As a superuser, run CREATE EXTENSION vector.") from None
        return await require_pgvector(db)
    if tuple(map(int, found.installed_version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise NoPgvector("pgvector is older than 0.8. Install a later one, and run ALTER EXTENSION vector UPDATE.")
    return None


async def adopt(db: Database, model: Model) -> None:
    """Keep the vectors if this model made them. Otherwise start again from the beginning of the log."""
    async with db.transaction() as connection:
        made_by = (await connection.execute(select(embedder))).one()
        if model.is_same(made_by.model, made_by.probe) and await tables.existing(connection, [passages]):
            return
        await tables.exclude_forgetting(connection)
        await connection.run_sync(passages.drop, checkfirst=True)
        await connection.run_sync(tables.passages_table(model.dimensions).create)
        await connection.execute(_NO_SAMPLES)
        await connection.execute(delete(tables.queue))
        await connection.execute(delete(tables.watermarks))
        await connection.execute(update(embedder).values(model=model.name, probe=model.probe, baseline=model.baseline))


async def report(db: Database, problem: Unavailable | None) -> bool:
    """Record what keeps the embedder from working, if anything. Say whether that is news."""
    text = problem and str(problem)
    changed = update(embedder).where(embedder.c.problem.is_distinct_from(text)).returning(embedder.c.problem)
    return bool(await db.fetch(changed.values(problem=text, has_pgvector=not isinstance(problem, NoPgvector))))
