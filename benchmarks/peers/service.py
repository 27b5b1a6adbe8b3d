"""The small service in front of each peer: check the key, search, load the page's rows and answer."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import asyncpg
import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from service.keys import hash_secret
from service.structs.answers import Item, Link, Match

from benchmarks.peers import meilisearch, opensearch, postgres
from benchmarks.peers.common import Addresses, Clients, Hit
from benchmarks.queries import Query

PEERS = {"opensearch": opensearch, "postgres": postgres, "meilisearch": meilisearch}
ADDRESSES_VARIABLE = "BENCHMARK_PEERS"
TIMED_OUT = 504

_ROWS = """
SELECT number, id, chat_session_id, owner, status, title, opening, started_at, last_activity_at, message_count,
    user_messages
FROM sessions WHERE number = ANY($1) AND $2 = ANY(audience)
"""
_FOR_ROWS = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
_FOR_SEARCHING = {
    "plan_cache_mode": "force_custom_plan",
    "work_mem": "64MB",
    "random_page_cost": "1.1",
    "statement_timeout": "15s",
}


async def _no_reset(connection: object) -> None:
    """Saves a round trip after each query, as Backscroll does."""


@asynccontextmanager
async def _connected(app: FastAPI) -> AsyncIterator[None]:
    addresses = msgspec.json.decode(os.environ[ADDRESSES_VARIABLE], type=Addresses)

    def pool(settings: dict[str, str]) -> asyncpg.Pool:
        settings = settings | {"jit": "off"}
        return asyncpg.create_pool(addresses.database, min_size=0, reset=_no_reset, server_settings=settings)

    http = aiohttp.ClientSession(
        headers={"content-type": "application/json"},
        skip_auto_headers=("accept-encoding", "user-agent"),
        cookie_jar=aiohttp.DummyCookieJar(),
        raise_for_status=True,
    )
    async with pool(_FOR_ROWS) as rows, pool(_FOR_SEARCHING) as searching, http:
        app.state.clients = Clients(addresses, rows, searching, http)
        yield


app = FastAPI(lifespan=_connected)


@app.get("/healthz")
async def health() -> None:
    pass


@app.get("/{peer}/sessions")
async def sessions(request: Request, peer: str, kind: str, q: str) -> Response:
    clients: Clients = app.state.clients
    key = request.headers.get("authorization", "").removeprefix("Bearer ")
    member = await clients.rows.fetchval("SELECT member FROM keys WHERE hash = $1", hash_secret(key))
    if member is None:
        raise HTTPException(401)
    try:
        hits = await PEERS[peer].search(clients, member, Query(kind, q))
    except asyncpg.QueryCanceledError:
        raise HTTPException(TIMED_OUT) from None
    found = await clients.rows.fetch(_ROWS, [hit.session for hit in hits], member) if hits else []
    rows, base_url = {row[0]: row for row in found}, f"http://{request.headers['host']}"
    items = [_item(hit, rows[hit.session], member, base_url) for hit in hits]
    return Response(msgspec.json.encode({"items": items}), media_type="application/json")


def _item(hit: Hit, row: asyncpg.Record, member: str, base_url: str) -> Item:
    """The fields of Backscroll's items. The highlights are marks within the preview."""
    _, session_id, source_id, owner, status, title, opening, started_at, active_at, messages, user_messages = row
    path = f"/sessions/{session_id}?project=benchmark"
    return Item(
        session_id, source_id, "benchmark", owner, "direct", None, status, False, None, title, opening, "private",
        owner == member, started_at, active_at, None, messages, None, Link(path, base_url + path), user_messages,
        match_preview=hit.preview, match=Match(hit.position, hit.role, []),
    )  # fmt: skip
