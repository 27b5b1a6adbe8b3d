"""What load balancers and Prometheus ask. These need no key, and say nothing of any project."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mappings.index import VERSION
from service import metrics
from service.errors import Unavailable
from service.rest import calls


async def _alive(request: Request) -> Response:
    request.scope["operation"] = "probe"
    return calls.answer({"status": "ok"})


async def _ready(request: Request) -> Response:
    request.scope["operation"] = "probe"
    stores = calls.stores(request)
    serving = await stores.db.fetch_one("SELECT generation FROM generations WHERE serving AND version = $1", VERSION)
    if serving is None:
        raise Unavailable("The search index is being built. Check that an indexer is running.")
    await stores.engine.search(serving[0], {"size": 0, "track_total_hits": False})
    return calls.answer({"status": "ok"})


async def _metrics(request: Request) -> Response:
    request.scope["operation"] = "probe"
    return Response(await metrics.exposition(calls.stores(request).db), media_type=CONTENT_TYPE_LATEST)


routes = [Route("/healthz", _alive), Route("/readyz", _ready), Route("/metrics", _metrics)]
