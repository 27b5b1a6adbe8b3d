"""Reads a session: immutable pages of a fixed prefix of its events."""

from functools import partial
from heapq import merge
from itertools import islice
from typing import NamedTuple

from asyncpg import Record

from service import access, cursors, items
from service.errors import Invalid
from service.ids import session_number
from service.items import View
from service.keys import Caller
from service.log import blocks, contexts, notes
from service.stores import Stores
from service.structs.answers import Capabilities, ContextEvent, Event, EventPage, Permissions
from service.structs.requests import ReadQuery

PAGE_BYTES = 16 * 1024 * 1024
"""A page ends with the block that takes it past this size, so that memory does not grow with `limit`."""
LARGE_PAGE_BYTES = 2 * 1024 * 1024
"""A worker loads one larger page at a time."""


class Point(NamedTuple):
    """A place between events: all notes and contexts up to `sequence`, and messages up to `position`, lie before it."""

    sequence: int
    position: int


class _Owned(NamedTuple):
    owner: str
    by_publisher: bool


_START = Point(0, 0)
_UNLIMITED = 2**63 - 1
_HERE = "project = $1 AND number = $2"

# The end is the caller's last event, not the project's head: it must not move when another member writes a note.
_SESSION = f"""
SELECT {items.COLUMNS}, s.by_publisher, s.readers, {contexts.as_of("$1", "$2", "$5")} AS context,
    greatest(
        (SELECT sequence FROM blocks WHERE {_HERE} ORDER BY position DESC LIMIT 1),
        (SELECT max(sequence) FROM contexts WHERE {_HERE}),
        (SELECT max(sequence) FROM notes WHERE {_HERE} AND author = $4)
    ) AS last_sequence,
    (SELECT sequence FROM blocks WHERE {_HERE} AND position <= $6 ORDER BY position DESC LIMIT 1) AS position_sequence,
    EXISTS (SELECT FROM notes WHERE {_HERE} AND author = $4)
        OR EXISTS (SELECT FROM contexts WHERE {_HERE} AND position > 0) AS annotated
FROM sessions s WHERE s.project = $1 AND s.number = $2 AND s.id = $3 AND {access.readable("s", "$4")}
"""
# No rows if the page takes more than $6 bytes.
_BLOCKS = f"""
SELECT {blocks.COLUMNS} FROM (
    SELECT *, sum(size) OVER () AS page_size FROM (
        SELECT *, sum(size) OVER (ORDER BY position GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS size_before
        FROM blocks b WHERE {blocks.covering("$1", "$2", "$3", "$4")}
    ) b WHERE coalesce(size_before, 0) <= $5
) b WHERE page_size <= $6 ORDER BY position, part
"""
_ANNOTATIONS = f"""
(
    SELECT sequence, position, at, note, NULL AS context FROM notes
    WHERE {_HERE} AND author = $3 AND sequence > $4 AND sequence <= $5 ORDER BY sequence LIMIT $6
) UNION ALL (
    SELECT sequence, position, at, NULL, context FROM contexts
    WHERE {_HERE} AND position > 0 AND sequence > $4 AND sequence <= $5 ORDER BY sequence LIMIT $6
) ORDER BY sequence LIMIT $6
"""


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


async def read_session(
    stores: Stores, caller: Caller, session_id: str, query: ReadQuery, view: View | None = None
) -> EventPage:
    return (await read(stores, caller, session_id, query, view or View(), PAGE_BYTES)).whole


async def read(stores: Stores, caller: Caller, session_id: str, query: ReadQuery, view: View, size: int) -> Reading:
    access.require_own_key(caller)
    number = session_number(session_id)
    through = _unseal(caller, session_id, query.through)
    row = await stores.db.fetch_one(
        _SESSION,
        *(caller.project, number, session_id, caller.member),
        *(through.sequence if through else _UNLIMITED, query.position),
    )
    if row is None:
        raise access.no_such_session()
    after, end = _bounds(query, _unseal(caller, session_id, query.after), through, row)

    events = await _load_messages(stores, caller, session_id, after, end, query.limit, size)
    if row["annotated"]:
        last_loaded = after.position + len(events)
        annotations = await _load_annotations(stores, caller, session_id, after, end, query.limit)
        in_reach = (pair for pair in annotations if pair[0].position <= last_loaded)
        events = list(islice(merge(events, in_reach, key=lambda pair: pair[0]), query.limit))

    item = items.to_item(row[:], caller, view)
    item.readers = row["readers"] if item.owned_by_viewer else None
    owned = _Owned(item.owner, row["by_publisher"])
    end_cursor = _seal(caller, session_id, end)
    page = EventPage(
        session=item,
        events=[event for _, event in events],
        context=contexts.decode(row["context"]),
        capabilities=Capabilities(record_note=caller.session_tools),
        permissions=Permissions(access.may_change(caller, owned), access.may_share(caller, owned)),
        snapshot_through=end_cursor,
        resume_after=end_cursor,
    )
    reading = Reading(caller, page, [point for point, _ in events], end)
    page.page_next_after = reading.next_after(len(events))
    return reading


def _seal(caller: Caller, session_id: str, point: Point) -> str:
    return cursors.seal(caller, ("events", session_id), point)


def _unseal(caller: Caller, session_id: str, cursor: str | None) -> Point | None:
    return None if cursor is None else cursors.unseal(caller, ("events", session_id), cursor, Point)


def _bounds(query: ReadQuery, after: Point | None, through: Point | None, row: Record) -> tuple[Point, Point]:
    """Check the cursors, which is done only once the session is known to be readable."""
    for field, cursor, point in (("after", query.after, after), ("through", query.through, through)):
        if cursor is not None and point is None:
            raise Invalid(
                field,
                "this is not one of this session's event cursors; it may be a search's or another session's. "
                "Use one that a read of this session returned, or leave it out",
            )
        if point is not None and point.position > row["message_count"]:
            raise Invalid(field, "it lies beyond what is retained, as after a restore. Read the session from its start")
    end = through or max(Point(row["last_sequence"], row["message_count"]), after or _START)
    if query.position is not None:
        if after is not None:
            raise Invalid("position", "it cannot be given together with `after`. Leave one out")
        if query.position > end.position:
            raise Invalid("position", f"the last message of this prefix is at position {end.position}")
        after = Point(row["position_sequence"], query.position - 1)
    if after is not None and after > end:
        raise Invalid("after", "it lies beyond `through`. To read what arrived since, leave `through` out")
    return after or _START, end


async def _load_messages(
    stores: Stores, caller: Caller, session_id: str, after: Point, end: Point, limit: int, size: int
) -> list[tuple[Point, Event]]:
    first, last = after.position + 1, min(after.position + limit, end.position)
    if first > last:
        return []
    load = partial(stores.db.fetch, _BLOCKS, caller.project, session_number(session_id), first, last, size)
    if not (rows := await load(LARGE_PAGE_BYTES)):
        async with stores.large_pages.take(1):
            rows = await load(_UNLIMITED)
    if not rows:  # It was deleted a moment ago.
        raise access.no_such_session()
    messages = blocks.unpack(session_id, map(blocks.Block._make, rows), first, last)
    return [(Point(message.sequence, message.position), message) for message in messages]


async def _load_annotations(
    stores: Stores, caller: Caller, session_id: str, after: Point, end: Point, limit: int
) -> list[tuple[Point, Event]]:
    rows = await stores.db.fetch(
        _ANNOTATIONS, caller.project, session_number(session_id), caller.member, after.sequence, end.sequence, limit
    )
    return [
        (
            Point(sequence, position),
            notes.to_event(session_id, sequence, at, note, caller.member)
            if context is None
            else ContextEvent(f"{session_id}-c{sequence}", sequence, at, contexts.decode(context)),
        )
        for sequence, position, at, note, context in rows
    ]
