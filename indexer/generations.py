"""Generations: creating one, switching to it, and dropping those that are no longer wanted."""

import secrets

from mappings import index
from service.errors import Unavailable
from service.stores import Stores
from service.structs.times import now_millis

_PATIENCE = 6
# Writes and searches use a generation's name, which is an alias. The index behind it has this ending.
_INDEX = "-data"


async def find(stores: Stores, *, serving: bool) -> str | None:
    row = await stores.db.fetch_one("SELECT generation FROM generations WHERE serving = $1", serving)
    return None if row is None else str(row[0])


async def create(stores: Stores) -> str:
    """Create an empty generation that does not serve yet. The caller holds the rebuild lock."""
    generation = f"{await _prefix(stores)}-{secrets.token_hex(4)}"
    await stores.db.fetch("INSERT INTO generations VALUES ($1, false, $2, $3)", generation, index.VERSION, now_millis())
    body = index.definition(shards=stores.settings.shards, replicas=stores.settings.replicas)
    await stores.engine.request("PUT", generation + _INDEX, body | {"aliases": {generation: {}}}, patience=_PATIENCE)
    return generation


async def switch(stores: Stores, generation: str) -> None:
    async with stores.db.transaction() as connection:
        await connection.execute("DELETE FROM generations WHERE serving")
        statement = "UPDATE generations SET serving = true WHERE generation = $1 RETURNING generation"
        if not await connection.fetchval(statement, generation):
            raise Unavailable("The new generation was dropped before it could serve. Run the rebuild again.")
    await drop_unwanted_indexes(stores)


async def drop(stores: Stores, generation: str) -> None:
    await stores.db.fetch("DELETE FROM generations WHERE generation = $1", generation)
    await drop_unwanted_indexes(stores)


async def drop_unwanted_indexes(stores: Stores) -> None:
    """Drop this installation's indexes that no generation names. A row is always written before its index."""
    present = await stores.engine.request("GET", f"{await _prefix(stores)}-*{_INDEX}/_alias?expand_wildcards=all")
    wanted = {row[0] + _INDEX for row in await stores.db.fetch("SELECT generation FROM generations")}
    for name in present.keys() - wanted:
        await stores.engine.request("DELETE", f"{name}?ignore_unavailable=true", patience=_PATIENCE)


async def _prefix(stores: Stores) -> str:
    (row,) = await stores.db.fetch("SELECT id FROM installation")
    return f"{stores.settings.index_prefix}-{row[0]}"
