"""Generations: creating one, switching to it, and dropping those that are no longer wanted."""

import secrets
from itertools import count
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from indexer import ownership
from mappings import index
from service.errors import Unavailable
from service.sessions.filters import INDEX_FIELDS
from service.storage.engine import explained
from service.storage.progress import index_version
from service.storage.stores import Stores
from service.storage.tables import generations
from service.wire.times import now_millis

COLUMNS = generations.c["generation", "routings", "version"]


class Generation(NamedTuple):
    name: str
    """Writes and searches use it. It is an alias of the index."""
    routings: list[str]
    """A routing value for each shard."""
    version: int

    @property
    def index_name(self) -> str:
        return self.name + ownership.INDEX_SUFFIX

    def routing(self, project: int, number: int) -> str:
        return self.routings[(project + number) % len(self.routings)]


async def find(stores: Stores, *, serving: bool) -> Generation | None:
    row = await stores.db.fetch_one(select(*COLUMNS).where(generations.c.serving == serving))
    return Generation(*row) if row else None


async def create(stores: Stores) -> Generation:
    """Create an empty generation that does not serve yet. The caller holds the rebuild lock."""
    settings, owned = stores.settings, await ownership.claim(stores)
    generation = Generation(f"{owned.prefix}-{secrets.token_hex(4)}", [], index_version(settings))
    row = {"generation": generation.name, "serving": False, "version": generation.version, "created_at": now_millis()}
    await stores.db.fetch(insert(generations).values(row))
    body = index.definition(INDEX_FIELDS, shards=settings.shards, replicas=settings.replicas)
    body["aliases"], body["mappings"]["_meta"] = {generation.name: {}}, owned.owner._asdict()
    with explained():
        create = stores.engine.client.indices.create
        await create(index=generation.index_name, body=body, request_timeout=stores.engine.write_seconds)
    routings = await _find_routings(stores, generation.name)
    await stores.db.fetch(update(generations).filter_by(generation=generation.name).values(routings=routings))
    return generation._replace(routings=routings)


async def _find_routings(stores: Stores, name: str) -> list[str]:
    """The engine hashes a routing value to a shard, so ask it about values until each shard has one."""
    found: dict[int, str] = {}
    candidates = map(str, count())
    while len(found) < stores.settings.shards:
        routing = next(candidates)
        with explained():
            (copies,) = (await stores.engine.client.search_shards(index=name, routing=routing))["shards"]
        if not copies:
            raise Unavailable("OpenSearch has no node with room for a new index. Check its nodes and their disks.")
        found.setdefault(copies[0]["shard"], routing)
    return [found[shard] for shard in sorted(found)]


async def switch(stores: Stores, generation: Generation) -> None:
    async with stores.db.transaction() as connection:
        await connection.execute(delete(generations).where(generations.c.serving))
        promoted = await connection.execute(
            update(generations).filter_by(generation=generation.name).values(serving=True)
        )
        if not promoted.rowcount:
            raise Unavailable("The new generation was dropped before it could serve. Run the rebuild again.")
    await drop_unwanted_indexes(stores)


async def drop(stores: Stores, generation: Generation) -> None:
    await stores.db.fetch(delete(generations).filter_by(generation=generation.name))
    await drop_unwanted_indexes(stores)


async def drop_unwanted_indexes(stores: Stores) -> None:
    """Drop this database's indexes that no generation names. A row is always written before its index."""
    present = (await ownership.claim(stores)).indexes
    wanted = {Generation(*row).index_name for row in await stores.db.fetch(select(*COLUMNS))}
    for name in present - wanted:
        with explained():
            remove = stores.engine.client.indices.delete
            await remove(index=name, ignore_unavailable=True, request_timeout=stores.engine.write_seconds)
