"""What an operator wants to know: which generation serves, and how far behind it is."""

import msgspec

from indexer import generations
from indexer.drift import list_refused
from indexer.locks import Lock
from service import progress
from service.errors import Unavailable
from service.stores import Stores

_PROJECTS = f"""
SELECT p.id, (SELECT count(*) FROM sessions WHERE project = p.project AND state = 'admitted'), {progress.COLUMNS}
FROM projects p {progress.JOINS} ORDER BY p.id
"""
_LEADER = """
SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
WHERE locktype = 'advisory' AND objid = $1 AND granted AND datname = current_database()
"""


class ProjectStatus(msgspec.Struct, rename="camel"):
    id: str
    sessions: int
    head: int
    watermark: int
    lag: int
    refused: list[str]
    """The ids of the sessions whose documents the engine would not take."""


class Status(msgspec.Struct, rename="camel"):
    generation: str | None
    building: str | None
    indexer_running: bool
    opensearch_health: str
    lag: int
    projects: list[ProjectStatus]


async def read_status(stores: Stores) -> Status:
    generation = await generations.find(stores, serving=True)
    refused = await list_refused(stores, generation) if generation else []
    projects = [
        ProjectStatus(
            *(project_id, sessions, head, watermark, head - watermark),
            [one.session_id for one in refused if one.project_id == project_id and one.session_id],
        )
        for project_id, sessions, head, _, watermark, *_ in await stores.db.fetch(_PROJECTS)
    ]
    try:
        health = (await stores.engine.request("GET", f"_cluster/health/{generation or ''}?timeout=1s"))["status"]
    except Unavailable:
        health = "unavailable"
    return Status(
        generation=generation,
        building=await generations.find(stores, serving=False),
        indexer_running=bool(await stores.db.fetch(_LEADER, Lock.LEAD)),
        opensearch_health=health,
        lag=sum(project.lag for project in projects),
        projects=projects,
    )
