"""Watermarks and their markers: how far a generation has come in each project, as Postgres and the index say it."""

from collections.abc import Sequence

from indexer import documents
from indexer.bulk import Bulk
from mappings import fields
from mappings.markers import Marker
from service.engine import IndexMissing
from service.stores import Stores

_MARKERS_PER_REQUEST = 5_000

_READ = "SELECT project, watermark, horizon FROM watermarks WHERE generation = $1 AND project = ANY($2)"
_RAISE_HORIZON = """
INSERT INTO watermarks AS w (generation, project, horizon) SELECT $1, project, head FROM projects WHERE project = $2
ON CONFLICT (generation, project) DO UPDATE SET horizon = greatest(w.horizon, excluded.horizon) RETURNING horizon
"""
# If the project was dropped during the turn, this puts its row back, so that the turn's documents are erased too.
_ADVANCE = """
INSERT INTO watermarks AS w (generation, project, watermark, last_number)
SELECT generation, $2, $3, $4 FROM generations WHERE generation = $1
ON CONFLICT (generation, project) DO UPDATE
SET watermark = greatest(w.watermark, excluded.watermark), last_number = greatest(w.last_number, excluded.last_number)
"""


async def read(stores: Stores, generation: str, projects: Sequence[int]) -> dict[int, Marker]:
    rows = await stores.db.fetch(_READ, generation, projects)
    return dict.fromkeys(projects, Marker()) | {project: Marker(*state) for project, *state in rows}


async def check_markers(stores: Stores, generation: str, projects: Sequence[int]) -> dict[int, Marker]:
    """Return the projects' watermarks, or raise `IndexMissing` if the index is not what Postgres says it is."""
    before = await read(stores, generation, projects)
    markers = {}
    for start in range(0, max(len(projects), 1), _MARKERS_PER_REQUEST):
        asked = list(map(str, projects[start : start + _MARKERS_PER_REQUEST]))
        body = {
            "size": len(asked),
            "query": {"terms": {fields.MARKER_OF: asked}},
            "sort": [fields.SEQUENCE, fields.HORIZON],
            "stored_fields": ["_routing"],
        }
        for hit in (await stores.engine.search(generation, body)).get("hits", {}).get("hits", ()):
            markers[int(hit["_routing"])] = Marker(*hit["sort"])
    after = before
    if any(marker.horizon > before.get(project, Marker()).horizon for project, marker in markers.items()):
        after = await read(stores, generation, projects)
    for project in projects:
        if not markers.get(project, Marker()).vouches_for(before[project].watermark, after[project].horizon):
            raise IndexMissing("The index does not agree with the log.")
    return before


async def mark(stores: Stores, bulk: Bulk, generation: str, project: int, watermark: int) -> None:
    """Add the marker, after all that it vouches for. Postgres learns its horizon first."""
    if row := await stores.db.fetch_one(_RAISE_HORIZON, generation, project):
        await bulk.add(documents.marker(project, Marker(watermark, row[0])))


async def advance(stores: Stores, generation: str, project: int, watermark: int, last_number: int) -> None:
    """Move a watermark, once its marker is searchable. It never moves back, so a stale indexer does no harm."""
    await stores.db.fetch(_ADVANCE, generation, project, watermark, last_number)
