"""The small service in front of each peer: check the key, search, load the page's rows and answer."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from fastapi import FastAPI, HTTPException, Request
from sqlalchemy import any_, bindparam, exc, select
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.peers import meilisearch, opensearch, postgres
from benchmarks.peers.common import Addresses, Clients, Hit
from benchmarks.peers.rows import keys, sessions
from benchmarks.queries import Query
from service.access.keys import hash_secret
from service.memory import collect_seldom
from service.storage.database import Row
from service.storage.stores import open_stores
from service.wire.answers import Answer, Item

PEERS = {"opensearch": opensearch, "postgres": postgres, "meilisearch": meilisearch}
ADDRESSES_VARIABLE = "BENCHMARK_PEERS"
TIMED_OUT = 504

_MEMBER = select(keys.c.member).where(keys.c.hash == bindparam("hash"))
_ROWS = select(sessions).where(
    sessions.c.number == any_(bindparam("numbers")), bindparam("member") == any_(sessions.c.audience)
)
_FOR_SEARCHING = "plan_cache_mode=force_custom_plan work_mem=64MB random_page_cost=1.1 statement_timeout=15s jit=off"


class Page(Answer):
    items: list[Item]


@asynccontextmanager
async def _connected(app: FastAPI) -> AsyncIterator[None]:
    addresses = Addresses.model_validate_json(os.environ[ADDRESSES_VARIABLE])
    options = {"options": " ".join(f"-c {setting}" for setting in _FOR_SEARCHING.split())}
    searching = create_async_engine(
        addresses.database, connect_args=options, isolation_level="AUTOCOMMIT", pool_size=10, pool_reset_on_return=None
    )
    async with open_stores(addresses.settings) as stores, httpx2.AsyncClient(trust_env=False, timeout=60) as http:
        app.state.clients = Clients(addresses, stores, searching, http)
        collect_seldom()
        yield


app = FastAPI(lifespan=_connected, telemetry={"tracing": False, "metrics": False, "logs": False})


@app.get("/healthz")
async def health() -> None:
    pass


async def _member(request: Request) -> str:
    key = request.headers.get("authorization", "").removeprefix("Bearer ")
    if (row := await app.state.clients.stores.db.fetch_one(_MEMBER, {"hash": hash_secret(key)})) is None:
        raise HTTPException(401)
    return str(row.member)


@app.get("/opensearch/session-counts")
async def count(request: Request, kind: str, q: str) -> dict[str, int]:
    return await opensearch.count_by_model(app.state.clients, await _member(request), Query(kind, q))


@app.get("/{peer}/sessions", response_model_exclude_unset=True)
async def search(request: Request, peer: str, kind: str, q: str) -> Page:
    clients: Clients = app.state.clients
    member = await _member(request)
    try:
        hits = await PEERS[peer].search(clients, member, Query(kind, q))
    except exc.OperationalError:
        raise HTTPException(TIMED_OUT) from None
    wanted = {"numbers": [hit.session for hit in hits], "member": member}
    rows = {row[0]: row for row in await clients.stores.db.fetch(_ROWS, wanted)} if hits else {}
    base_url = f"http://{request.headers['host']}"
    return Page(items=[_item(hit, rows[hit.session], member, base_url) for hit in hits])


def _item(hit: Hit, row: Row, member: str, base_url: str) -> Item:
    """The fields of Backscroll's items. The highlights are marks within the preview."""
    _, id, source_id, owner, status, title, model, opening, started_at, active_at, messages, user_messages, _ = row
    path = f"/sessions/{id}?project=benchmark"
    return Item.model_validate({
        "id": id, "chatSessionId": source_id, "projectId": "benchmark", "owner": owner, "sourceType": "direct",
        "origin": None, "status": status, "synthetic": False, "lockReason": None, "title": title,
        "firstMessagePreview": opening, "visibility": "private", "ownedByViewer": owner == member,
        "startedAt": started_at, "lastActivityAt": active_at, "modelId": model, "messageCount": messages,
        "parentRef": None, "link": {"path": path, "url": base_url + path}, "cumulativeUserMessageCount": user_messages,
        "matchPreview": hit.preview, "match": {"position": hit.position, "role": hit.role, "highlights": []},
    })  # fmt: skip
