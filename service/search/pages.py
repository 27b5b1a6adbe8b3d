"""The pages of a search. The first fixes a set and a ceiling; each later one verifies that set before it is served."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from pyroaring import BitMap

from service import cursors, paging, progress
from service.engine import IndexMissing
from service.errors import Unavailable
from service.items import View
from service.keys import Caller
from service.progress import Progress
from service.search import queries, traversals
from service.search.capture import Capture, capture, rank
from service.search.loading import Changes, Loaded, load
from service.search.passages import RANKED_AGAIN
from service.search.presenting import Presenter
from service.search.rematching import rematch
from service.search.request import Search
from service.search.terms import Match
from service.search.traversals import Traversal
from service.search.typos import with_typos
from service.stores import Stores
from service.wire.answers import Item, SessionPage, Snapshot

OWN_WRITES_SECONDS = 2
FIRST_WINDOW = 256
"""How many places a first page orders. Each later window is `WINDOW_GROWTH` times all that came before."""
WINDOW_GROWTH = 8


class _Cursor(NamedTuple):
    traversal: int
    offset: int
    generation: str


async def search_page(stores: Stores, caller: Caller, search: Search, view: View) -> SessionPage:
    reached = caller.progress
    if search.cursor is None:
        reached = await progress.wait_for(stores.db, caller.project, reached, caller.last_write, OWN_WRITES_SECONDS)
    try:
        return await _Pages(stores, caller, search, view, reached).page()
    except IndexMissing:
        # A rebuild may have switched generations since the key was checked.
        promised, reached = reached.watermark, await progress.read_progress(stores.db, caller.project)
        if reached.generation is not None:
            reached = await progress.require(stores.db, caller.project, reached, promised)
        return await _Pages(stores, caller, search, view, reached).page()


class _Pages:
    def __init__(self, stores: Stores, caller: Caller, search: Search, view: View, reached: Progress) -> None:
        self.db, self.engine = stores.db, stores.engine
        self.caller, self.search, self.view, self.reached = caller, search, view, reached

    @property
    def index(self) -> str:
        if self.reached.generation is None:
            raise Unavailable("The search index is being built. Try again shortly; the feed and reads work meanwhile.")
        return self.reached.generation

    async def page(self) -> SessionPage:
        if self.search.cursor is None:
            return await self.first()
        return await self.later(paging.read_cursor(self.caller, self.search.purpose, self.search.cursor, _Cursor))

    async def first(self) -> SessionPage:
        """Try each mode until one finds something that the caller may see."""
        ceiling = self.reached.watermark
        tried = []
        for match in self.search.matches:
            match = await self.spelled_out(match)
            terms = match.required + match.optional
            # A mode is passed over if it could find no more than an earlier one: no typos, or any of a single term.
            needs = (terms, bool(match.optional) and len(terms) > 1)
            if terms and needs not in tried:
                tried.append(needs)
                if settled := await self.settle(match, ceiling):
                    return await self.begin(match, ceiling, *settled)
        return self.answer(traversals.begin(ceiling, self.search.matches[-1].mode, BitMap()), 0, [])

    async def settle(self, match: Match, ceiling: int) -> tuple[Capture, list[int], Loaded] | None:
        """Capture the set and load its best rows. The index may lag on titles and access, so Postgres corrects it."""
        search, wanted = self.search, max(self.search.limit, RANKED_AGAIN)
        found = await self.capture(search, match, ceiling, FIRST_WINDOW)
        while found.members or self.reached.head > ceiling:
            order = found.order()
            if len(order) < min(wanted, len(found.members)):
                order = await self.order_more(search, match, ceiling, found.members, [], found.parts)
            parts = [found.parts.get(number, 0) for number in order[:wanted]]
            loaded = await load(self.db, search, ceiling, order[:wanted], parts)
            changes, members = loaded.changes, found.members
            if changes and (granted := changes.listed - members - BitMap(search.granted)):
                search = search._replace(granted=(*search.granted, *granted))
                found = await self.capture(search, match, ceiling, FIRST_WINDOW)
            elif changes and (corrected := await self.corrected(match, ceiling, members, changes, BitMap())) != members:
                found.settle_on(corrected)
            else:
                return (found, order, loaded) if members else None
        return None

    async def begin(self, match: Match, ceiling: int, found: Capture, order: list[int], loaded: Loaded) -> SessionPage:
        limit = self.search.limit
        presenter = Presenter(self.search, match, loaded, order[: max(limit, RANKED_AGAIN)])
        if not self.search.by_recency and len(found.keys) >= min(len(order), RANKED_AGAIN):
            order[:RANKED_AGAIN] = presenter.rank_again(found.scores(RANKED_AGAIN))
        traversal = traversals.begin(ceiling, match.mode, found.members)
        storing = None
        if traversal.total > limit:
            places = traversals.pack(order, found.parts)
            storing = asyncio.create_task(traversals.store(self.db, self.search, traversal, found.members, places))
            await asyncio.sleep(0)  # Sends the statement, so that Postgres works while the previews are cut.
        page = self.answer(traversal, 0, presenter.items(order[:limit], self.caller, self.view))
        if storing is not None:
            await storing
        return page

    async def later(self, cursor: _Cursor) -> SessionPage:
        if cursor.generation != _short(self.reached.generation or ""):
            raise paging.restart("generation_changed")
        limit = self.search.limit
        traversal, numbers, parts = await traversals.resume(self.db, cursor.traversal, cursor.offset, limit)
        match = await self.spelled_out(next(match for match in self.search.matches if match.mode == traversal.mode))
        while len(numbers) < min(limit, traversal.total - cursor.offset):
            await self.extend(traversal, match)
            _, numbers, parts = await traversals.resume(self.db, cursor.traversal, cursor.offset, limit)
        loaded = await load(self.db, self.search, traversal.ceiling, numbers, parts)
        if loaded.changes:
            await self.verify(traversal, match, loaded.changes)
        page = Presenter(self.search, match, loaded, numbers).items(numbers, self.caller, self.view)
        return self.answer(traversal, cursor.offset, page)

    async def extend(self, traversal: Traversal, match: Match) -> None:
        members = await traversals.load_members(self.db, traversal)
        placed = await traversals.load_placed(self.db, traversal)
        parts: dict[int, int] = {}
        order = await self.order_more(self.search, match, traversal.ceiling, members, placed, parts)
        await traversals.extend(self.db, traversal, len(placed), traversals.pack(order, parts))

    async def order_more(
        self, search: Search, match: Match, ceiling: int, members: BitMap, placed: Sequence[int], parts: dict[int, int]
    ) -> list[int]:
        """Order a further window of the members not yet placed, so that drifting scores skip and repeat nothing."""
        count = max(len(placed), FIRST_WINDOW) * WINDOW_GROWTH
        found = await rank(self.engine, self.index, search, queries.split(match)[0], ceiling, count)
        await self.require_marker(found)
        parts |= found.parts
        waiting = members - BitMap(placed)
        order = [number for number in found.order() if number in waiting]
        if len(order) < FIRST_WINDOW or len(found.keys) < count:
            order += waiting - BitMap(order)  # These match no longer, or only by terms that do not rank.
        return order

    async def verify(self, traversal: Traversal, match: Match, changes: Changes) -> None:
        """Work out the set as the changes since the ceiling have left it, and compare its hash."""
        members = await traversals.load_members(self.db, traversal)
        newly_listed = changes.listed & (changes.were_hidden - members)
        members = await self.corrected(match, traversal.ceiling, members, changes, newly_listed)
        if traversals.hash_set(members) != traversal.set_hash:
            raise paging.restart("set_changed")

    async def corrected(
        self, match: Match, ceiling: int, members: BitMap, changes: Changes, in_doubt: BitMap
    ) -> BitMap:
        """Take out the sessions that the caller may no longer see, and match again those in doubt or retitled."""
        if self.search.scope == "titles":
            in_doubt = in_doubt | (changes.listed & changes.retitled)
        members = members - (changes.changed - changes.listed) - in_doubt
        return members | await rematch(self.db, self.search, match, ceiling, in_doubt) if in_doubt else members

    async def spelled_out(self, match: Match) -> Match:
        return await with_typos(self.engine, self.index, self.search, match) if match.mode == "fuzzy" else match

    async def capture(self, search: Search, match: Match, ceiling: int, count: int) -> Capture:
        found = await capture(self.engine, self.index, search, match, ceiling, count)
        await self.require_marker(found)
        return found

    async def require_marker(self, found: Capture) -> None:
        horizon = self.reached.horizon
        if found.marker.horizon > horizon:  # The indexer may simply have moved on since the key was checked.
            horizon = (await progress.read_progress(self.db, self.caller.project)).horizon
        if not found.marker.vouches_for(self.reached.watermark, horizon):
            raise IndexMissing("The search index does not agree with the log, and will be rebuilt. Try again shortly.")

    def answer(self, traversal: Traversal, offset: int, items: list[Item]) -> SessionPage:
        snapshot = Snapshot(traversal.ceiling, self.reached.watermark < self.reached.head, traversal.set_hash)
        page = SessionPage(items, snapshot, None, self.search.scope, traversal.total, traversal.mode)
        if offset + len(items) < traversal.total:
            cursor = _Cursor(traversal.id, offset + len(items), _short(self.index))
            page.next_cursor = cursors.seal(self.caller, self.search.purpose, cursor)
        return page


def _short(generation: str) -> str:
    """Return the random end of a generation's name."""
    return generation.rpartition("-")[2]
