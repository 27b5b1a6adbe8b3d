"""The tables of search by meaning. The embedder makes them, not a migration: they need pgvector and a model's size.

All that they hold is derived from the log.
"""

from collections.abc import Collection

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    any_,
    delete,
    func,
    literal,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

EMBEDDER_LOCK = 0x62730003
"""The embedder that works holds this advisory lock."""
_FORGETTING_LOCK = 0x62730102

bookkeeping = MetaData()
"""The tables that need no pgvector."""

# One row: the model that made the vectors, and what keeps the embedder from working.
embedder = Table(
    "embedder",
    bookkeeping,
    Column("model", Text),
    Column("probe", LargeBinary),
    Column("baseline", Double),
    Column("problem", Text),
    Column("has_pgvector", Boolean, nullable=False, server_default="true"),
)

# How much of each project's log has been put in the queue.
watermarks = Table(
    "embedding_watermarks",
    bookkeeping,
    Column("project", Integer, primary_key=True, autoincrement=False),
    Column("watermark", BigInteger, nullable=False),
)

# A row for each session, which stays once it is embedded, to say where an append starts.
queue = Table(
    "embedding_queue",
    bookkeeping,
    Column("project", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("waiting", Boolean, nullable=False, server_default="true"),
    Column("last_activity_at", BigInteger, nullable=False),
    Column("position", Integer, nullable=False, server_default="0"),  # Of the last message that was read.
    Column("passage_count", Integer, nullable=False, server_default="0"),  # With replaced titles: the next ordinal.
    Column("title_hash", LargeBinary),
    Column("unknown_language", Boolean, nullable=False, server_default="false"),  # Some passage was left out for it.
    Index("newest_waiting", "project", "last_activity_at", "number", postgresql_where=text("waiting")),
)


def passages_table(dimensions: int | None = None) -> Table:
    return Table(
        "passages",
        MetaData(),
        Column("project", Integer, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("ordinal", Integer, primary_key=True),
        Column("sequence", BigInteger, nullable=False),  # Of its messages. 0 for a title.
        Column("role", Text, nullable=False),
        Column("hash", LargeBinary, nullable=False),  # Of its text.
        Column("embedding", HALFVEC(dimensions), nullable=False),
        Column("positions", ARRAY(Integer), nullable=False),
        Column("pieces", ARRAY(Text), nullable=False),  # For previews. A title has none.
        Index("passages_by_hash", "hash"),
        Index("nearest_passages", "embedding", postgresql_using="hnsw", postgresql_ops={"embedding": "halfvec_ip_ops"}),
        postgresql_with={"toast_tuple_target": 8160},  # Keeps a large vector in its row, where a scan reads it.
    )


passages = passages_table()


async def forget(connection: AsyncConnection, project: int, numbers: Collection[int] | None = None) -> None:
    """Remove these sessions' passages, or a whole project's, in the transaction that removes or redacts their text.

    The embedder may have read that text already. It writes only for sessions that are still in its queue, and the lock
    keeps it from looking at the queue, or adding to it, until this transaction has ended.
    """
    await connection.execute(select(func.pg_advisory_xact_lock_shared(_FORGETTING_LOCK)))
    tables = (queue, passages) if numbers is not None else (queue, passages, watermarks)
    for table in await existing(connection, tables):
        chosen = [] if numbers is None else [table.c.number == any_(literal(list(numbers), ARRAY(Integer)))]
        await connection.execute(delete(table).where(table.c.project == project, *chosen))


async def exclude_forgetting(connection: AsyncConnection) -> None:
    await connection.execute(select(func.pg_advisory_xact_lock(_FORGETTING_LOCK)))


async def existing(connection: AsyncConnection, tables: Collection[Table]) -> list[Table]:
    found = await connection.execute(select(*(func.to_regclass(table.name).is_not(None) for table in tables)))
    return [table for table, exists in zip(tables, found.one(), strict=True) if exists]
