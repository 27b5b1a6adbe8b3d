"""What an operator wants to know: which generation serves, whether it can be searched, and how far behind it is."""

from pydantic import BaseModel
from sqlalchemy import func, select

from indexer import generations, watermarks
from indexer.generations import Generation
from indexer.locks import Lock, is_held
from indexer.verify import list_refused
from service.errors import Unavailable
from service.meaning import status as embedding
from service.otel import empty_calls
from service.storage import progress, tables
from service.storage.engine import explained
from service.storage.stores import Stores
from service.storage.tables import projects, sessions
from service.wire.common import CAMEL_CASE

_sessions = select(func.count()).where(sessions.c.project == projects.c.project, sessions.c.state == "admitted")
_PROJECTS = (
    select(
        *projects.c["project", "id", "head", "retention_days"],
        _sessions.scalar_subquery().label("sessions"),
        func.coalesce(tables.watermarks.c.watermark, 0).label("watermark"),
    )
    .select_from(progress.PROJECTS)
    .order_by(projects.c.id)
)


class ProjectStatus(BaseModel):
    model_config = CAMEL_CASE

    id: str
    sessions: int
    head: int
    watermark: int
    lag: int
    retention_days: int | None
    refused: list[str]
    """The ids of the sessions whose documents the engine would not take."""


class Status(BaseModel):
    model_config = CAMEL_CASE

    generation: str | None
    building: str | None
    indexer_running: bool
    opensearch_health: str
    search_problem: str | None
    """Why a search failed just now, if it did."""
    lag: int
    projects: list[ProjectStatus]
    meaning: embedding.MeaningStatus
    warnings: list[str]


async def read_status(stores: Stores) -> Status:
    generation, building = [await generations.find(stores, serving=serving) for serving in (True, False)]
    refused = await list_refused(stores, generation) if generation else []
    rows = await stores.db.fetch(_PROJECTS, {"index_version": progress.index_version(stores.settings)})
    states = [
        ProjectStatus(
            **row._asdict(),
            lag=row.head - row.watermark,
            refused=[one.session_id for one in refused if one.project == row.project and one.session_id],
        )
        for row in rows
    ]
    return Status(
        generation=generation.name if generation else None,
        building=building.name if building else None,
        indexer_running=await is_held(stores.db, Lock.LEAD),
        opensearch_health=await _health(stores, generation),
        search_problem=await _try_search(stores, generation, [row.project for row in rows]),
        lag=sum(state.lag for state in states),
        projects=states,
        meaning=await embedding.read_status(stores),
        warnings=await empty_calls.warnings(stores.db),
    )


async def _health(stores: Stores, generation: Generation | None) -> str:
    try:
        with explained():
            health = await stores.engine.client.cluster.health(
                index=generation and generation.name, params={"timeout": 1}
            )
    except Unavailable:
        return "unavailable"
    return str(health["status"])


async def _try_search(stores: Stores, generation: Generation | None, keys: list[int]) -> str | None:
    if generation is None or generation.version != progress.index_version(stores.settings):
        return "No index has been built for this release and these languages yet. A running indexer builds it."
    try:
        await watermarks.check_markers(stores, generation, keys)
    except Unavailable as error:
        return str(error)
    return None
