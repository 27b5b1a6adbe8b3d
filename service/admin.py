"""Administration of projects, members and keys. It needs the database itself, so no key authorizes it."""

import re
import secrets

from asyncpg import Record

from service.database import Connection, Database
from service.errors import Invalid, NotFound
from service.keys import hash_secret, new_secret
from service.structs import limits
from service.structs.times import now_millis

TICKET_MILLISECONDS = 60 * 60 * 1000

_PROJECT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_PROJECT_TABLES = ("blocks", "notes", "contexts", "sessions", "log", "changes", "refusals", "traversals", "projects")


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
    async with db.transaction() as connection:
        await connection.execute(
            "INSERT INTO projects (id, created_at, updated_at) VALUES ($1, $2, $2) ON CONFLICT DO NOTHING",
            project_id,
            now,
        )
        project = await _find_project(connection, project_id)
        await connection.execute("INSERT INTO members VALUES ($1, $2) ON CONFLICT DO NOTHING", project, member)
        await connection.execute("DELETE FROM keys WHERE ticket_until < $1", now)
        await connection.execute(
            "INSERT INTO keys VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            *(secrets.token_hex(6), hash_secret(secret), project, member, publisher, operator, impersonated_by, now),
            now + TICKET_MILLISECONDS if ticket else None,
        )
    return secret


async def list_keys(db: Database, project_id: str | None = None) -> list[Record]:
    async with db.transaction() as connection:
        return await connection.fetch(
            """
            SELECT k.id, p.id AS project_id, member, publisher, operator, impersonated_by, k.created_at
            FROM keys k JOIN projects p USING (project)
            WHERE ticket_until IS NULL AND project = coalesce($1, project) ORDER BY p.id, k.created_at
            """,
            None if project_id is None else await _find_project(connection, project_id),
        )


async def revoke_key(db: Database, key_or_id: str) -> None:
    statement = "DELETE FROM keys WHERE id = $1 OR hash = $2 RETURNING id"
    if not await db.fetch(statement, key_or_id, hash_secret(key_or_id)):
        raise NotFound("There is no such key. `backscroll admin keys` lists their ids.")


async def remove_member(db: Database, project_id: str, member: str) -> None:
    """Remove a member and their keys. Their sessions stay, with the access that they had."""
    async with db.transaction() as connection:
        project = await _find_project(connection, project_id)
        statement = "DELETE FROM members WHERE project = $1 AND member = $2 RETURNING member"
        if not await connection.fetch(statement, project, member):
            raise NotFound(f"Project {project_id} has no such member. `backscroll admin keys` lists them.")


async def open_session_tools(db: Database, project_id: str, *, to_all: bool) -> None:
    async with db.transaction() as connection:
        await connection.execute(
            "UPDATE projects SET session_tools_for_all = $2, updated_at = $3 WHERE project = $1",
            await _find_project(connection, project_id),
            to_all,
            now_millis(),
        )


async def drop_project(db: Database, project_id: str) -> None:
    """Erase a project. The indexer then erases its documents."""
    async with db.transaction() as connection:
        project = await _find_project(connection, project_id)
        await connection.execute("SELECT FROM projects WHERE project = $1 FOR UPDATE", project)
        for table in _PROJECT_TABLES:
            await connection.execute(f"DELETE FROM {table} WHERE project = $1", project)


async def _find_project(connection: Connection, project_id: str) -> int:
    project: int | None = await connection.fetchval("SELECT project FROM projects WHERE id = $1", project_id)
    if project is None:
        raise NotFound(f"There is no project {project_id}. `backscroll status` lists them.")
    return project
