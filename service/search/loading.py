"""What a search loads from Postgres: a page's rows with their text, and the changes since a sequence."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pyroaring import BitMap
from sqlalchemy import ARRAY, BigInteger, Boolean, Integer, Select, Text, bindparam, func, literal_column, select, true

from mappings import fields
from mappings.tokens import Excerpt
from service.access import rules
from service.access.keys import Caller
from service.search.request import IS_SEARCHED, Search
from service.sessions import filters, items
from service.sessions.ids import session_number
from service.storage.database import Database, Row
from service.storage.parts import excerpt
from service.storage.tables import changes, parts, sessions

PROJECT, MEMBER = bindparam("project", type_=Integer), bindparam("member", type_=Text)
CEILING = bindparam("ceiling", type_=BigInteger)
ONE = literal_column("1", Integer)
"""A lateral subquery with this limit is planned as a look-up for each row."""

WANTED = (
    func.unnest(*(bindparam(name, type_=ARRAY(Integer)) for name in ("numbers", "positions", "pieces")))
    .table_valued("number", "position", "piece")
    .render_derived("wanted")
)
"""The parts that `wanted_parts` names."""
WANTED_PART = (
    select(parts)
    .where(parts.c.project == PROJECT, parts.c.number == WANTED.c.number)
    .where(parts.c.position == WANTED.c.position, parts.c.piece == WANTED.c.piece)
    .limit(ONE)
    .lateral("part")
)


class Loaded(NamedTuple):
    row: Row
    """Starts with `items.COLUMNS`."""
    excerpt: Excerpt | None


class Changes(NamedTuple):
    """The sessions whose title, status, access, tags or metadata have changed, or that were redacted or deleted."""

    changed: BitMap
    are_out: BitMap
    """Those that may not be listed to the caller now, or do not pass the filters."""
    were_out: BitMap
    """Those of which that may have been so before one of the changes."""
    late: BitMap
    """Those admitted after the ceiling."""
    rewritten: BitMap
    """Those that are in, were admitted by the ceiling, and may have other words than they had."""


NO_CHANGES = Changes(*(BitMap() for _ in Changes._fields))


_READABLE = select(sessions.c.id).where(
    sessions.c.project == PROJECT, sessions.c.number == bindparam("number"), rules.readable(sessions, MEMBER).is_(True)
)


async def require_readable(db: Database, caller: Caller, session_id: str) -> int:
    """Return the session's number."""
    number = session_number(session_id)
    found = await db.fetch_one(_READABLE, {"project": caller.project, "member": caller.member, "number": number})
    if found is None or found.id != session_id:
        raise rules.no_such_session()
    return number


def wanted_parts(keys: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Return the values for `WANTED`, given session numbers with the keys of their parts."""
    split = [fields.position_and_piece(part or fields.FIRST_PART) for _, part in keys]
    positions, pieces = ([pair[side] for pair in split] for side in (0, 1))
    return {"numbers": [number for number, _ in keys], "positions": positions, "pieces": pieces}


async def load_page(db: Database, search: Search, keys: Sequence[tuple[int, int]]) -> dict[int, Loaded]:
    """Return, by number, those of these sessions that may be listed to the caller now, each with one part's text."""
    if not keys:
        return {}
    has_text = search.reads_transcripts
    statement = _page_statement(search.statuses, has_text, search.messages.is_narrowed)
    rows = await db.fetch(statement, _parameters(search) | wanted_parts(keys) | search.messages.parameters())
    return {row[-1]: Loaded(row, Excerpt(*row[-4:-1]) if has_text and row[-2] else None) for row in rows}


@cache
def _page_statement(statuses: tuple[str, ...], has_text: bool, is_narrowed: bool) -> Select[*tuple[Any, ...]]:
    session = (
        select(*items.COLUMNS)
        .where(sessions.c.project == PROJECT, sessions.c.number == WANTED.c.number)
        .where(rules.listed(sessions, MEMBER, statuses).is_(True))  # So that it is no reason to use a feed's index.
        .limit(ONE)
        .lateral("session")
    )
    source = WANTED.join(session, true())
    if not has_text:
        return select(session, WANTED.c.number).select_from(source)
    text = excerpt(WANTED_PART, searched=IS_SEARCHED if is_narrowed else true())
    source = source.outerjoin(WANTED_PART, true()).join(text, true())
    # Sorted rows leave Postgres together. Sent as they are made, each few of them would wake this process.
    return select(session, text, WANTED.c.number).select_from(source).order_by(WANTED.c.number)


async def load_changes(db: Database, search: Search, ceiling: int, *, since: int) -> Changes:
    statement = _changes_statement(search.statuses, filters.shape_of(search.conditions))
    titles_count = search.reads_titles or bool(search.parsed and search.parsed.excluded)
    values = {"ceiling": ceiling, "since": since, "titles_count": titles_count}
    (row,) = await db.fetch(statement, _parameters(search) | filters.parameters(search.conditions) | values)
    return Changes(*(BitMap(numbers or ()) for numbers in row))


@lru_cache(256)
def _changes_statement(statuses: tuple[str, ...], shape: filters.Shape) -> Select[*tuple[Any, ...]]:
    session = (
        select(sessions)
        .where(sessions.c.project == PROJECT, sessions.c.number == changes.c.number)
        .limit(ONE)
        .lateral("session")
    )
    is_in = rules.listed(session, MEMBER, statuses) & filters.as_sql(shape, session)
    was_in = rules.listed(changes, MEMBER, statuses) & filters.as_sql(shape, session, was=changes)
    is_late = func.coalesce(session.c.admitted > CEILING, true())
    is_rewritten = changes.c.redacted | (changes.c.retitled & bindparam("titles_count", type_=Boolean))
    numbers = func.array_agg(changes.c.number, type_=ARRAY(Integer))
    return (
        select(numbers, *map(numbers.filter, (~is_in, ~was_in, is_late, is_rewritten & is_in & ~is_late)))
        .select_from(changes.join(session, true()))
        .where(changes.c.project == PROJECT, changes.c.sequence > bindparam("since"))
    )


def _parameters(search: Search) -> dict[str, Any]:
    return {"project": search.caller.project, "member": search.caller.member}
