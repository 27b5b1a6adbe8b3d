"""Administration of projects, members and keys. It needs the database itself, so no key authorizes it."""

import re
import secrets
from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert

from service.access.keys import hash_secret, new_secret
from service.errors import Invalid, NotFound
from service.storage import vectors
from service.storage.database import Database, Row
from service.storage.tables import keys, members, projects, schema, watermarks
from service.wire import limits
from service.wire.times import now_millis

TICKET_MILLISECONDS = 60 * 60 * 1000

_PROJECT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


async def find_project(db: Database, project_id: str) -> int:
    row = await db.fetch_one(select(projects.c.project).where(projects.c.id == project_id))
    if row is None:
        raise NotFound(f"There is no project {project_id}. `backscroll status` lists them.")
    return int(row.project)


async def create_key(
    db: Database,
    project_id: str,
    member: str,
    *,
    publisher: bool = False,
    operator: bool = False,
    impersonated_by: str | None = None,
    ticket: bool = False,
) -> str:
    """Create a key, or the ticket that a browser turns into one, with its project and member if need be."""
    if not _PROJECT_ID.fullmatch(project_id):
        raise Invalid("project", "use up to 100 letters, digits, dots, dashes and underscores, as it stands in URLs")
    for field, name in (("member", member), ("impersonated-by", impersonated_by)):
        if name is not None and not (name.strip() and name.isprintable() and len(name) <= limits.NAME_LENGTH):
            raise Invalid(field, f"use 1 to {limits.NAME_LENGTH} printable characters")
    secret, now = new_secret(), now_millis()
    await db.fetch(insert(projects).values(id=project_id, created_at=now, updated_at=now).on_conflict_do_nothing())
    holder = {"project": await find_project(db, project_id), "member": member}
    async with db.transaction() as connection:
        await connection.execute(insert(members).values(holder).on_conflict_do_nothing())
        await connection.execute(delete(keys).where(keys.c.ticket_until < now))
        await connection.execute(
            insert(keys).values(
                **holder,
                id=secrets.token_hex(6),
                hash=hash_secret(secret),
                publisher=publisher,
                operator=operator,
                impersonated_by=impersonated_by,
                created_at=now,
                ticket_until=now + TICKET_MILLISECONDS if ticket else None,
            )
        )
    return secret


async def list_keys(db: Database, project_id: str | None = None) -> Sequence[Row]:
    statement = (
        select(keys, projects.c.id.label("project_id"))
        .join(projects, projects.c.project == keys.c.project)
        .where(keys.c.ticket_until.is_(None))
        .order_by(projects.c.id, keys.c.created_at)
    )
    if project_id is not None:
        statement = statement.where(keys.c.project == await find_project(db, project_id))
    return await db.fetch(statement)


async def revoke_key(db: Database, key_or_id: str) -> None:
    named = (keys.c.id == key_or_id) | (keys.c.hash == hash_secret(key_or_id))
    if not await db.fetch(delete(keys).where(named).returning(keys.c.id)):
        raise NotFound("There is no such key. `backscroll admin keys` lists their ids.")


async def remove_member(db: Database, project_id: str, member: str) -> None:
    """Remove a member and their keys. Their sessions stay, with the access that they had."""
    named = (members.c.project == await find_project(db, project_id)) & (members.c.member == member)
    if not await db.fetch(delete(members).where(named).returning(members.c.member)):
        raise NotFound(f"Project {project_id} has no such member. `backscroll admin keys` lists them.")


async def open_session_tools(db: Database, project_id: str, *, to_all: bool) -> None:
    await _configure(db, project_id, session_tools_for_all=to_all)


async def set_retention(db: Database, project_id: str, days: int | None) -> None:
    await _configure(db, project_id, retention_days=days)


async def _configure(db: Database, project_id: str, **settings: object) -> None:
    named = projects.c.project == await find_project(db, project_id)
    await db.fetch(update(projects).where(named).values(**settings, updated_at=now_millis()))


async def drop_project(db: Database, project_id: str) -> None:
    """Erase a project. Its watermarks stay until the indexer has erased its documents."""
    project = await find_project(db, project_id)
    async with db.transaction() as connection:
        await connection.execute(select(projects.c.project).where(projects.c.project == project).with_for_update())
        await vectors.forget(connection, project)
        for table in reversed(schema.sorted_tables):
            if "project" in table.c and table is not watermarks:
                await connection.execute(delete(table).where(table.c.project == project))
