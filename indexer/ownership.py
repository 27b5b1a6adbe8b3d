"""Keeps a copy of a database away from the original's indexes, whose names it has copied too.

Each index names the Postgres server and database that own it. If that is another database, this one is a copy. If it
is this database in another run of Postgres, that may be a restart, a failover or a cloned disk. So the newcomer writes
its own name and waits: an original that is still running writes its name back.
"""

import asyncio
import secrets
from typing import NamedTuple

from sqlalchemy import Text, cast, column, delete, func, select, table, update

from service.logs import log
from service.storage.engine import explained
from service.storage.stores import Stores
from service.storage.tables import generations, installation

INDEX_SUFFIX = "-data"
DEFEND_SECONDS = 1
CHALLENGE_SECONDS = 4 * DEFEND_SECONDS

_databases = table("pg_database", column("oid"), column("datname")).c
_IDENTITY = select(
    installation.c.id,
    select(func.array_agg(cast(_databases.oid, Text))).scalar_subquery(),
    select(cast(column("system_identifier"), Text)).select_from(func.pg_control_system()).scalar_subquery(),
    select(cast(_databases.oid, Text)).where(_databases.datname == func.current_database()).scalar_subquery(),
    cast(func.extract("epoch", func.pg_postmaster_start_time()), Text),
)


class Owner(NamedTuple):
    cluster: str
    database: str
    started: str
    """When Postgres started. It is empty once the indexer has stopped, so that the next one need not wait."""


class Owned(NamedTuple):
    prefix: str
    owner: Owner
    indexes: set[str]


class _State(NamedTuple):
    installation: str
    databases: list[str]
    owned: Owned
    claims: list[Owner | None]
    """The names on the indexes that are not ours."""


async def claim(stores: Stores) -> Owned:
    """Make sure that the indexes under our prefix are ours. A copy takes a new prefix, and so has none."""
    state = await _read(stores)
    if not state.claims:
        return state.owned
    ours, others = state.owned.owner, list(filter(None, state.claims))
    # A database that has been dropped from this cluster owns nothing: this one was restored in its place.
    elsewhere = set(state.databases) - {ours.database}
    is_copy = any(other.cluster != ours.cluster or other.database in elsewhere for other in others)
    if not is_copy:
        await _write(stores, state.owned.prefix, ours)
        if any(other.started not in ("", ours.started) for other in others):
            await asyncio.sleep(CHALLENGE_SECONDS)
            is_copy = any(other in others for other in (await _read(stores)).claims)
    if is_copy:
        await _part_from_original(stores, state)
    return await claim(stores)


async def defend(stores: Stores, owned: Owned) -> None:
    """Write our name back if a copy has challenged it."""
    state = await _read(stores)
    if any(state.claims) and (state.owned.prefix, state.owned.owner) == (owned.prefix, owned.owner):
        await _write(stores, owned.prefix, owned.owner)


async def release(stores: Stores, owned: Owned) -> None:
    await _write(stores, owned.prefix, owned.owner._replace(started=""))


async def _part_from_original(stores: Stores, state: _State) -> None:
    async with stores.db.transaction() as connection:
        renamed = update(installation).filter_by(id=state.installation).values(id=secrets.token_hex(4))
        if (await connection.execute(renamed)).rowcount:
            await connection.execute(delete(generations))
    log.warning("database is a copy, and gets an index of its own", left=sorted(state.owned.indexes))


async def _read(stores: Stores) -> _State:
    ((name, databases, *identity),) = await stores.db.fetch(_IDENTITY)
    prefix, ours = f"{stores.settings.index_prefix}-{name}", Owner(*identity)
    with explained():
        found = await stores.engine.client.indices.get_mapping(
            index=f"{prefix}-*{INDEX_SUFFIX}", expand_wildcards="all", filter_path="*.mappings._meta,*.mappings.dynamic"
        )
    named = [index["mappings"].get("_meta") for index in found.values()]
    claims = [Owner(**meta) if meta else None for meta in named if meta != ours._asdict()]
    return _State(name, databases, Owned(prefix, ours, set(found)), claims)


async def _write(stores: Stores, prefix: str, owner: Owner) -> None:
    with explained():
        await stores.engine.client.indices.put_mapping(
            index=f"{prefix}-*{INDEX_SUFFIX}", body={"_meta": owner._asdict()}, expand_wildcards="all"
        )
