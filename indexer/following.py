"""Follows a project's log into a generation, a turn at a time."""

from typing import NamedTuple

from indexer import documents, watermarks
from indexer.bulk import sending
from service.log.blocks import PART_BYTES
from service.stores import Stores

# A turn ends with a refresh. Short turns let projects take turns; long ones make fewer, larger segments.
ENTRIES_PER_TURN = 2_000
SESSIONS_PER_TURN = 10_000
BYTES_PER_TURN = 32 * 1024 * 1024

_ENTRIES = f"""
SELECT sequence, numbers, size FROM (
    SELECT *, sum(size) OVER earlier AS bytes, sum(cardinality(numbers)) OVER earlier AS sessions
    FROM log WHERE project = $1 AND sequence > $2
    WINDOW earlier AS (ORDER BY sequence ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ORDER BY sequence LIMIT {ENTRIES_PER_TURN}
) entries WHERE bytes IS NULL OR bytes < {BYTES_PER_TURN} AND sessions < {SESSIONS_PER_TURN} ORDER BY sequence
"""
_PARTS_WITH_NEW_AUDIENCE = """
SELECT coalesce(sum(last_part) FILTER (WHERE audience_sequence > $3), 0)
FROM unnest($2::int[]) wanted (number),
LATERAL (SELECT * FROM sessions WHERE project = $1 AND number = wanted.number LIMIT 1) s
"""


class Turn(NamedTuple):
    """A stretch of a project's log."""

    generation: str
    project: int
    since: int
    through: int
    numbers: list[int]
    size: int
    """About the most text that it has to analyze."""


async def next_turn(stores: Stores, generation: str, project: int) -> Turn | None:
    since = (await watermarks.check_markers(stores, generation, [project]))[project].watermark
    entries = await stores.db.fetch(_ENTRIES, project, since)
    if not entries:
        return None
    numbers = sorted({number for entry in entries for number in entry["numbers"]})
    ((parts,),) = await stores.db.fetch(_PARTS_WITH_NEW_AUDIENCE, project, numbers, since)
    size = sum(entry["size"] for entry in entries) + (len(numbers) + parts) * PART_BYTES
    return Turn(generation, project, since, entries[-1]["sequence"], numbers, size)


async def take(stores: Stores, turn: Turn) -> None:
    """Make the stretch searchable."""
    generation, project, since, through, numbers, _ = turn
    async with sending(stores, generation, project) as bulk:
        async for document in documents.produce(stores.db, project, numbers, since, through):
            await bulk.add(document)
        await watermarks.mark(stores, bulk, generation, project, through)
    await watermarks.advance(stores, generation, project, through, max(numbers, default=0))
