"""A traversal: the set and the order that a first page fixed, kept in Postgres so that any worker can go on."""

import secrets
from array import array
from collections.abc import Sequence

from pyroaring import BitMap
from sqlalchemy import BigInteger, Integer, LargeBinary, bindparam, delete, exists, func, insert, or_, select, update
from xxhash import xxh3_128_hexdigest

from service.access.keys import Caller
from service.search.ranking import Place
from service.sessions import paging
from service.storage.database import Database
from service.storage.tables import traversals
from service.wire.times import now_millis

MOST_PER_MEMBER = 1_000
_PLACE_BYTES = 24
_RENEW_MILLISECONDS = 1_000
"""Using a traversal renews it, but pages in quick succession need not each rewrite its row."""

_t, _newer = traversals.c, traversals.alias("newer").c
_NOW = bindparam("now", type_=BigInteger)
_IS_THIS = _t.id == bindparam("traversal")
_IS_IDLE = _t.used_at < _NOW - paging.IDLE_MILLISECONDS
_IS_CROWDED_OUT = exists(
    select(_newer.id)
    .where(_newer.project == _t.project, _newer.member == _t.member, _newer.started_at > _t.started_at)
    .offset(MOST_PER_MEMBER - 1)
)
_RENEW = update(traversals).where(_IS_THIS, ~_IS_IDLE, _t.used_at < _NOW - _RENEW_MILLISECONDS).values(used_at=_NOW)
_RESUME = (
    select(func.substr(_t.places, bindparam("start", type_=Integer), bindparam("length", type_=Integer)))
    .where(_IS_THIS, ~_IS_IDLE, ~_IS_CROWDED_OUT)
    .add_cte(_RENEW.cte("renewed"))
)
_EXTEND = (
    update(traversals)
    .where(_IS_THIS, func.length(_t.places) == bindparam("known", type_=Integer))
    .values(places=_t.places.concat(bindparam("more", type_=LargeBinary)))
)
_age = func.row_number().over(partition_by=[_t.project, _t.member], order_by=_t.started_at.desc())
_aged = select(_t.id, _IS_IDLE.label("is_idle"), _age.label("age")).subquery().c
_SWEEP = delete(traversals).where(_t.id.in_(select(_aged.id).where(or_(_aged.is_idle, _aged.age > MOST_PER_MEMBER))))
_STORE = insert(traversals)
_LOAD = {column: select(_t[column]).where(_IS_THIS) for column in ("members", "places")}


def hash_set(members: BitMap) -> str:
    return xxh3_128_hexdigest(members.to_array())


async def store(db: Database, caller: Caller, members: BitMap, order: Sequence[Place]) -> int:
    """Return the new traversal's id."""
    traversal = secrets.randbits(63)
    row = {"id": traversal, "project": caller.project, "member": caller.member, "used_at": now_millis()}
    await db.fetch(_STORE, row | {"members": members.serialize(), "places": _pack(order)})
    return traversal


async def resume(db: Database, traversal: int, offset: int, count: int) -> list[Place]:
    """Return as many of these places as have been ordered."""
    window = {"start": offset * _PLACE_BYTES + 1, "length": count * _PLACE_BYTES}
    row = await db.fetch_one(_RESUME, {"traversal": traversal, "now": now_millis()} | window)
    if row is None:
        raise paging.restart("cursor_expired")
    values = array("q", row[0])
    return [Place(values[at], values[at + 1], by_meaning=bool(values[at + 2])) for at in range(0, len(values), 3)]


async def load_members(db: Database, traversal: int) -> BitMap:
    return BitMap.deserialize(await _load(db, traversal, "members"))


async def load_placed(db: Database, traversal: int) -> BitMap:
    return BitMap(array("q", await _load(db, traversal, "places"))[::3].tolist())


async def extend(db: Database, traversal: int, placed: int, more: Sequence[Place]) -> None:
    """Add to the order, unless another request has done so since it was read: then that one's order stands."""
    await db.fetch(_EXTEND, {"traversal": traversal, "known": placed * _PLACE_BYTES, "more": _pack(more)})


async def sweep(db: Database) -> None:
    await db.fetch(_SWEEP, {"now": now_millis()})


async def _load(db: Database, traversal: int, column: str) -> bytes:
    row = await db.fetch_one(_LOAD[column], {"traversal": traversal})
    if row is None:
        raise paging.restart("cursor_expired")
    return bytes(row[0])


def _pack(order: Sequence[Place]) -> bytes:
    return array("q", [value for place in order for value in (place.number, place.part, place.by_meaning)]).tobytes()
