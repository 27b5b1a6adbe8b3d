"""The project that a key belongs to."""

from service.errors import NotFound
from service.keys import Caller
from service.stores import Stores
from service.structs.answers import Identity, Project, Projects


async def list_projects(stores: Stores, caller: Caller) -> Projects:
    rows = await stores.db.fetch(
        "SELECT id, id, created_at, updated_at FROM projects WHERE project = $1", caller.project
    )
    return Projects([Project(*row) for row in rows])


def identify(caller: Caller) -> Identity:
    return Identity(caller.project_id, caller.member, caller.publisher, caller.session_tools, caller.impersonated_by)


def require_project(caller: Caller, project_id: str) -> None:
    if project_id != caller.project_id:
        raise NotFound("There is no such project for this key. GET /api/v1/projects names the key's project.")
