"""The pages of a search. The first fixes a set and a ceiling; each later one verifies that set before it is served."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import NamedTuple, TypeVar

from pyroaring import BitMap

from service import cursors, paging, progress
from service.engine import IndexMissing
from service.errors import Unavailable
from service.items import View
from service.keys import Caller
from service.progress import Progress
from service.search import traversals
from service.search.capture import Capture, capture, first_window, rank
from service.search.closeness import RANKED_AGAIN
from service.search.head_start import HeadStart
from service.search.loading import Changes, Loaded, last_retitling, load_excerpts, load_rows
from service.search.presenting import Presenter
from service.search.rematching import rematch
from service.search.request import Search
from service.search.terms import Match
from service.search.traversals import Traversal
from service.search.typos import with_typos
from service.stores import Stores
from service.structs.answers import Item, SessionPage, Snapshot

OWN_WRITES_SECONDS = 2
WINDOW_GROWTH = 8
"""Each later window of places is so many times all that came before."""

Rows = TypeVar("Rows")


class _Cursor(NamedTuple):
    traversal: int
    offset: int
    generation: str
    best: bytes = b""
    """The first places, ranked again, while some are still to come. The traversal holds the engine's order."""

    def places(self, count: int) -> list[int]:
        end = self.offset + count
        return [*self.best[self.offset : end], *range(max(self.offset, len(self.best)), end)]


async def search_page(
    stores: Stores, caller: Caller, search: Search, view: View, head_start: HeadStart | None
) -> SessionPage:
    reached = caller.progress
    if search.cursor is None:
        reached = await progress.wait_for(stores.db, caller.project, reached, caller.last_write, OWN_WRITES_SECONDS)
        head_start = head_start if reached is caller.progress else None  # It cannot have seen what was waited for.
    try:
        return await _Pages(stores, caller, search, view, reached, head_start).page()
    except IndexMissing:
        # A rebuild may have switched generations since the key was checked.
        promised, reached = reached.watermark, await progress.read_progress(stores.db, caller.project)
        if reached.generation is not None:
            reached = await progress.require(stores.db, caller.project, reached, promised)
        return await _Pages(stores, caller, search, view, reached, None).page()


class _Pages:
    def __init__(
        self,
        stores: Stores,
        caller: Caller,
        search: Search,
        view: View,
        reached: Progress,
        head_start: HeadStart | None,
    ) -> None:
        self.db, self.engine = stores.db, stores.engine
        self.caller, self.search, self.view, self.reached, self.head_start = caller, search, view, reached, head_start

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
        tried = []
        for match in self.search.plan:
            match = await self.spelled_out(match)
            terms = match.required + match.optional
            # A mode is passed over if it could find no more than an earlier one: no typos, or any of a single term.
            needs = (terms, bool(match.optional) and len(terms) > 1)
            if terms and needs not in tried:
                tried.append(needs)
                if page := await self.settle(match):
                    return page
        return self.answer(traversals.begin(0, self.reached.watermark, match.mode, BitMap()), [])

    async def settle(self, match: Match) -> SessionPage | None:
        """Capture the set and present its best rows. The index may lag on titles and access: Postgres corrects it.

        That is done once. Changes may keep coming, and the next page's check sees those.
        """
        search, ceiling, wanted = self.search, self.reached.watermark, max(self.search.limit, RANKED_AGAIN)
        found, traversal_id, is_corrected = await self.capture(search, match), traversals.new_id(), False
        while found.keys or found.members or self.reached.head > ceiling:
            if len(found.keys) < wanted and len(found.keys) < len(found.members):
                found = await self.rank(search, match, found.members, first_window(search))
            numbers = found.order()[:wanted]
            opening = self.open(traversal_id, match, found, numbers)
            presenter, (traversal, loaded) = await self.present(match, numbers, found.parts, opening)
            members, changes = self.numbered_by_ceiling(found.members), loaded.changes
            if changes and is_corrected:
                members = members - ((changes.changed - changes.listed) & BitMap(numbers))
            elif changes and not search.granted and (granted := changes.listed & changes.were_hidden):
                search = search._replace(granted=tuple(granted))
                found = await self.capture(search, match)
                continue
            elif changes:
                members, is_corrected = await self.corrected(match, ceiling, members, changes, BitMap()), True
            if members != found.members:
                found.settle_on(members)
            elif members:
                best = b"" if search.by_recency else presenter.rank_again(found.scores(RANKED_AGAIN))
                start = _Cursor(traversal_id, 0, _short(self.index), best)
                places = start.places(min(search.limit, traversal.total))
                return self.answer(traversal, presenter.items(places, loaded, self.caller, self.view), start)
            else:
                break
        return None

    async def open(
        self, traversal_id: int, match: Match, found: Capture, numbers: list[int]
    ) -> tuple[Traversal, Loaded]:
        """Load a first page's rows, and store its traversal if there will be another page."""
        traversal = traversals.begin(traversal_id, self.reached.watermark, match.mode, found.members)
        row: Sequence[object] = ()
        if traversal.total > self.search.limit:
            row = traversals.as_row(self.search, traversal, found.members, traversals.pack(found.order(), found.parts))
        return traversal, await load_rows(self.db, self.search, traversal.ceiling, numbers, row)

    def numbered_by_ceiling(self, members: BitMap) -> BitMap:
        """The index may be ahead of the ceiling. A root admitted since has an old number, but is among the changes."""
        last = self.reached.last_number
        return members[: members.rank(last)] if members and members.max() > last else members

    async def later(self, cursor: _Cursor) -> SessionPage:
        if cursor.generation != _short(self.reached.generation or ""):
            raise paging.restart("generation_changed")
        places = cursor.places(self.search.limit)
        traversal, numbers, parts = await traversals.resume(self.db, cursor.traversal, places)
        match = await self.spelled_out(next(match for match in self.search.plan if match.mode == traversal.mode))
        while len(numbers) < min(len(places), traversal.total - cursor.offset):
            await self.extend(traversal, match)
            _, numbers, parts = await traversals.resume(self.db, cursor.traversal, places)
        presenter, loaded = await self.present(
            match, numbers, parts, load_rows(self.db, self.search, traversal.ceiling, numbers)
        )
        if loaded.changes:
            await self.verify(traversal, match, loaded.changes)
        return self.answer(traversal, presenter.items(range(len(numbers)), loaded, self.caller, self.view), cursor)

    async def present(
        self, match: Match, numbers: list[int], parts: dict[int, int], loading: Coroutine[None, None, Rows]
    ) -> tuple[Presenter, Rows]:
        """Postgres loads the rows on one connection, while the text comes on another and its previews are cut."""
        rows = asyncio.create_task(loading)
        try:
            has_previews = numbers and self.search.scope == "transcripts"
            excerpts = await load_excerpts(self.db, self.search.project, numbers, parts) if has_previews else []
            presenter = Presenter(self.search, match, numbers, excerpts)
        finally:
            loaded = await rows
        return presenter, loaded

    async def extend(self, traversal: Traversal, match: Match) -> None:
        """Order a further window of the members not yet placed, so that drifting scores skip and repeat nothing."""
        members = await traversals.load_members(self.db, traversal)
        placed = await traversals.load_placed(self.db, traversal)
        if waiting := members - BitMap(placed):
            _, changes = await load_rows(self.db, self.search, traversal.ceiling, ())
            search = self.search._replace(granted=tuple(changes.were_hidden & waiting) if changes else ())
            found = await self.rank(search, match, waiting, len(placed) * WINDOW_GROWTH)
            await traversals.extend(self.db, traversal, len(placed), traversals.pack(found.order(), found.parts))

    async def verify(self, traversal: Traversal, match: Match, changes: Changes) -> None:
        """Work out the set as the changes since the ceiling have left it, and compare its hash."""
        if match.mode == "fuzzy" and self.search.scope == "titles" and (retitled := changes.listed & changes.retitled):
            # A new title may hold a near spelling that the index does not know yet.
            sequence = await last_retitling(self.db, self.search.project, traversal.ceiling, retitled)
            await progress.require(self.db, self.search.project, self.reached, sequence)
            match = await self.spelled_out(match)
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

    async def capture(self, search: Search, match: Match) -> Capture:
        started, self.head_start, found = self.head_start, None, None
        if started and started.asks(self.index, match):
            found = await started.capture
        if found is None or found.marker.watermark < self.reached.watermark:
            found = await capture(self.engine, self.index, search, match)
        await self.require_marker(found)
        return found

    async def rank(self, search: Search, match: Match, among: BitMap, count: int) -> Capture:
        found = await rank(self.engine, self.index, search, match, among, count)
        await self.require_marker(found)
        return found

    async def require_marker(self, found: Capture) -> None:
        horizon = self.reached.horizon
        if found.marker.horizon > horizon:  # The indexer may simply have moved on since the key was checked.
            horizon = (await progress.read_progress(self.db, self.caller.project)).horizon
        if not found.marker.vouches_for(self.reached.watermark, horizon):
            raise IndexMissing("The search index does not agree with the log, and will be rebuilt. Try again shortly.")

    def answer(self, traversal: Traversal, items: list[Item], start: _Cursor | None = None) -> SessionPage:
        snapshot = Snapshot(traversal.ceiling, self.reached.watermark < self.reached.head, traversal.set_hash)
        page = SessionPage(items, snapshot, None, self.search.scope, traversal.total, traversal.mode)
        if start and (offset := start.offset + len(items)) < traversal.total:
            cursor = start._replace(offset=offset, best=start.best if offset < len(start.best) else b"")
            page.next_cursor = cursors.seal(self.caller, self.search.purpose, cursor)
        return page


def _short(generation: str) -> str:
    """Return the random end of a generation's name."""
    return generation.rpartition("-")[2]
