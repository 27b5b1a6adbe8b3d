"""Bearer keys: who is calling."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, update

from service.errors import Unauthorized
from service.storage import progress
from service.storage.database import Database
from service.storage.stores import Stores
from service.storage.tables import installation, keys, members, projects
from service.wire.times import now_millis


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


_AUTHENTICATE = (
    select(
        projects.c.project,
        projects.c.id,
        keys.c.member,
        keys.c.publisher,
        (keys.c.operator | projects.c.session_tools_for_all) & keys.c.impersonated_by.is_(None),
        keys.c.impersonated_by,
        members.c.last_write,
        select(installation.c.secret).scalar_subquery(),
        *progress.COLUMNS,
    )
    .select_from(keys.join(members).join(progress.PROJECTS, projects.c.project == keys.c.project))
    .where(keys.c.hash == bindparam("hash"), keys.c.ticket_until.is_(None))
)


def new_secret() -> str:
    return "bsk_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> bytes:
    """A secret is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(secret.encode()).digest()


async def authenticate(stores: Stores, key: str) -> Caller:
    parameters = {"hash": hash_secret(key), "index_version": progress.index_version(stores.settings)}
    row = await stores.db.fetch_one(_AUTHENTICATE, parameters)
    if row is None:
        raise Unauthorized("The key is unknown or revoked. Create one with `backscroll admin key`.")
    split = -len(progress.COLUMNS)
    return Caller._make((*row[:split], progress.Progress._make(row[split:])))


async def redeem_ticket(db: Database, ticket: str) -> str:
    """Turn the ticket of a sign-in link into a key, once."""
    key = new_secret()
    unused = update(keys).where(keys.c.hash == hash_secret(ticket), keys.c.ticket_until > now_millis())
    if not await db.fetch(unused.values(hash=hash_secret(key), ticket_until=None, signed_in=True).returning(keys.c.id)):
        raise Unauthorized("This sign-in link is used up or has expired. Make another with `backscroll admin sign-in`.")
    return key


async def sign_out(db: Database, key: str) -> bool:
    """Revoke a key if a sign-in link made it. Any other key may be in use elsewhere too."""
    signed_in = delete(keys).where(keys.c.hash == hash_secret(key), keys.c.signed_in)
    return bool(await db.fetch(signed_in.returning(keys.c.id)))
