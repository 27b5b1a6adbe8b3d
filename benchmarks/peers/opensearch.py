"""Plain OpenSearch: a document for each message, collapsed by session and highlighted."""

import asyncio

import msgspec

from benchmarks.bulk import fill_index
from benchmarks.corpus import Corpus, Session
from benchmarks.peers import rows
from benchmarks.peers.common import PAGE, Addresses, Clients, Hit, documents
from benchmarks.queries import Query

_FILTERS = ["cjk_width", "lowercase", "asciifolding", "cjk_bigram", "stop", "porter_stem"]
_DEFINITION = {
    "settings": {
        "number_of_shards": 1,
        "number_of_replicas": 0,
        "refresh_interval": -1,
        "analysis": {"analyzer": {"default": {"tokenizer": "standard", "filter": _FILTERS}}},
    },
    "mappings": {
        "dynamic": False,
        "properties": {
            "session": {"type": "integer", "index": False},
            "audience": {"type": "keyword", "doc_values": False},
            # With offsets in the index, the highlighter need not analyze a message again.
            "content": {"type": "text", "index_options": "offsets"},
        },
    },
}
_SEARCH = "_search?request_cache=false&filter_path=hits.hits._source,hits.hits.highlight"


async def load(addresses: Addresses, corpus: Corpus) -> None:
    """The COPY runs beside the bulk requests, as an import's writes run beside its indexing."""
    indexing = fill_index(addresses.opensearch_index, _DEFINITION, map(_bulk_body, corpus.batches()))
    await asyncio.gather(rows.copy(addresses.database, corpus), indexing)


def _bulk_body(sessions: list[Session]) -> bytes:
    return b"".join(b'{"index":{}}\n%s\n' % msgspec.json.encode(document) for document in documents(sessions))


def _clause(query: Query) -> dict[str, object]:
    match query.kind:
        case "phrase" | "chinese":
            return {"match_phrase": {"content": query.text}}
        case "prefix":
            return {"prefix": {"content": query.text}}
        case "typo":
            return {"match": {"content": {"query": query.text, "fuzziness": "AUTO", "prefix_length": 1}}}
        case "question" | "error":
            return {"match": {"content": query.text}}
        case _:
            return {"match": {"content": {"query": query.text, "operator": "and"}}}


async def search(clients: Clients, member: str, query: Query) -> list[Hit]:
    body = {
        "size": PAGE,
        "track_total_hits": False,
        "_source": ["session", "position", "role"],
        "query": {"bool": {"must": _clause(query), "filter": {"term": {"audience": member}}}},
        "collapse": {"field": "session"},
        "highlight": {"fields": {"content": {"fragment_size": 200, "number_of_fragments": 1}}},
    }
    answer = await clients.post(f"{clients.addresses.opensearch_index}/{_SEARCH}", body)
    return [
        Hit(**hit["_source"], preview=hit["highlight"]["content"][0] if "highlight" in hit else None)
        for hit in answer.get("hits", {}).get("hits", ())
    ]
