"""The index's settings and mapping, the engine's scripts, and the marker by which an index says how far it has come."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from mappings import fields

VERSION = 4
"""Raise it with any change to what a document holds or how text is analyzed. The indexer then rebuilds by itself."""

# BM25's k1, and the length in tokens that it takes as average. Queries halve the score of tool output and system
# prompts, so with their k1 it takes about three mentions there to equal one in dialogue.
_BM25 = {
    fields.DIALOGUE: (1.5, 1000),
    fields.BACKGROUND: (2.25, 1000),
    fields.TITLE: (1.5, 12),
    fields.OPENING: (1.5, 60),
}
_LENGTH_WEIGHT = 0.75

_KEYWORD = {"type": "keyword", "doc_values": False}
_COLUMN = {"type": "long", "index": False}
# By default the engine would read the time 2000 as a year.
_FILTER_TYPES = {"keyword": {"type": "keyword"}, "date": {"type": "date", "format": "epoch_millis"}}


class Marker(NamedTuple):
    """Postgres holds a watermark, but cannot know whether the index was emptied or restored since, or whether it was
    itself restored. So each advance writes a marker to each shard, and a search reads them along with its matches."""

    watermark: int = 0
    horizon: int = 0
    """The head of the log when the marker was written: no document was built from a later state."""

    def vouches_for(self, watermark: int, horizon: int) -> bool:
        """Say whether the index agrees with a watermark read from Postgres before the marker, and a horizon after."""
        return watermark <= self.watermark and self.horizon <= horizon


@cache
def scripted_metric(name: str) -> dict[str, Any]:
    """Return the aggregation in `scripts/`, where a comment such as `// map_script` starts each of its phases."""
    source = (files("mappings") / "scripts" / f"{name}.painless").read_text()
    _, *phases = re.split(r"(?m)^// (\w+_script)$", source)
    return {"scripted_metric": dict(zip(phases[::2], phases[1::2], strict=True))}


def _similarity(k1: float, average_length: int) -> dict[str, Any]:
    """BM25 without the index's own statistics, which count documents that the caller may not read.

    A query brings each term's rarity as its boost, and so a score depends on nothing but the query and the document.
    """
    constant, per_token = k1 * (1 - _LENGTH_WEIGHT), k1 * _LENGTH_WEIGHT / average_length
    source = f"return query.boost * doc.freq / (doc.freq + {constant} + {per_token:.9f} * doc.length);"
    return {"type": "scripted", "script": {"source": source}}


def definition(filters: Mapping[str, str], *, shards: int, replicas: int) -> dict[str, Any]:
    """Return the body that creates an index. `filters` has the type of each field that a search may filter by."""
    return {
        "settings": {
            "number_of_shards": shards,
            "number_of_replicas": replicas,
            # Under segment replication a replica may lag behind a refresh, and would look as if it had lost documents.
            "replication.type": "DOCUMENT",
            # The indexer refreshes before it advances a watermark, and nothing needs a refresh in between.
            "refresh_interval": -1,
            # Tombstones keep stale writers out, and a repair must be able to put back what it has just deleted.
            "gc_deletes": "0s",
            # One search takes one thread on each shard, which leaves the others to other callers.
            "search.concurrent_segment_search.mode": "none",
            # By default a refresh waits up to 10 s for small segments to merge.
            "merge_on_flush.enabled": False,
            "similarity": {group.words: _similarity(*parameters) for group, parameters in _BM25.items()},
        },
        "mappings": {
            "dynamic": "strict",
            "_source": {"enabled": False},
            "_routing": {"required": True},
            "properties": {
                **{
                    field: {"type": "text", "analyzer": "whitespace", "similarity": group.words}
                    for group in _BM25
                    for field in group
                },
                **{field: _FILTER_TYPES[kind] for field, kind in filters.items()},
                **dict.fromkeys((*fields.KINDS, fields.AUDIENCE), _KEYWORD),
                **dict.fromkeys((fields.PART, fields.SEQUENCE, fields.HORIZON, fields.LAST_ACTIVITY_AT), _COLUMN),
                fields.CUT_MESSAGE: {"type": "long"},
                fields.TOOLS: {"type": "keyword"},
                fields.NUMBER: {"type": "integer", "doc_values": False},
                # A bitmap query that can use an index misses matches beside other clauses (OpenSearch issue 21781).
                fields.NUMBER_COLUMN: {"type": "integer", "index": False},
            },
        },
    }
