"""What load balancers and Prometheus ask. These need no key, and say nothing of any project."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import select

from service.api import gauges
from service.api.dependencies import stores_of
from service.errors import Unavailable
from service.storage import progress
from service.storage.tables import generations

router = APIRouter(include_in_schema=False)

_SERVING = select(generations.c.generation).where(progress.SERVING)
_ANY_DOCUMENT = {"size": 1, "_source": False, "terminate_after": 1, "track_total_hits": False}


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """Ask every shard for a document. Health and caches can look fine while searches fail, as in a closed index."""
    stores = stores_of(request)
    serving = await stores.db.fetch_one(_SERVING, {"index_version": progress.index_version(stores.settings)})
    if serving is None:
        raise Unavailable("The search index is being built. Check that an indexer is running.")
    await stores.engine.search(serving.generation, _ANY_DOCUMENT)
    return {"status": "ok"}


@router.get("/metrics")
async def exposition(request: Request) -> Response:
    return Response(await gauges.exposition(stores_of(request)), media_type=CONTENT_TYPE_LATEST)
