"""Watermarks and their markers: how far a generation has come in each project, as Postgres and each shard say it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Integer, Text, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import insert

from indexer import documents
from indexer.bulk import Writer
from indexer.generations import Generation
from mappings import fields
from mappings.index import Marker
from service.storage.engine import IndexMissing, retry_while_overloaded
from service.storage.stores import Stores
from service.storage.tables import generations, projects, watermarks

_MARKERS_PER_REQUEST = 5_000

_w = watermarks.c
_NAME, _KEY = bindparam("name", type_=Text), bindparam("key", type_=Integer)
_READ = select(_w.project, _w.watermark, _w.horizon).where(
    _w.generation == _NAME, _w.project == any_(bindparam("keys", type_=ARRAY(Integer)))
)
_NOT_BACK: dict[str, Any] = {
    "index_elements": watermarks.primary_key.columns,
    "set_": {
        name: func.greatest(_w[name], insert(watermarks).excluded[name])
        for name in ("watermark", "horizon", "last_number")
    },
}
_generation = select(generations.c.generation, _KEY).where(generations.c.generation == _NAME)
_RAISE_HORIZON = (
    insert(watermarks)
    .from_select(
        ["generation", "project", "horizon"],
        _generation.add_columns(projects.c.head).join(projects, projects.c.project == _KEY),
    )
    .on_conflict_do_update(**_NOT_BACK)
    .returning(_w.horizon)
)
# If the project was dropped during the turn, this puts its row back, so that the turn's documents are erased too.
_ADVANCE = (
    insert(watermarks)
    .from_select(
        ["generation", "project", "watermark", "last_number"],
        _generation.add_columns(bindparam("through", type_=BigInteger), bindparam("number", type_=Integer)),
    )
    .on_conflict_do_update(**_NOT_BACK)
)


async def read(stores: Stores, generation: Generation, keys: Sequence[int]) -> dict[int, Marker]:
    rows = await stores.db.fetch(_READ, {"name": generation.name, "keys": list(keys)})
    return dict.fromkeys(keys, Marker()) | {project: Marker(*state) for project, *state in rows}


async def advance(writer: Writer, generation: Generation, project: int, watermark: int, last_number: int) -> None:
    """Make what has been written searchable, and say so. A watermark never moves back, so a stale indexer is harmless.

    The order matters. The old markers are checked, since new ones would hide a loss. Postgres learns the horizon before
    any shard does, and the watermark after all of them.
    """
    stores, row = writer.stores, {"name": generation.name, "key": project}
    await retry_while_overloaded(lambda: check_markers(stores, generation, [project]))
    if raised := await stores.db.fetch_one(_RAISE_HORIZON, row):
        state = Marker(watermark, raised.horizon)
        markers = [documents.marker(project, shard, state) for shard in range(len(generation.routings))]
        await writer.send(generation, project, markers, refresh=True)
    await stores.db.fetch(_ADVANCE, row | {"through": watermark, "number": last_number})


async def check_markers(stores: Stores, generation: Generation, keys: Sequence[int]) -> None:
    """Raise `IndexMissing` unless every primary shard is what Postgres says it is. A replica may merely be behind."""
    shards = len(generation.routings)
    before = after = await read(stores, generation, keys)
    markers = await _read_markers(stores, generation, keys)
    if any(marker.horizon > before[project].horizon for project in markers for marker in markers[project]):
        after = await read(stores, generation, keys)
    for project in keys:
        found = markers[project] + [Marker()] * (shards - len(markers[project]))
        if not all(marker.vouches_for(before[project].watermark, after[project].horizon) for marker in found):
            raise IndexMissing("The index does not agree with the log.")


async def _read_markers(stores: Stores, generation: Generation, keys: Sequence[int]) -> dict[int, list[Marker]]:
    markers, step = defaultdict(list), _MARKERS_PER_REQUEST // len(generation.routings)
    for start in range(0, max(len(keys), 1), step):
        asked = list(map(str, keys[start : start + step]))
        body = {
            "size": len(asked) * len(generation.routings),
            "query": {"terms": {fields.MARKER_OF: asked}},
            "sort": [fields.SEQUENCE, fields.HORIZON],
        }
        for hit in (await stores.engine.search(generation.name, body, preference="_primary"))["hits"]["hits"]:
            markers[int(hit["_id"].partition(".")[0])].append(Marker(*hit["sort"]))
    return markers
