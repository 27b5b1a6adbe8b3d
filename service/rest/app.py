"""The application: REST, MCP, the probes and the web page."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.routing import Route, Router
from starlette.types import ASGIApp

from service import logs
from service.errors import Unavailable
from service.overload import Room, give_large_blocks_back
from service.rest import calls, openapi, probes
from service.rest.endpoints import api
from service.rest.envelope import Envelope
from service.rest.head_starts import HeadStarts
from service.search import traversals
from service.settings import Settings
from service.stores import Stores, open_stores
from service.structs import limits
from service.tools.server import McpEndpoint
from service.web import routes as web

SWEEP_SECONDS = 20


def create_app() -> ASGIApp:
    """Make one worker's application, with its settings from the environment."""
    logs.configure()
    give_large_blocks_back()
    settings = Settings()  # type: ignore[call-arg]
    mcp = McpEndpoint()

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[dict[str, Any]]:
        async with open_stores(settings) as stores, mcp.running():
            sweeping = asyncio.create_task(_sweep(stores))
            gc.freeze()  # Collections need not walk the loaded modules again and again.
            yield {"stores": stores, "room": Room(limits.REQUEST_BYTES), "head_starts": HeadStarts()}
            sweeping.cancel()

    described = openapi.document(api)
    routes = [*api.routes(), Route("/mcp", mcp), Route("/openapi.json", lambda request: calls.answer(described))]
    return Envelope(Router([*routes, *probes.routes, *web.routes], redirect_slashes=False, lifespan=lifespan))


async def _sweep(stores: Stores) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        with suppress(Unavailable):
            await traversals.sweep(stores.db)
