"""Meilisearch: a document for each message, distinct by session, with cropped and highlighted matches."""

import asyncio
from pathlib import Path

import httpx2
import orjson

from backscroll.stack.install import install
from backscroll.stack.loopback import HOST, answers
from backscroll.stack.process import Process, server_environment
from benchmarks.corpus import Corpus
from benchmarks.peers.common import PAGE, Addresses, Clients, Hit, documents
from benchmarks.queries import Query

_SETTINGS = {"searchableAttributes": ["content"], "filterableAttributes": ["audience"], "distinctAttribute": "session"}


class Meilisearch(Process):
    def __init__(self, folder: Path, port: int) -> None:
        self._port = port
        program = install("meilisearch", "meilisearch") / "bin/meilisearch"
        options = ["--no-analytics", "--http-addr", f"{HOST}:{port}", "--log-level", "WARN"]
        super().__init__("meilisearch", [program, *options], folder, env=server_environment(), cwd=folder)

    def is_ready(self) -> bool:
        return answers(self._port, "/health")


async def load(addresses: Addresses, corpus: Corpus) -> None:
    """Every batch is queued at once, so that Meilisearch can index many together."""
    headers = {"content-type": "application/json"}
    async with httpx2.AsyncClient(
        base_url=addresses.meilisearch, headers=headers, timeout=None, trust_env=False
    ) as http:

        async def tasks(statuses: str) -> list[object]:
            return list((await http.get("/tasks", params={"statuses": statuses, "limit": 1})).json()["results"])

        await http.patch("/indexes/messages/settings", json=_SETTINGS)
        for batch in corpus.batches():
            body = orjson.dumps([one | {"id": f"{one['session']}-{one['position']}"} for one in documents(batch)])
            (await http.post("/indexes/messages/documents?primaryKey=id", content=body)).raise_for_status()
        while await tasks("enqueued,processing"):  # noqa: ASYNC110  (there is nothing to wait on but this)
            await asyncio.sleep(0.25)
        if failed := await tasks("failed"):
            raise RuntimeError(f"Meilisearch could not load the corpus: {failed}")


async def search(clients: Clients, member: str, query: Query) -> list[Hit]:
    # The last word is a prefix unless a space ends it. Typos are always allowed.
    q = {"phrase": f'"{query.text}"', "prefix": query.text}.get(query.kind, f"{query.text} ")
    body = {
        "q": q,
        "limit": PAGE,
        "filter": f"audience = {member}",
        "matchingStrategy": "last" if query.kind in ("question", "error") else "all",
        "attributesToRetrieve": ["session", "position", "role"],
        "attributesToCrop": ["content:35"],
        "attributesToHighlight": ["content"],
    }
    response = await clients.http.post(f"{clients.addresses.meilisearch}/indexes/messages/search", json=body)
    answer = orjson.loads(response.raise_for_status().content)
    return [Hit(hit["session"], hit["position"], hit["role"], hit["_formatted"]["content"]) for hit in answer["hits"]]
