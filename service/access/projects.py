"""What a key may know of its project."""

from sqlalchemy import bindparam, select

from service.access import rules
from service.access.keys import Caller
from service.storage.database import Database
from service.storage.tables import members, projects
from service.wire.answers import Identity, Members, Project, Projects

_PROJECT = select(projects).where(projects.c.project == bindparam("project"))
_MEMBERS = select(members.c.member).where(members.c.project == bindparam("project")).order_by(members.c.member)


async def list_projects(db: Database, caller: Caller) -> Projects:
    rows = await db.fetch(_PROJECT, {"project": caller.project})
    return Projects(
        items=[Project(id=one.id, name=one.id, created_at=one.created_at, updated_at=one.updated_at) for one in rows]
    )


async def list_members(db: Database, caller: Caller) -> Members:
    rules.require_own_key(caller)
    return Members(items=[row.member for row in await db.fetch(_MEMBERS, {"project": caller.project})])


def identify(caller: Caller) -> Identity:
    return Identity.model_validate(caller, from_attributes=True)
