"""Loads a page's rows and the changes since its ceiling, in one statement and so from one snapshot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyroaring import BitMap

from service import access, items
from service.database import Database
from service.search.capture import Place
from service.search.passages import Excerpt
from service.search.request import Search

# Number 0 is no session. Its row carries the changes.
_LOAD = f"""
SELECT {items.COLUMNS}, wanted.number, CASE WHEN wanted.number = 0 THEN (
    SELECT array_agg(ARRAY[s.number, {access.listed("s", "$2", "$3")}::int, retitled_at, (s.opened > $4)::int])
    FROM (
        SELECT number, max(sequence) FILTER (WHERE retitled) AS retitled_at FROM changes
        WHERE project = $1 AND sequence > $4 GROUP BY number
    ) changed, LATERAL (SELECT * FROM sessions WHERE project = $1 AND number = changed.number LIMIT 1) s
    WHERE s.admitted <= $4
) END AS changes, excerpt.*
FROM unnest($5::int[], $6::int[]) wanted (number, part)
LEFT JOIN LATERAL (
    SELECT * FROM sessions s
    WHERE s.project = $1 AND s.number = wanted.number AND {access.listed("s", "$2", "$3")} IS TRUE LIMIT 1
) s ON true
LEFT JOIN LATERAL (
    SELECT string_agg(text, ''), string_agg(roles, ''), min(position) FROM (
        SELECT text, roles, position FROM blocks
        WHERE project = $1 AND number = s.number AND part = wanted.part ORDER BY position
    ) ordered
) excerpt ON true
"""


class Change(NamedTuple):
    """A session admitted by the ceiling whose title, status or access has changed since, or that was deleted."""

    number: int
    listed: int
    retitled_at: int | None
    opened_since: int | None


class Loaded(NamedTuple):
    rows: dict[int, tuple[Any, ...]]
    """By number, for the sessions that may be listed to the caller now."""
    changes: list[Change]

    def excerpt(self, number: int) -> Excerpt:
        text, roles, position = self.rows[number][-3:]
        return Excerpt(text or b"", roles or "", position or 0)


async def load(db: Database, search: Search, ceiling: int, places: Sequence[Place]) -> Loaded:
    numbers = [0, *(place.number for place in places)]
    parts = [place.part for place in places] if search.scope == "transcripts" else []
    records = await db.fetch(_LOAD, search.project, search.member, search.status, ceiling, numbers, [0, *parts])
    rows = {row[-5]: row for row in (record[:] for record in records) if row[0] is not None or not row[-5]}
    return Loaded(rows, [Change(*change) for change in rows.pop(0)[-4] or ()])


def apply_changes(members: BitMap, matches: BitMap, changes: list[Change]) -> BitMap:
    """Return the set as it is now: a changed session belongs if it matches and Postgres lets the caller see it."""
    listed = BitMap(change.number for change in changes if change.listed)
    return (members - BitMap(change.number for change in changes)) | (matches & listed)
