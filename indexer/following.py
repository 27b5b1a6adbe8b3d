"""Follows a project's log into a generation, a turn at a time."""

from indexer import documents, watermarks
from indexer.bulk import sending
from service.stores import Stores

# A turn ends with a refresh. Short turns let projects take turns; long ones make fewer, larger segments.
ENTRIES_PER_TURN = 2_000
SESSIONS_PER_TURN = 10_000
BYTES_PER_TURN = 32 * 1024 * 1024

_ENTRIES = f"""
SELECT sequence, numbers FROM (
    SELECT sequence, numbers, sum(size) OVER earlier AS size, sum(cardinality(numbers)) OVER earlier AS sessions
    FROM log WHERE project = $1 AND sequence > $2
    WINDOW earlier AS (ORDER BY sequence ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ORDER BY sequence LIMIT {ENTRIES_PER_TURN}
) entries WHERE size IS NULL OR size < {BYTES_PER_TURN} AND sessions < {SESSIONS_PER_TURN} ORDER BY sequence
"""


async def take_turn(stores: Stores, generation: str, project: int) -> int:
    """Make the next stretch of the log searchable, and return the watermark."""
    since = (await watermarks.check_markers(stores, generation, [project]))[project].watermark
    entries = await stores.db.fetch(_ENTRIES, project, since)
    if not entries:
        return since
    through: int = entries[-1]["sequence"]
    numbers = sorted({number for entry in entries for number in entry["numbers"]})
    async with sending(stores, generation, project) as bulk:
        async for document in documents.produce(stores.db, project, numbers, since, through):
            await bulk.add(document)
        await watermarks.mark(stores, bulk, generation, project, through)
    await watermarks.advance(stores, generation, project, through, max(numbers, default=0))
    return through
