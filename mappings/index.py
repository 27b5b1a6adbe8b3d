"""The index's settings and mapping, and the version that tells when an index must be built again."""

from typing import Any

from mappings import fields

VERSION = 3
"""Raise it with any change to what a document holds or how text is analyzed. The indexer then rebuilds by itself."""

ALTERNATIVES = "alternatives"
"""The search analyzer that reads `a|b c` as `a` or `b`, and then `c`."""

_ANALYSIS = {
    "analyzer": {
        "counted": {"tokenizer": "whitespace", "filter": ["delimited_term_freq"]},
        ALTERNATIVES: {"tokenizer": "spaces", "filter": ["bars"]},
    },
    "tokenizer": {"spaces": {"type": "pattern", "pattern": " "}},
    "filter": {"bars": {"type": "pattern_capture", "patterns": ["([^|]+)"], "preserve_original": False}},
}
_WORDS = {"type": "text", "analyzer": "whitespace"}
_BAG = {
    "type": "text",
    "analyzer": "counted",
    "search_analyzer": "whitespace",
    "index_options": "freqs",
    "similarity": "weighted",
}
_KEYWORD = {"type": "keyword", "doc_values": False}
_COLUMN = {"type": "long", "index": False}


def _text_properties(shelf: fields.Shelf) -> dict[str, Any]:
    return {
        **{shelf.words(source): _WORDS for source in fields.SOURCES},
        **{shelf.stems(source): _BAG for source in (fields.TITLE, fields.OPENING)},
        **{shelf.stems(role): _WORDS | {"index_options": "docs", "norms": False} for role in fields.ROLES},
        shelf.stems(): _BAG,
        shelf.forms(): _BAG,
    }


_PROPERTIES = {
    fields.NUMBER: {"type": "integer", "doc_values": False},
    fields.STARTED_AT: {"type": "long"},
    **dict.fromkeys((fields.SLOT, fields.SEQUENCE, fields.HORIZON, fields.LAST_ACTIVITY_AT), _COLUMN),
    **dict.fromkeys((*fields.KINDS, fields.AUDIENCE, fields.SOURCE_TYPE, fields.OWNER), _KEYWORD),
    **dict.fromkeys((fields.CHAT_SESSION_ID, fields.MODEL_ID, fields.PARENT_IDS), _KEYWORD),
}


def definition(*, shards: int, replicas: int) -> dict[str, Any]:
    """Return the body that creates an index."""
    properties = dict(_PROPERTIES)
    for number in range(fields.SHELVES):
        properties |= _text_properties(fields.Shelf(number))
    return {
        "settings": {
            "number_of_shards": shards,
            "number_of_replicas": replicas,
            # The indexer refreshes before it advances a watermark, and nothing needs a refresh in between.
            "refresh_interval": -1,
            # Tombstones keep stale writers out, and a repair must be able to put back what it has just deleted.
            "gc_deletes": "0s",
            # The script that captures a set must see all of a session's documents in one pass.
            "search.concurrent_segment_search.mode": "none",
            # Each term of a query is looked up in each segment, and that is much of a small search's time.
            "merge.policy": {"segments_per_tier": 3, "floor_segment": "64mb"},
            # By default a refresh waits up to 10 s for small segments to merge.
            "merge_on_flush.enabled": False,
            "analysis": _ANALYSIS,
            "similarity": {"weighted": {"type": "BM25", "k1": 1.5 * fields.DIALOGUE_WEIGHT, "b": 0.75}},
        },
        "mappings": {
            "dynamic": "strict",
            "_source": {"enabled": False},
            "_routing": {"required": True},
            "properties": properties,
        },
    }
