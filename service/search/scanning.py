"""Looks for terms in the retained text itself, where the index cannot tell: it lags, or has moved past a ceiling."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pyroaring import BitMap
from sqlalchemy import ARRAY, Integer, any_, bindparam, select, true

from mappings.fields import part_key
from service.search import budget, matcher
from service.search.language import Group
from service.search.loading import CEILING, PROJECT, WANTED, WANTED_PART, wanted_parts
from service.search.plan import MatchPlan
from service.search.request import IS_SEARCHED, Search
from service.search.terms import Term
from service.storage.database import Database, Row
from service.storage.parts import STRETCH, excerpt, read_pieces
from service.storage.tables import messages, parts, sessions

SESSIONS_AT_ONCE = 200
PARTS_AT_ONCE = 100
TITLE = 0
"""The position at which a session's title is reported."""

_NUMBERS = any_(bindparam("numbers", type_=ARRAY(Integer)))
_AFTER = bindparam("after", type_=Integer)
_TITLES = select(sessions.c.number, sessions.c.title, sessions.c.opening_position).where(
    sessions.c.project == PROJECT, sessions.c.number == _NUMBERS
)
_PARTS = (
    select(*parts.c["number", "position", "start", "length", "last_position"])
    .where(parts.c.project == PROJECT, parts.c.number == _NUMBERS, parts.c.last_position > _AFTER)
    .order_by(*parts.c["number", "position", "piece"])
)
_text = excerpt(WANTED_PART, searched=IS_SEARCHED, through=CEILING)
_TEXTS = select(*WANTED_PART.c["number", "position", "start", "length"], _text.c.text).select_from(
    WANTED.join(WANTED_PART, true()).join(_text, true())
)
_SEARCHED_STRETCH = STRETCH.where(messages.c.sequence <= CEILING, IS_SEARCHED)
_SEARCHED = (
    select(*messages.c["number", "position"])
    .where(messages.c.project == PROJECT, messages.c.number == _NUMBERS, messages.c.position > _AFTER)
    .where(messages.c.sequence <= CEILING, IS_SEARCHED)
    .order_by(*messages.c["number", "position"])
)


class _Text(NamedTuple):
    number: int
    position: int
    start: int | None
    length: int | None
    text: bytes


class Holder(NamedTuple):
    """A message, or a piece of a large one, with the terms that it holds."""

    number: int
    position: int
    terms: set[Term]
    start: int | None = None
    length: int | None = None


async def rematch(db: Database, search: Search, plan: MatchPlan, numbers: BitMap, ceiling: int) -> BitMap:
    """Return the sessions that match, with the messages that they had at the ceiling and the titles of today."""
    found = await scan_for_all(db, search, plan.needed, numbers, ceiling)
    if plan.excluded:
        found -= await scan_for_all(db, search.whole_session(), [plan.excluded], found, ceiling)
    return found


async def scan_for_all(db: Database, search: Search, groups: Sequence[Group], numbers: BitMap, ceiling: int) -> BitMap:
    """Return the sessions that hold a term of each group."""
    if not (groups or search.messages.is_narrowed):
        return BitMap(numbers)
    found, terms = BitMap(), {term for group in groups for term in group}
    for start in range(0, len(numbers), SESSIONS_AT_ONCE):
        held: dict[tuple[int, int], set[Term]] = defaultdict(set)
        async for holder in scan(db, search, terms, list(numbers[start : start + SESSIONS_AT_ONCE]), ceiling):
            held[holder.number, holder.position if search.within_message else 0] |= holder.terms
        found.update(number for (number, _), there in held.items() if not any(map(there.isdisjoint, groups)))
    return found


async def scan(
    db: Database, search: Search, terms: Collection[Term], numbers: list[int], ceiling: int, after: int = 0
) -> AsyncIterator[Holder]:
    """Yield, in order, the titles and messages that are searched and hold any term. With no terms, yield all those
    messages. Those up to the position `after` are left out."""
    values = {"project": search.caller.project, "numbers": numbers, "ceiling": ceiling, "after": after}
    values |= search.messages.parameters()
    if not terms:
        for number, position in await db.fetch(_SEARCHED, values):
            yield Holder(number, position, set())
        return
    openings = {}
    for number, title, opening in await db.fetch(_TITLES, values) if search.reads_titles else ():
        openings[number] = opening or 0
        if title and (held := matcher.held(terms, f"\0{title}\0".encode())[0]):
            yield Holder(number, TITLE, held)
    searched = [
        part
        for part in await db.fetch(_PARTS, values)
        if search.reads_transcripts or part.position <= openings[part.number] <= part.last_position
    ]
    async for number, first, start, length, text in _texts(db, values, searched):
        async with budget.computing(search.caller.project, free_seconds=0):
            by_message = matcher.held(terms, text)
        for position, held in enumerate(by_message, first):
            if held and position > after and (search.reads_transcripts or position == openings[number]):
                yield Holder(number, position, held, start, length)


async def _texts(db: Database, values: dict[str, Any], wanted: Sequence[Row]) -> AsyncIterator[_Text]:
    for large, rows in groupby(wanted, lambda part: None if part.start is None else (part.number, part.position)):
        group = list(rows)
        if large is None:
            keys = [(part.number, part_key(part.position, 0)) for part in group]
            for batch in range(0, len(keys), PARTS_AT_ONCE):
                for row in await db.fetch(_TEXTS, values | wanted_parts(keys[batch : batch + PARTS_AT_ONCE])):
                    yield _Text(*row)
        else:
            texts = await read_pieces(db, group, values, _SEARCHED_STRETCH)
            for piece, text in zip(group, texts, strict=True):
                yield _Text(*large, piece.start, piece.length, text)
