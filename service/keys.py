"""Bearer keys: who is calling."""

import hashlib
import secrets
from typing import NamedTuple

from service import progress
from service.database import Database
from service.errors import Unauthorized
from service.structs.times import now_millis


class Caller(NamedTuple):
    """The member that a key names, with what the same round trip read about their project."""

    project: int
    project_id: str
    member: str
    publisher: bool
    session_tools: bool
    impersonated_by: str | None
    last_write: int
    cursor_secret: bytes
    progress: progress.Progress


_AUTHENTICATE = f"""
SELECT p.project, p.id, k.member, k.publisher, (k.operator OR p.session_tools_for_all) AND k.impersonated_by IS NULL,
       k.impersonated_by, m.last_write, (SELECT secret FROM installation), {progress.COLUMNS}
FROM keys k JOIN members m USING (project, member) JOIN projects p USING (project) {progress.JOINS}
WHERE k.hash = $1 AND k.ticket_until IS NULL
"""


def new_secret() -> str:
    return "bsk_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> bytes:
    """A secret is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(secret.encode()).digest()


async def authenticate(db: Database, key: str) -> Caller:
    row = await db.fetch_one(_AUTHENTICATE, hash_secret(key))
    if row is None:
        raise Unauthorized("The key is unknown or revoked. Create one with `backscroll admin key`.")
    values = tuple(row)
    return Caller._make((*values[:-5], progress.Progress._make(values[-5:])))


async def redeem_ticket(db: Database, ticket: str) -> str:
    """Turn the ticket of a sign-in link into a key, once."""
    key = new_secret()
    statement = "UPDATE keys SET hash = $1, ticket_until = NULL WHERE hash = $2 AND ticket_until > $3 RETURNING id"
    if not await db.fetch(statement, hash_secret(key), hash_secret(ticket), now_millis()):
        raise Unauthorized("This sign-in link is used up or has expired. Make another with `backscroll admin sign-in`.")
    return key
