"""Reads a session: pages of a fixed prefix of its events."""

from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Integer,
    ScalarSelect,
    Table,
    Text,
    and_,
    bindparam,
    cast,
    func,
    null,
    select,
    union_all,
)

from service.access import cursors, rules
from service.access.keys import Caller
from service.errors import Invalid
from service.sessions import contexts, items, notes
from service.sessions.ids import session_number
from service.sessions.items import View
from service.storage import tables
from service.storage.database import Parameters, Row
from service.storage.stores import Stores
from service.storage.tables import messages, redactions, sessions
from service.wire.answers import (
    Capabilities,
    ContextEvent,
    Event,
    EventPage,
    MessageEvent,
    Permissions,
    RedactionEvent,
)
from service.wire.queries import ReadQuery

PAGE_BYTES = 16 * 1024 * 1024
"""A page ends with the message that takes it past this size, so that memory does not grow with `limit`."""
LARGE_PAGE_BYTES = 2 * 1024 * 1024
"""A larger page waits for room."""


class Point(NamedTuple):
    """A place between events: all messages up to `position`, and other events up to `sequence`, lie before it."""

    sequence: int
    position: int


class Placed(NamedTuple):
    """An event, with the point after it."""

    point: Point
    event: Event


_START = Point(0, 0)
_UNLIMITED = 2**63 - 1

_project, _number, _limit = (bindparam(name, type_=Integer) for name in ("project", "number", "limit"))
_member, _through = bindparam("member", type_=Text), bindparam("through", type_=BigInteger)
_m, _n, _c, _r = messages.c, tables.notes.c, tables.contexts.c, redactions.c


def _here(table: Table) -> ColumnElement[bool]:
    mine = [table.c.author == _member] if "author" in table.c else []
    return and_(table.c.project == _project, table.c.number == _number, *mine)


def _last_sequence(table: Table, *conditions: ColumnElement[bool]) -> ScalarSelect[Any]:
    return select(func.max(table.c.sequence)).where(_here(table), *conditions).scalar_subquery()


def _sequence_at(position: ColumnElement[int]) -> ScalarSelect[Any]:
    return select(_m.sequence).where(_here(messages), _m.position == position).scalar_subquery()


# The end is the caller's last event, not the project's head: it must not move when another member writes a note.
_last_annotation = func.greatest(
    _last_sequence(tables.notes), _last_sequence(redactions), _last_sequence(tables.contexts, _c.position > 0)
)
_SESSION = select(
    *(*items.COLUMNS, sessions.c.by_publisher, sessions.c.readers),
    contexts.as_of(_project, _number, _through).label("context"),
    _sequence_at(sessions.c.message_count).label("last_message"),
    _last_annotation.label("last_annotation"),
    _sequence_at(bindparam("position", type_=Integer)).label("position_sequence"),
).where(_here(sessions), sessions.c.id == bindparam("id"), rules.readable(sessions, _member))

_size = func.octet_length(_m.content) + func.coalesce(func.octet_length(cast(_m.evidence, Text)), 0)
_ranged = (
    select(messages, _size.label("size"), func.sum(_size).over(order_by=_m.position).label("size_through"))
    .where(_here(messages), _m.position.between(bindparam("first"), bindparam("last")))
    .subquery()
)
_page = (
    select(_ranged, func.sum(_ranged.c.size).over().label("page_size"))
    .where(_ranged.c.size_through - _ranged.c.size <= bindparam("size", type_=BigInteger))
    .subquery()
)
_MESSAGES = select(_page).where(_page.c.page_size <= bindparam("most", type_=BigInteger)).order_by(_page.c.position)
"""It has no rows if the page takes more than `most` bytes."""


def _annotations(table: Table) -> Any:
    row = table.c
    bodies = [
        row[one.name] if one.table is table else cast(null(), one.type) for one in (_n.note, _c.context, _r.positions)
    ]
    within = row.position > 0, row.sequence > bindparam("after", type_=BigInteger), row.sequence <= _through
    return (
        select(row.sequence, row.position, row.at, *bodies)
        .where(_here(table), *within)
        .order_by(row.sequence)
        .limit(_limit)
    )


_ANNOTATIONS = (
    union_all(*map(_annotations, (tables.notes, tables.contexts, redactions))).order_by("sequence").limit(_limit)
)


class Reading(NamedTuple):
    """A page before it is presented, so that a caller with a size limit can try shorter ones."""

    caller: Caller
    whole: EventPage
    points: list[Point]
    """The point after each event."""
    end: Point

    def cursor_after(self, count: int) -> str:
        return _seal(self.caller, self.whole.session.id, self.points[count - 1])

    def next_after(self, count: int) -> str | None:
        """Return `pageNextAfter` for a page of the first `count` events."""
        return self.cursor_after(count) if count and self.points[count - 1] < self.end else None


async def read_session(stores: Stores, caller: Caller, session_id: str, query: ReadQuery, view: View) -> EventPage:
    return (await read(stores, caller, session_id, query, view, PAGE_BYTES)).whole


async def read(stores: Stores, caller: Caller, session_id: str, query: ReadQuery, view: View, size: int) -> Reading:
    rules.require_own_key(caller)
    here = {"project": caller.project, "number": session_number(session_id), "member": caller.member}
    through = _unseal(caller, session_id, query.through)
    asked = {"id": session_id, "through": through.sequence if through else _UNLIMITED, "position": query.position}
    row = await stores.db.fetch_one(_SESSION, here | asked)
    if row is None:
        raise rules.no_such_session()
    after, end = _bounds(query, _unseal(caller, session_id, query.after), through, row)

    annotations = []
    if (row.last_annotation or 0) > after.sequence:
        span = {"after": after.sequence, "through": end.sequence, "limit": query.limit}
        annotations = [_annotation(session_id, caller, one) for one in await stores.db.fetch(_ANNOTATIONS, here | span)]
    first, last = after.position + 1, min(after.position + query.limit, end.position)
    loaded = await _load_messages(stores, here | {"first": first, "last": last, "size": size}) if first <= last else []
    in_reach = (one for one in annotations if one.point.position <= after.position + len(loaded))
    in_order = merge((_message(session_id, one) for one in loaded), in_reach, key=lambda one: one.point)
    events = list(islice(in_order, query.limit))

    end_cursor = _seal(caller, session_id, end)
    page = EventPage(
        session=items.to_item(row, caller, view, **({"readers": row.readers} if row.owner == caller.member else {})),
        events=[one.event for one in events],
        context=contexts.decode(row.context),
        capabilities=Capabilities(record_note=caller.session_tools),
        permissions=Permissions(change=rules.may_change(caller, row), share=rules.may_share(caller, row)),
        snapshot_through=end_cursor,
        resume_after=end_cursor,
    )
    reading = Reading(caller, page, [one.point for one in events], end)
    if next_after := reading.next_after(len(events)):
        page.page_next_after = next_after
    return reading


def _seal(caller: Caller, session_id: str, point: Point) -> str:
    return cursors.seal(caller, ("events", session_id), point)


def _unseal(caller: Caller, session_id: str, cursor: str | None) -> Point | None:
    return None if cursor is None else cursors.unseal(caller, ("events", session_id), cursor, Point)


def _bounds(query: ReadQuery, after: Point | None, through: Point | None, row: Row) -> tuple[Point, Point]:
    """Check the cursors, which is done only once the session is known to be readable."""
    for field, cursor, point in (("after", query.after, after), ("through", query.through, through)):
        if cursor is not None and point is None:
            raise Invalid(
                field,
                "this is not one of this session's event cursors; it may be a search's or another session's. "
                "Use one that a read of this session returned, or leave it out",
            )
        if point is not None and point.position > row.message_count:
            raise Invalid(field, "it lies beyond what is retained, as after a restore. Read the session from its start")
    end = through or max(Point(max(row.last_message, row.last_annotation or 0), row.message_count), after or _START)
    if query.position is not None:
        if after is not None:
            raise Invalid("position", "it cannot be given together with `after`. Leave one out")
        if query.position > end.position:
            raise Invalid("position", f"the last message of this prefix is at position {end.position}")
        after = Point(row.position_sequence, query.position - 1)
    if after is not None and after > end:
        raise Invalid("after", "it lies beyond `through`. To read what arrived since, leave `through` out")
    return after or _START, end


async def _load_messages(stores: Stores, page: Parameters) -> list[Row]:
    if not (rows := await stores.db.fetch(_MESSAGES, {**page, "most": LARGE_PAGE_BYTES})):
        async with stores.room.take(page["project"], page["size"]):
            rows = await stores.db.fetch(_MESSAGES, {**page, "most": _UNLIMITED})
    if not rows:  # It was deleted a moment ago.
        raise rules.no_such_session()
    return list(rows)


def _message(session_id: str, row: Row) -> Placed:
    _, _, position, sequence, at, _, role, name, content, is_tool_call, is_error, used, made, evidence, *_ = row
    usage = {name: count for name, count in (("inputTokens", used), ("outputTokens", made)) if count is not None}
    fields = {
        "id": f"{session_id}-m{position}",
        "sequence": sequence,
        "at": at,
        "kind": "message",
        "position": position,
    }
    fields |= {"role": role, "name": name, "content": content, "evidence": evidence or [], "usage": usage or None}
    fields |= {flag: True for flag, is_set in (("isToolCall", is_tool_call), ("isError", is_error)) if is_set}
    return Placed(Point(sequence, position), MessageEvent.model_validate(fields))


def _annotation(session_id: str, caller: Caller, row: Row) -> Placed:
    sequence, position, at, note, context, positions = row
    event: Event
    if note is not None:
        event = notes.to_event(session_id, sequence, at, note, caller.member)
    elif context is not None:
        decoded = contexts.decode(context)
        event = ContextEvent(id=f"{session_id}-c{sequence}", sequence=sequence, at=at, kind="context", context=decoded)
    else:
        event_id = f"{session_id}-r{sequence}"
        event = RedactionEvent(id=event_id, sequence=sequence, at=at, kind="redaction", positions=positions)
    return Placed(Point(sequence, position), event)
