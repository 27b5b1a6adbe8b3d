"""Lists the messages of one session that match a query. It reads the text itself, so it never lags."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ARRAY, Integer, bindparam, func, select, true

from mappings.tokens import Excerpt
from service.access import cursors, rules
from service.access.keys import Caller
from service.errors import Invalid
from service.search import budget, matcher
from service.search.loading import ONE, PROJECT, require_readable
from service.search.passages import Passages
from service.search.plan import MatchPlan, plan_for_messages
from service.search.request import Search, parse, read_messages
from service.search.results import first_message
from service.search.scanning import Holder, scan
from service.sessions import paging
from service.storage.database import Database
from service.storage.parts import PART_SIZE
from service.storage.stores import Stores
from service.storage.tables import messages
from service.wire.answers import MatchPage, MessageMatch
from service.wire.queries import MatchQuery

MOST_HIGHLIGHTS = 200

_wanted = (
    func.unnest(*(bindparam(name, type_=ARRAY(Integer)) for name in ("positions", "starts", "lengths")))
    .table_valued("position", "start", "length")
    .render_derived("wanted")
)
_message = (
    select(*messages.c["role", "name"], func.substr(messages.c.content, _wanted.c.start + ONE, _wanted.c.length))
    .where(messages.c.project == PROJECT, messages.c.number == bindparam("number"))
    .where(messages.c.position == _wanted.c.position)
    .limit(ONE)
    .lateral()
)
_PIECES = select(*_wanted.c["position", "start"], _message).select_from(_wanted.join(_message, true()))


class _Cursor(NamedTuple):
    ceiling: int
    after: int = 0
    total: int | None = None


async def list_matches(stores: Stores, caller: Caller, session_id: str, query: MatchQuery) -> MatchPage:
    rules.require_own_key(caller)
    async with budget.computing(caller.project):
        parsed = parse(query.q)
    search = Search(caller, (), {}, 0, parsed, "all", "transcripts", *read_messages(query, parsed))
    plan = plan_for_messages(parsed, within_message=search.within_message)
    if not (query.q.strip() or search.messages.is_narrowed):
        raise Invalid("q", "it is empty. Give the words to look for")
    purpose = ("matches", caller.member, session_id, query.q, search.messages, search.within_message)
    cursor = _Cursor(caller.progress.head)
    if query.cursor is not None:
        cursor = paging.read_cursor(caller, purpose, query.cursor, _Cursor)
    number = await require_readable(stores.db, caller, session_id)

    async with budget.one_search(stores.settings, caller.project):
        matching = await _matching(stores.db, search, plan, number, cursor, query.limit + 1)
        shown = matching[: query.limit]
        items = await _present(stores.db, search, plan, number, shown)
    page = MatchPage(total=len(matching) if cursor.total is None else cursor.total, items=items)
    if len(matching) > query.limit:
        page.next_cursor = cursors.seal(caller, purpose, _Cursor(cursor.ceiling, shown[-1][0].position, page.total))
    return page


async def _matching(
    db: Database, search: Search, plan: MatchPlan, number: int, cursor: _Cursor, enough: int
) -> list[list[Holder]]:
    """Return the matching messages after the cursor, each as its pieces. Only a first page, which counts, finds all."""
    if not (plan.terms or search.messages.is_narrowed):
        return []
    pieces: dict[int, list[Holder]] = defaultdict(list)
    matching: dict[int, list[Holder]] = {}
    async for holder in scan(db, search, plan.terms, [number], cursor.ceiling, after=cursor.after):
        pieces[holder.position].append(holder)
        held = set().union(*(piece.terms for piece in pieces[holder.position]))
        if not any(map(held.isdisjoint, plan.needed)):
            matching[holder.position] = pieces[holder.position]
        if cursor.total is not None and len(matching) >= enough:
            break
    return [matching[position] for position in sorted(matching)]


async def _present(
    db: Database, search: Search, plan: MatchPlan, number: int, shown: Sequence[list[Holder]]
) -> list[MessageMatch]:
    """A large message is read piece by piece, until it has given enough highlights."""
    items: dict[int, MessageMatch] = {}
    waiting = list(map(list, shown))
    while batch := [pieces.pop(0) for pieces in waiting if pieces]:
        wanted = {
            "positions": [piece.position for piece in batch],
            "starts": [piece.start or 0 for piece in batch],
            "lengths": [piece.length or PART_SIZE for piece in batch],
        }
        for position, start, role, name, text in await db.fetch(
            _PIECES, {"project": search.caller.project, "number": number} | wanted
        ):
            if position not in items:
                excerpt = Excerpt(f"{name or ''}\0{text}\0".encode(), role[0], position)
                preview = Passages([excerpt], plan.terms).previews()[0] if plan.terms else first_message(excerpt)
                words, marks = (preview.text, preview.highlights) if preview else ("", [])
                items[position] = MessageMatch(
                    position=position, role=role, name=name, preview=words, highlights=marks, content_highlights=[]
                )
            async with budget.computing(search.caller.project, free_seconds=0):
                spans = [(start + low, start + high) for low, high in matcher.highlights(text, plan.terms)]
            item = items[position]
            item.content_highlights = matcher.merged([*item.content_highlights, *spans])[:MOST_HIGHLIGHTS]
        waiting = [one for one in waiting if one and len(items[one[0].position].content_highlights) < MOST_HIGHLIGHTS]
    return [items[position] for position in sorted(items)]
