"""Loads what a page needs from Postgres: the text for its previews, and its rows with the changes since its ceiling."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyroaring import BitMap

from service import access, items
from service.database import Database
from service.log.blocks import Excerpt, excerpt_of
from service.search import traversals
from service.search.request import Search

_EXCERPTS = f"""
SELECT text, roles, position FROM unnest($2::int[], $3::int[]) WITH ORDINALITY wanted (number, part),
LATERAL ({excerpt_of("$1", "wanted.number", "wanted.part")}) excerpt ORDER BY ordinality
"""
# One statement, and so one snapshot. Number 0 is no session: its row carries the changes, as four sets of numbers.
_ROWS = f"""
SELECT {items.COLUMNS}, wanted.number, CASE WHEN wanted.number = 0 THEN (
    SELECT ROW(
        array_agg(number), array_agg(number) FILTER (WHERE listed),
        array_agg(number) FILTER (WHERE was_hidden), array_agg(number) FILTER (WHERE retitled)
    ) FROM (
        SELECT number, bool_or(NOT {access.listed("was", "$2", "$3")}) AS was_hidden, bool_or(retitled) AS retitled
        FROM changes was WHERE project = $1 AND sequence > $4 GROUP BY number
    ) changed, LATERAL (
        SELECT admitted <= $4 AND {access.listed("s", "$2", "$3")} AS listed FROM sessions s
        WHERE project = $1 AND number = changed.number LIMIT 1
    ) now
) END
FROM unnest($5::int[]) wanted (number) LEFT JOIN LATERAL (
    SELECT * FROM sessions s
    WHERE s.project = $1 AND s.number = wanted.number AND {access.listed("s", "$2", "$3")} IS TRUE LIMIT 1
) s ON true
"""
_ROWS_AND_STORE = f"WITH stored AS ({traversals.insertion(first_argument=6)}) {_ROWS}"
_LAST_RETITLING = """
SELECT coalesce(max(sequence), 0) FROM changes WHERE project = $1 AND sequence > $2 AND retitled AND number = ANY($3)
"""


class Changes(NamedTuple):
    """The sessions whose title, status or access has changed since the ceiling, or that were deleted or admitted."""

    changed: BitMap
    listed: BitMap
    """Those admitted by the ceiling that the caller may see now."""
    were_hidden: BitMap
    """Those that the caller could not see at some point since the ceiling."""
    retitled: BitMap


class Loaded(NamedTuple):
    rows: dict[int, tuple[Any, ...]]
    """By number, for the sessions that may be listed to the caller now."""
    changes: Changes | None


async def load_excerpts(db: Database, project: int, numbers: Sequence[int], parts: Mapping[int, int]) -> list[Excerpt]:
    """Load each session's best part. Only its row says whether the caller may see it."""
    records = await db.fetch(_EXCERPTS, project, numbers, [parts.get(number, 0) for number in numbers])
    return list(map(Excerpt._make, records))


async def load_rows(
    db: Database, search: Search, ceiling: int, numbers: Sequence[int], storing: Sequence[object] = ()
) -> Loaded:
    """`storing` is the row of a new traversal, which so needs no round trip of its own."""
    statement = _ROWS_AND_STORE if storing else _ROWS
    records = await db.fetch(statement, search.project, search.member, search.status, ceiling, [0, *numbers], *storing)
    rows = {record[-2]: record[:] for record in records if record[0] is not None or not record[-2]}
    changes = rows.pop(0)[-1]
    return Loaded(rows, changes[0] and Changes._make(BitMap(numbers or ()) for numbers in changes))


async def last_retitling(db: Database, project: int, ceiling: int, numbers: BitMap) -> int:
    ((sequence,),) = await db.fetch(_LAST_RETITLING, project, ceiling, list(numbers))
    return int(sequence)
