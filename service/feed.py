"""The feed: sessions by their activity as of a ceiling, from Postgres alone.

Its set is never listed. The changes since the ceiling hold the values that they replaced, which tell whether the set
has moved, and each block holds its session's activity, which gives a session active since then its earlier place.
"""

from typing import NamedTuple

from service import access, cursors, items, paging
from service.database import Arguments
from service.filters import Filter, as_sql
from service.items import View
from service.keys import Caller
from service.log.rows import HOLDS_SOURCE_ID
from service.stores import Stores
from service.structs.answers import SessionPage, Snapshot
from service.structs.requests import SessionQuery
from service.structs.times import now_millis


class _Cursor(NamedTuple):
    ceiling: int | None = None
    age: int = -(2**63)
    """The activity time of the last session served, negated so that it sorts in one direction with `number`."""
    number: int = 0
    issued_at: int = 0


async def feed_page(
    stores: Stores, caller: Caller, query: SessionQuery, filters: list[Filter], view: View
) -> SessionPage:
    purpose = ("feed", caller.member, query.status, filters)
    cursor = _Cursor() if query.cursor is None else paging.read_cursor(caller, purpose, query.cursor, _Cursor)
    now = now_millis()
    if cursor.ceiling is not None and (
        now - cursor.issued_at > paging.IDLE_MILLISECONDS or cursor.ceiling > caller.progress.head
    ):
        raise paging.restart("cursor_expired")

    add = Arguments()
    rows = await stores.db.fetch(_statement(caller, query, filters, cursor, add), *add)
    if rows[0]["moved"]:
        raise paging.restart("set_changed")
    ceiling = rows[0]["ceiling"]
    page = SessionPage(
        [items.to_item(row[:], caller, view) for row in rows[: query.limit] if row["number"]],
        Snapshot(ceiling, pending=caller.progress.watermark < caller.progress.head),
    )
    if len(rows) > query.limit:
        last = rows[query.limit - 1]
        page.next_cursor = cursors.seal(caller, purpose, _Cursor(ceiling, last["age"], last["number"], now))
    return page


def _statement(caller: Caller, query: SessionQuery, filters: list[Filter], cursor: _Cursor, add: Arguments) -> str:
    """One statement, so that the ceiling, the check of the set and the page come from one snapshot."""
    project, member, status = add(caller.project), add(caller.member), add(query.status)
    limit, place = f"{add(query.limit + 1)}::int", f"({add(cursor.age)}::bigint, {add(cursor.number)}::int)"
    filtered = f"s.project = {project} AND {as_sql(filters, add)}"
    ceiling = "(SELECT ceiling FROM fixed)"
    sessions = "sessions"
    if query.chat_session_id is not None:
        # A source id names a few sessions at most. The offset makes the planner look them up, and not walk the feed.
        named = f"project = {project} AND chat_session_id = {add(query.chat_session_id)} AND {HOLDS_SOURCE_ID}"
        sessions = f"(SELECT * FROM sessions WHERE {named} OFFSET 0)"

    def untouched(way: str, condition: str = "true") -> str:
        return f"""(
            SELECT {items.COLUMNS}, s.number, -s.last_activity_at AS age FROM {sessions} s
            WHERE {filtered} AND {way} AND s.status = {status} AND s.sequence <= {ceiling}
                AND (-s.last_activity_at, s.number) > {place} AND {condition}
            ORDER BY age, number LIMIT {limit}
        )"""

    shared, own, as_reader = access.ways_to_read("s", member)
    # One index holds the sessions of all readers, so it is walked only as far as could still matter to this page.
    in_reach = f"-s.last_activity_at <= coalesce((SELECT age FROM direct OFFSET {limit} - 1), {2**63 - 1})"
    return f"""
        WITH fixed AS (SELECT coalesce({add(cursor.ceiling)}, head) AS ceiling FROM projects WHERE project = {project}),
        direct AS MATERIALIZED ({untouched(shared)} UNION ALL {untouched(own)} ORDER BY age, number LIMIT {limit}),
        verdict AS MATERIALIZED (
            SELECT EXISTS (
                SELECT FROM (
                    SELECT DISTINCT ON (number) * FROM changes WHERE project = {project} AND sequence > {ceiling}
                    ORDER BY number, sequence
                ) was, LATERAL (SELECT * FROM sessions WHERE project = {project} AND number = was.number LIMIT 1) s
                WHERE {filtered} AND s.admitted <= {ceiling}
                    AND {access.listed("was", member, status)} <> {access.listed("s", member, status)}
            ) AS moved
        )
        SELECT page.*, ceiling, moved FROM fixed CROSS JOIN verdict LEFT JOIN (
            SELECT * FROM direct UNION ALL {untouched(as_reader, in_reach)} UNION ALL
            SELECT {items.COLUMNS}, s.number, at_ceiling.age
            FROM (
                SELECT DISTINCT unnest(numbers) AS n FROM log WHERE project = {project} AND sequence > {ceiling}
            ) touched,
            LATERAL (SELECT * FROM sessions WHERE project = {project} AND number = touched.n LIMIT 1) s,
            LATERAL (
                SELECT -last_activity_at AS age FROM blocks
                WHERE project = {project} AND number = s.number AND sequence <= {ceiling} ORDER BY position DESC LIMIT 1
            ) at_ceiling
            WHERE {filtered} AND {access.listed("s", member, status)} AND s.admitted <= {ceiling}
                AND (at_ceiling.age, s.number) > {place}
            ORDER BY age, number LIMIT {limit}
        ) page ON true
        ORDER BY age, number
    """
