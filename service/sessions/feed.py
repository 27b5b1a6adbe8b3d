"""The feed: sessions by their activity as of a ceiling, from Postgres alone.

Its set is never listed. The changes since the ceiling hold the values that they replaced, which tell whether the set
has moved, and each message holds its session's activity, which gives a session active since then its earlier place.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    FromClause,
    Integer,
    Select,
    Text,
    any_,
    bindparam,
    exists,
    func,
    literal_column,
    select,
    true,
    tuple_,
    union_all,
)
from sqlalchemy.dialects.postgresql import distinct_on

from service.access import cursors, rules
from service.access.keys import Caller
from service.sessions import filters, items, paging
from service.storage.database import Database
from service.storage.tables import HOLDS_SOURCE_ID, changes, log, messages, projects, sessions
from service.wire.answers import SessionPage, Snapshot
from service.wire.queries import SessionQuery
from service.wire.times import now_millis

Statement = Select[*tuple[Any, ...]]

_PROJECT, _MEMBER = bindparam("project", type_=Integer), bindparam("member", type_=Text)
_LIMIT = bindparam("limit", type_=Integer)
_LAST_SERVED = tuple_(bindparam("age", type_=BigInteger), bindparam("number", type_=Integer))
_ZERO, _ONE = literal_column("0", Integer), literal_column("1", Integer)
_CEILING = (
    select(func.coalesce(bindparam("ceiling", type_=BigInteger), projects.c.head))
    .where(projects.c.project == _PROJECT)
    .scalar_subquery()
)


class _Cursor(NamedTuple):
    started_at: int
    issued_at: int
    ceiling: int | None = None
    age: int = -(2**63)
    """The activity time of the last session served, negated so that it sorts in one direction with `number`."""
    number: int = 0


async def feed_page(
    db: Database,
    caller: Caller,
    statuses: tuple[str, ...],
    given: Mapping[str, Any],
    query: SessionQuery,
    purpose: object,
    view: items.View,
) -> SessionPage:
    """`given` has the filters' values."""
    now = now_millis()
    cursor = _Cursor(now, now) if query.cursor is None else paging.read_cursor(caller, purpose, query.cursor, _Cursor)
    if now - cursor.issued_at > paging.IDLE_MILLISECONDS or (cursor.ceiling or 0) > caller.progress.head:
        raise paging.restart("cursor_expired")

    conditions = filters.read_conditions(given, cursor.started_at)
    statement = _statement(statuses, filters.shape_of(conditions), by_source_id=bool(query.chat_session_id))
    values = {"project": caller.project, "member": caller.member, "source_ids": query.chat_session_id}
    rows = await db.fetch(
        statement, values | cursor._asdict() | filters.parameters(conditions) | {"limit": query.limit + 1}
    )
    if rows[0].moved:
        raise paging.restart("set_changed")
    page = SessionPage(
        items=[items.to_item(row, caller, view) for row in rows[: query.limit] if row[0]],
        snapshot=Snapshot(ceiling=rows[0].ceiling, pending=caller.progress.watermark < caller.progress.head),
    )
    if len(rows) > query.limit:
        last = rows[query.limit - 1]
        following = _Cursor(cursor.started_at, now, last.ceiling, last.age, last.number)
        page.next_cursor = cursors.seal(caller, purpose, following)
    return page


@lru_cache(256)
def _statement(statuses: tuple[str, ...], shape: filters.Shape, *, by_source_id: bool) -> Statement:
    """One statement, so that the ceiling, the check of the set and the page come from one snapshot."""
    source: FromClause = sessions
    if by_source_id:
        # A source id names a few sessions at most. The offset makes the planner look them up, and not walk the feed.
        named = sessions.c.chat_session_id == any_(bindparam("source_ids", type_=ARRAY(Text)))
        source = select(sessions).where(sessions.c.project == _PROJECT, named, HOLDS_SOURCE_ID).offset(_ZERO).subquery()
    age = -source.c.last_activity_at

    def untouched(*ways: ColumnElement[bool]) -> list[Statement]:
        return [
            _following(source, age, shape).where(way, rules.has_status(source, [status]), source.c.sequence <= _CEILING)
            for way in ways
            for status in statuses
        ]

    shared, own, as_reader = rules.ways_to_read(source, _MEMBER)
    direct = _first(untouched(shared, own)).cte("direct").prefix_with("MATERIALIZED")
    # One index holds the sessions of all readers, so it is walked only as far as could still matter to this page.
    reach = select(direct.c.age).offset(_LIMIT - _ONE).scalar_subquery()
    in_reach = age <= func.coalesce(reach, literal_column(str(2**63 - 1), BigInteger))
    page = _first([select(direct), *untouched(as_reader & in_reach), _touched(statuses, shape)]).subquery("page")
    verdict = select(_CEILING.label("ceiling"), _has_moved(statuses, shape).label("moved"))
    fixed = verdict.cte("verdict").prefix_with("MATERIALIZED")
    return select(page, fixed).select_from(fixed.outerjoin(page, true())).order_by(page.c.age, page.c.number)


def _following(session: FromClause, age: ColumnElement[int], shape: filters.Shape) -> Statement:
    return (
        select(*(session.c[column.name] for column in items.COLUMNS), session.c.number, age.label("age"))
        .where(session.c.project == _PROJECT, filters.as_sql(shape, session))
        .where(tuple_(age, session.c.number) > _LAST_SERVED)
        .order_by(age, session.c.number)
        .limit(_LIMIT)
    )


def _first(lists: Sequence[Statement]) -> Statement:
    merged = union_all(*lists).subquery()
    return select(merged).order_by(merged.c.age, merged.c.number).limit(_LIMIT)


def _touched(statuses: tuple[str, ...], shape: filters.Shape) -> Statement:
    """List the sessions written to since the ceiling, at the places that they had then."""
    since = select(func.unnest(log.c.numbers).label("number")).where(
        log.c.project == _PROJECT, log.c.sequence > _CEILING
    )
    touched = since.distinct().subquery("touched")
    session = _session(touched.c.number)
    then = (
        select(messages.c.last_activity_at)
        .where(messages.c.project == _PROJECT, messages.c.number == session.c.number, messages.c.sequence <= _CEILING)
        .order_by(messages.c.position.desc())
        .limit(_ONE)
        .lateral("at_ceiling")
    )
    return (
        _following(session, -func.coalesce(then.c.last_activity_at, session.c.started_at), shape)
        .select_from(touched.join(session, true()).outerjoin(then, true()))
        .where(rules.listed(session, _MEMBER, statuses), session.c.admitted <= _CEILING)
    )


def _has_moved(statuses: tuple[str, ...], shape: filters.Shape) -> ColumnElement[bool]:
    was = (
        select(changes)
        .ext(distinct_on(changes.c.number))
        .where(changes.c.project == _PROJECT, changes.c.sequence > _CEILING)
        .order_by(changes.c.number, changes.c.sequence)
        .subquery("was")
    )
    session = _session(was.c.number)
    is_in = rules.listed(session, _MEMBER, statuses) & filters.as_sql(shape, session)
    was_listed = rules.listed(was, _MEMBER, statuses)
    differs = (was_listed & filters.as_sql(shape, session, was)).self_group() != is_in.self_group()
    return exists(
        select(_ONE)
        .select_from(was.join(session, true()))
        .where(session.c.admitted <= _CEILING, differs | (was_listed & filters.is_erased(shape, session, was)))
    )


def _session(number: ColumnElement[int]) -> FromClause:
    return select(sessions).where(sessions.c.project == _PROJECT, sessions.c.number == number).limit(_ONE).lateral()
