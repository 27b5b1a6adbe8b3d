"""Loads a page's rows and the changes since its ceiling, in one statement and so from one snapshot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyroaring import BitMap

from service import access, items
from service.database import Database
from service.log.blocks import Excerpt, excerpt_of
from service.search.request import Search

# Number 0 is no session. Its row carries the changes, as four sets of numbers.
_LOAD = f"""
SELECT {items.COLUMNS}, wanted.number, CASE WHEN wanted.number = 0 THEN (
    SELECT ROW(
        array_agg(number), array_agg(number) FILTER (WHERE listed),
        array_agg(number) FILTER (WHERE was_hidden), array_agg(number) FILTER (WHERE retitled)
    ) FROM (
        SELECT number, bool_or(NOT {access.listed("was", "$2", "$3")}) AS was_hidden, bool_or(retitled) AS retitled
        FROM changes was WHERE project = $1 AND sequence > $4 GROUP BY number
    ) changed, LATERAL (
        SELECT admitted, {access.listed("s", "$2", "$3")} AS listed FROM sessions s
        WHERE project = $1 AND number = changed.number LIMIT 1
    ) now WHERE admitted <= $4
) END, text, roles, position
FROM unnest($5::int[], $6::int[]) wanted (number, part)
LEFT JOIN LATERAL (
    SELECT * FROM sessions s
    WHERE s.project = $1 AND s.number = wanted.number AND {access.listed("s", "$2", "$3")} IS TRUE LIMIT 1
) s ON true
LEFT JOIN LATERAL ({excerpt_of("$1", "s.number", "wanted.part")}) excerpt ON true
"""


class Changes(NamedTuple):
    """The sessions admitted by the ceiling whose title, status or access has changed since, or that were deleted."""

    changed: BitMap
    listed: BitMap
    """Those that the caller may see now."""
    were_hidden: BitMap
    """Those that the caller could not see at some point since the ceiling."""
    retitled: BitMap


class Loaded(NamedTuple):
    rows: dict[int, tuple[Any, ...]]
    """By number, for the sessions that may be listed to the caller now."""
    changes: Changes | None

    def excerpt(self, number: int) -> Excerpt:
        return Excerpt._make(self.rows[number][-3:])


async def load(db: Database, search: Search, ceiling: int, numbers: Sequence[int], parts: Sequence[int]) -> Loaded:
    parts = parts if search.scope == "transcripts" else ()
    records = await db.fetch(_LOAD, search.project, search.member, search.status, ceiling, [0, *numbers], [0, *parts])
    rows = {record[-5]: record[:] for record in records if record[0] is not None or not record[-5]}
    changes = rows.pop(0)[-4]
    return Loaded(rows, changes[0] and Changes._make(BitMap(numbers or ()) for numbers in changes))
