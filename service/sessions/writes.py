"""A write to a project's log: the lock that orders it, the sessions that it loads, and the sequence that it takes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import ARRAY, Integer, Select, Text, any_, bindparam, exists, func, insert, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from service.access import rules
from service.access.keys import Caller
from service.errors import NotFound
from service.sessions import contexts
from service.sessions.ids import session_number
from service.storage import tables
from service.storage.database import Database, copy_rows
from service.storage.tables import HOLDS_SOURCE_ID, changes, log, members, projects, redactions, sessions
from service.wire.common import SourceType, Status
from service.wire.queries import FILTERS
from service.wire.times import now_millis

CHANNEL = "backscroll_log"
"""Notified at each commit, which wakes the indexer."""


@dataclass(slots=True, kw_only=True)
class Session:
    """A row of `sessions`, and at the end what is loaded with it."""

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
    tags: list[str]
    metadata: dict[str, str]
    tools: list[str] = field(default_factory=list)
    started_at: int
    start_stated: bool
    last_activity_at: int
    sequence: int
    filters_sequence: int = 0
    admitted: int | None = None
    opening_position: int | None = None
    opening_preview: str = ""
    message_count: int = 0
    part_count: int = 0
    user_messages: int = 0
    tool_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None

    context: str | None = None
    redacted: bool = False
    readable: bool = False
    """By the member who writes."""

    @property
    def erased(self) -> bool:
        return self.state in ("deleted", "recreated")


class SourceId(NamedTuple):
    owner: str
    chat_session_id: str


_COLUMNS = sessions.c.keys()
_as_row = attrgetter(*_COLUMNS)
_filtered = attrgetter("state", "shared", "readers", "status", *{one.column for one in FILTERS.values()})

_s, _project = sessions.c, bindparam("in_project", type_=Integer)
_LOAD = select(
    sessions,
    contexts.as_of(_s.project, _s.number).label("context"),
    exists().where(redactions.c.project == _s.project, redactions.c.number == _s.number).label("redacted"),
    rules.readable(sessions, bindparam("writer", type_=Text)).label("readable"),
).where(_s.project == _project)
_BY_NUMBER = _LOAD.where(_s.number == any_(bindparam("numbers", type_=ARRAY(Integer))))
_wanted = (
    func.unnest(bindparam("owners", type_=ARRAY(Text)), bindparam("source_ids", type_=ARRAY(Text)))
    .table_valued("owner", "source_id")
    .render_derived()
)
_found = (
    _LOAD.where(_s.chat_session_id == _wanted.c.source_id, _s.owner == _wanted.c.owner, HOLDS_SOURCE_ID)
    .limit(1)
    .lateral()
)
_BY_SOURCE_ID = select(_found).select_from(_wanted.join(_found, true()))
_UPDATE = update(sessions).where(_s.project == _project, _s.number == bindparam("of_number"))

_LOCK = (
    select(projects.c.head, projects.c.last_number, projects.c.retention_days)
    .where(projects.c.project == _project)
    .with_for_update(key_share=True)
)
_taken = bindparam("taken", type_=log.c.sequence.type)
_ADVANCE = select(func.pg_notify(CHANNEL, "")).add_cte(
    update(projects).where(projects.c.project == _project).values(head=_taken, last_number=bindparam("last")).cte(),
    insert(log).values(project=_project, sequence=_taken, numbers=bindparam("touched"), size=bindparam("added")).cte(),
    update(members)
    .where(members.c.project == _project, members.c.member == bindparam("writer"))
    .values(last_write=_taken)
    .cte(),
)


@dataclass
class Write:
    """A transaction that holds its project's lock. It stages sessions with `add` and `change`, until `save`."""

    connection: AsyncConnection
    project: int
    member: str | None
    head: int
    last_number: int
    retention_days: int | None
    _added: list[Session] = field(default_factory=list)
    _changed: list[Session] = field(default_factory=list)
    _changes: list[dict[str, Any]] = field(default_factory=list)
    _contexts: list[tuple[object, ...]] = field(default_factory=list)
    _touched: list[Session] = field(default_factory=list)
    _sequence_is_used: bool = False

    @property
    def sequence(self) -> int:
        """The number that this write takes if it changes anything."""
        return self.head + 1

    def end_sequence(self) -> int:
        """Take the sequence if anything was staged under it, so that what follows has its own. Return the head."""
        self.head += self._sequence_is_used
        self._sequence_is_used = False
        return self.head

    def take_number(self) -> int:
        self.last_number += 1
        return self.last_number

    async def by_number(self, numbers: Sequence[int]) -> list[Session]:
        return await self._load(_BY_NUMBER, numbers=list(numbers))

    async def by_id(self, session_id: str) -> Session:
        """Load a session that is not deleted, or raise. What the caller may do with it has yet to be checked."""
        for session in await self.by_number([session_number(session_id)]):
            if session.id == session_id and not session.erased:
                return session
        raise rules.no_such_session()

    async def by_source_id(self, wanted: Sequence[SourceId]) -> dict[SourceId, Session]:
        owners, source_ids = map(list, zip(*wanted, strict=True))
        found = await self._load(_BY_SOURCE_ID, owners=owners, source_ids=source_ids)
        return {SourceId(session.owner, session.chat_session_id): session for session in found}

    async def _load(self, statement: Select[Any], **parameters: object) -> list[Session]:
        rows = await self.connection.execute(
            statement, {"in_project": self.project, "writer": self.member} | parameters
        )
        return [Session(**row) for row in rows.mappings()]

    def add(self, session: Session) -> None:
        self._added.append(session)
        self._touch(session)

    def _touch(self, session: Session) -> None:
        session.sequence, self._sequence_is_used = self.sequence, True
        self._touched.append(session)

    def change(self, before: Session, after: Session, *, redacted: bool = False) -> None:
        """Stage a session's new state. If that can move it into or out of a set, paging gets the old one to check."""
        self._changed.append(after)
        if before.erased:
            return
        self._touch(after)
        refiltered, retitled = redacted or _filtered(after) != _filtered(before), after.title != before.title
        if refiltered:
            after.filters_sequence = self.sequence
        if after.admitted and (refiltered or retitled):
            key = {"project": self.project, "sequence": self.sequence, "number": before.number}
            old = {name: getattr(before, name) for name in tables.REMEMBERED}
            self._changes.append(key | old | {"retitled": retitled, "redacted": redacted})

    def set_context(self, session: Session, context: str) -> None:
        # Until a root is admitted, nothing has happened in it: its context is the one it starts with.
        position = session.message_count if session.admitted else 0
        self._sequence_is_used = True
        self._contexts.append((self.project, session.number, self.sequence, position, now_millis(), context))

    async def save(self, size: int = 0) -> None:
        """Store what is staged, if anything is. `size` is that of the messages added."""
        staged = self._changed, self._added, self._changes, self._contexts, self._touched
        if not any(staged):
            return
        if self._changed:
            rows = [dict(zip(_COLUMNS, _as_row(session), strict=True)) for session in self._changed]
            keyed = [row | {"in_project": row["project"], "of_number": row["number"]} for row in rows]
            await self.connection.execute(_UPDATE, keyed)
        if self._added:
            await copy_rows(self.connection, sessions, map(_as_row, self._added))
        if self._changes:
            await self.connection.execute(insert(changes), self._changes)
        if self._contexts:
            await copy_rows(self.connection, tables.contexts, self._contexts)
        self.end_sequence()
        await self._log([one.number for one in self._touched if one.admitted], size)
        for one in staged:
            one.clear()

    async def advance(self) -> None:
        """Take the sequence for a write that the index has nothing to learn from."""
        self.head = self.sequence
        await self._log((), 0)

    async def _log(self, touched: Sequence[int], size: int) -> None:
        """Name the sessions that the index must look at again. One entry stands for all sequences since the last."""
        entry = {"in_project": self.project, "taken": self.head, "touched": list(touched), "added": size}
        # A member's searches wait for the member's last write, if the index has anything to learn from it.
        writer = self.member if touched else None
        await self.connection.execute(_ADVANCE, entry | {"last": self.last_number, "writer": writer})


@asynccontextmanager
async def locked(db: Database, project: int, member: str | None = None) -> AsyncIterator[Write]:
    async with db.transaction() as connection:
        # A database sequence hands out numbers before commit, so 8 could become visible while 7 is still in flight,
        # and a reader that had seen 8 would never come back for 7. The project's row is locked here and stays locked
        # until commit, so the next writer learns its number only once ours is visible: whoever sees a sequence sees
        # every one below it. The same lock makes each write's checks and changes atomic.
        row = (await connection.execute(_LOCK, {"in_project": project})).first()
        if row is None:
            raise NotFound("The project has been dropped.")
        yield Write(connection, project, member, *row)


@asynccontextmanager
async def writing(db: Database, caller: Caller) -> AsyncIterator[Write]:
    """Open a write to the caller's project."""
    rules.require_own_key(caller)
    async with locked(db, caller.project, caller.member) as write:
        yield write
