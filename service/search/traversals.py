"""A traversal: what a first page fixed, kept in Postgres so that any worker can serve the later ones."""

import secrets
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from pyroaring import BitMap
from xxhash import xxh3_128_hexdigest

from service import paging
from service.database import Database
from service.search.request import Search
from service.structs.common import MatchMode
from service.structs.times import now_millis

MOST_PER_MEMBER = 1_000
_PLACE_BYTES = 8
_TOUCH_MILLISECONDS = 1_000

# Using a traversal renews it, but pages in quick succession need not each rewrite its row.
_OPEN = f"""
WITH renewed AS (
    UPDATE traversals SET used_at = $2::bigint
    WHERE id = $1 AND used_at BETWEEN $2::bigint - {paging.IDLE_MILLISECONDS} AND $2::bigint - {_TOUCH_MILLISECONDS}
)
SELECT id, ceiling, mode, total, set_hash, substring(places FROM $3::int FOR $4::int) FROM traversals t
WHERE id = $1 AND used_at >= $2::bigint - {paging.IDLE_MILLISECONDS} AND NOT EXISTS (
    SELECT FROM traversals WHERE project = t.project AND member = t.member AND started_at > t.started_at
    OFFSET {MOST_PER_MEMBER - 1}
)
"""
_SWEEP = f"""
DELETE FROM traversals WHERE id IN (
    SELECT id FROM (
        SELECT id, used_at, row_number() OVER (PARTITION BY project, member ORDER BY started_at DESC) FROM traversals
    ) aged WHERE used_at < $1::bigint - {paging.IDLE_MILLISECONDS} OR row_number > {MOST_PER_MEMBER}
)
"""


class Traversal(NamedTuple):
    id: int
    ceiling: int
    mode: MatchMode
    total: int
    set_hash: str


_STORED = (*Traversal._fields, "project", "member", "used_at", "members", "places")


def hash_set(members: BitMap) -> str:
    return xxh3_128_hexdigest(members.to_array())


def new_id() -> int:
    return secrets.randbits(63)


def begin(traversal_id: int, ceiling: int, mode: MatchMode, members: BitMap) -> Traversal:
    return Traversal(traversal_id, ceiling, mode, len(members), hash_set(members))


def pack(order: list[int], parts: dict[int, int]) -> bytes:
    packed = array("I", bytes(_PLACE_BYTES * len(order)))
    packed[::2] = array("I", order)
    if parts:
        packed[1::2] = array("I", [parts.get(number, 0) for number in order])
    return packed.tobytes()


def insertion(first_argument: int) -> str:
    """Return the SQL that stores `as_row`. It replaces an earlier try at the same first page."""
    arguments = ", ".join(f"${place}" for place in range(first_argument, first_argument + len(_STORED)))
    replaced = ", ".join(f"{name} = excluded.{name}" for name in _STORED[1:])
    return (
        f"INSERT INTO traversals ({', '.join(_STORED)}) VALUES ({arguments}) ON CONFLICT (id) DO UPDATE SET {replaced}"
    )


def as_row(search: Search, traversal: Traversal, members: BitMap, places: bytes) -> tuple[object, ...]:
    return (*traversal, search.project, search.member, now_millis(), members.serialize(), places)


async def resume(db: Database, traversal_id: int, places: Sequence[int]) -> tuple[Traversal, list[int], dict[int, int]]:
    """Return a traversal, with the numbers and the best parts at as many of these places as have been ordered."""
    first, count = min(places), max(places) + 1 - min(places)
    row = await db.fetch_one(_OPEN, traversal_id, now_millis(), first * _PLACE_BYTES + 1, count * _PLACE_BYTES)
    if row is None:
        raise paging.restart("cursor_expired")
    values = array("I", row[-1]).tolist()
    numbers = values[::2]
    ordered = [numbers[place - first] for place in places if place - first < len(numbers)]
    return Traversal._make(row[:-1]), ordered, dict(zip(numbers, values[1::2], strict=True))


async def load_members(db: Database, traversal: Traversal) -> BitMap:
    return BitMap.deserialize(await _load(db, traversal, "members"))


async def load_placed(db: Database, traversal: Traversal) -> Sequence[int]:
    return array("I", await _load(db, traversal, "places"))[::2]


async def _load(db: Database, traversal: Traversal, column: str) -> bytes:
    row = await db.fetch_one(f"SELECT {column} FROM traversals WHERE id = $1", traversal.id)
    if row is None:
        raise paging.restart("cursor_expired")
    return bytes(row[0])


async def extend(db: Database, traversal: Traversal, placed: int, places: bytes) -> None:
    """Add to the order, unless another request has done so since it was read: then that one's order stands."""
    statement = "UPDATE traversals SET places = places || $3 WHERE id = $1 AND length(places) = $2"
    await db.fetch(statement, traversal.id, placed * _PLACE_BYTES, places)


async def sweep(db: Database) -> None:
    await db.fetch(_SWEEP, now_millis())
