"""A session's row, as writes load and store it."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import astuple

from service import access
from service.ids import session_number
from service.log.sequence import Write
from service.structs.common import SourceType, Status


class Session(msgspec.Struct, kw_only=True):
    project: int
    number: int
    id: str
    chat_session_id: str
    owner: str
    by_publisher: bool
    state: Literal["root", "partial", "admitted", "deleted", "recreated"]
    shared: bool
    readers: list[str]
    status: Status
    source_type: SourceType
    origin: str | None
    synthetic: bool
    lock_reason: str | None
    title: str | None
    model_id: str | None
    parent_ref: str | None
    parent_ids: list[str] | None
    started_at: int
    start_stated: bool
    last_activity_at: int
    sequence: int
    audience_sequence: int = 0
    """Of the last change of status or access. A trigger sets it."""
    admitted: int | None = None
    opening_position: int | None = None
    opening_preview: str = ""
    message_count: int = 0
    user_messages: int = 0
    tool_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    last_part: int = 0
    last_part_size: int = 0


_NAMES = Session.__struct_fields__
COLUMNS = ", ".join(f"s.{name}" for name in _NAMES)
HOLDS_SOURCE_ID = "nullif(state, 'recreated') IS NOT NULL"
"""The condition of the index by source id, which serves only statements that spell it so."""

_SELECT = f"SELECT {COLUMNS}, {access.readable('s', '$2')} FROM sessions s WHERE s.project = $1"
_UPDATE = f"""
UPDATE sessions SET {", ".join(f"{name} = ${place}" for place, name in enumerate(_NAMES[2:], 3))}
WHERE project = $1 AND number = $2
"""


async def access_by_id(write: Write, session_id: str) -> Session:
    """Load a session that the caller may change, or raise."""
    row = await write.connection.fetchrow(
        f"{_SELECT} AND s.number = $3 AND s.id = $4 AND s.state NOT IN ('deleted', 'recreated')",
        *(write.caller.project, write.caller.member, session_number(session_id), session_id),
    )
    if row is None:
        raise access.no_such_session()
    return _changeable(write, row[:])


async def access_by_source_id(write: Write, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Session]:
    """Load the sessions that exist under these owners and source ids, or raise if the caller may not change one."""
    rows = await write.connection.fetch(
        f"""
        SELECT found.* FROM unnest($3::text[], $4::text[]) wanted (owner, id), LATERAL (
            {_SELECT} AND s.chat_session_id = wanted.id AND s.owner = wanted.owner AND {HOLDS_SOURCE_ID} LIMIT 1
        ) found
        """,
        *(write.caller.project, write.caller.member, *zip(*keys, strict=True)),
    )
    sessions = (_changeable(write, row[:]) for row in rows)
    return {(session.owner, session.chat_session_id): session for session in sessions}


def _changeable(write: Write, row: Sequence[object]) -> Session:
    session = Session(**dict(zip(_NAMES, row, strict=False)))  # type: ignore[arg-type]
    access.require_change(write.caller, session, can_read=bool(row[-1]))
    return session


async def insert(write: Write, sessions: Sequence[Session]) -> None:
    if sessions:
        await write.connection.copy_records_to_table("sessions", records=map(astuple, sessions), columns=_NAMES)


async def update(write: Write, sessions: Sequence[Session]) -> None:
    if sessions:
        await write.connection.executemany(_UPDATE, map(astuple, sessions))
