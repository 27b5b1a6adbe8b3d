"""Plain OpenSearch: a document for each message, collapsed by session and highlighted."""

import asyncio

import orjson

from benchmarks.corpus import Corpus, Session
from benchmarks.peers import rows
from benchmarks.peers.common import PAGE, Addresses, Clients, Hit, documents
from benchmarks.queries import Query
from service.storage import engine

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
            "model": {"type": "keyword", "index": False},
            # With offsets in the index, the highlighter need not analyze a message again.
            "content": {"type": "text", "index_options": "offsets"},
        },
    },
}
_IN_FLIGHT = 2


async def load(addresses: Addresses, corpus: Corpus) -> None:
    """The COPY runs beside the bulk requests, as an import's writes run beside its indexing."""
    bodies, index = map(_bulk_body, corpus.batches()), addresses.index

    async def send() -> None:
        for body in bodies:
            answer = await client.bulk(body=body, index=index, filter_path="errors", request_timeout=600)
            assert not answer["errors"]

    async with engine.connect(addresses.settings) as connected:
        client = connected.client
        await client.indices.delete(index=index, ignore_unavailable=True)
        await client.indices.create(index=index, body=_DEFINITION)
        await asyncio.gather(rows.copy(addresses, corpus), *(send() for _ in range(_IN_FLIGHT)))
        await connected.refresh(index)


def _bulk_body(sessions: list[Session]) -> bytes:
    return b"".join(b'{"index":{}}\n%s\n' % orjson.dumps(document) for document in documents(sessions))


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
        "query": _readable(member, query),
        "collapse": {"field": "session"},
        "highlight": {"fields": {"content": {"fragment_size": 200, "number_of_fragments": 1}}},
    }
    answer = await _ask(clients, body, "hits.hits._source,hits.hits.highlight")
    return [
        Hit(**hit["_source"], preview=hit["highlight"]["content"][0] if "highlight" in hit else None)
        for hit in answer.get("hits", {}).get("hits", ())
    ]


async def count_by_model(clients: Clients, member: str, query: Query) -> dict[str, int]:
    by_model = {"terms": {"field": "model"}, "aggs": {"sessions": {"cardinality": {"field": "session"}}}}
    body = {"size": 0, "track_total_hits": False, "query": _readable(member, query), "aggs": {"by": by_model}}
    buckets = (await _ask(clients, body, "aggregations"))["aggregations"]["by"]["buckets"]
    return {bucket["key"]: bucket["sessions"]["value"] for bucket in buckets}


def _readable(member: str, query: Query) -> engine.Json:
    return {"bool": {"must": _clause(query), "filter": {"term": {"audience": member}}}}


async def _ask(clients: Clients, body: engine.Json, wanted: str) -> engine.Json:
    search = clients.stores.engine.client.search
    return await search(index=clients.addresses.index, body=body, request_cache=False, filter_path=wanted)
