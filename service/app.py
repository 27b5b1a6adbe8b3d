"""The application: REST and its page, MCP, OpenTelemetry, the probes and the web page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from service import logs
from service.api import probes, routes
from service.api.envelope import Envelope, unrouted
from service.capacity import Slots
from service.errors import Unavailable
from service.mcp.server import McpEndpoint
from service.meaning.encoder import encoder_for
from service.memory import collect_seldom
from service.otel import ingest
from service.otel import routes as otel
from service.search import traversals
from service.settings import Settings
from service.storage.stores import Stores, open_stores
from service.web import routes as web

SWEEP_SECONDS = 20


def create_app() -> FastAPI:
    """Make one worker's application. It reads its settings from the environment as it starts."""
    mcp = McpEndpoint()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        logs.configure()
        async with open_stores(Settings()) as stores, mcp.running():
            encoder_for(stores.settings).start()
            chores = [asyncio.create_task(chore(stores)) for chore in (_sweep, ingest.keep_releasing)]
            collect_seldom()
            yield {"stores": stores, "transfers": Slots("large transfers", total=256, each=32)}
            for chore in chores:
                chore.cancel()

    app = FastAPIOffline(
        title="Backscroll",
        version=version("backscroll"),
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},  # It would send the document's address to another host.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: unrouted},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would record queries and bodies.
    )
    app.add_middleware(Envelope)
    for router in (routes.project, routes.account, routes.anonymous, otel.router, probes.router, web.router):
        app.include_router(router)
    app.add_route("/mcp", mcp)  # type: ignore[arg-type]
    return app


async def _sweep(stores: Stores) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        with suppress(Unavailable):
            await traversals.sweep(stores.db)
