"""The pages of a search. The first fixes a set and a ceiling; each later one verifies that set before it is served."""

from collections.abc import Awaitable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pyroaring import BitMap

from mappings import fields
from service.access import cursors
from service.errors import Unavailable
from service.meaning.nearest import Near
from service.meaning.status import State, read_state
from service.search import budget, nearness, spelling, traversals
from service.search import ranking as engine_order
from service.search.capture import capture, first_found
from service.search.clauses import Spellings
from service.search.loading import load_changes, load_page
from service.search.nearness import Nearness
from service.search.passages import RANKED_AGAIN
from service.search.plan import MatchPlan, plan_for_messages, plans
from service.search.ranking import Place, Ranking
from service.search.reader import Reader, meanwhile
from service.search.results import Results
from service.search.scanning import rematch
from service.sessions import paging
from service.sessions.items import View
from service.wire.answers import Item, Meaning, SessionPage, Snapshot
from service.wire.common import MatchMode
from service.wire.queries import SessionQuery

WINDOW_GROWTH = 8
"""Each later window of places is so many times all that came before."""


class Cursor(NamedTuple):
    """What a first page fixed, but for the set and its order, which the traversal holds."""

    started_at: int
    generation: str
    ceiling: int
    verified_at: int
    """The set is known to be the same after all changes up to this sequence."""
    mode: MatchMode
    typos: Sequence[tuple[int, Sequence[tuple[Sequence[str], float]]]]
    """Each term that allows typos, by its index in the plan, with its spellings."""
    total: int
    total_with_all: int | None
    set_hash: str
    least_similarity: float | None = None
    """Of a set by meaning. It is 0 where meaning only helped to order the set, and None where it was not used."""
    traversal: int = 0
    offset: int = 0


class Pages:
    def __init__(self, reader: Reader, view: View, query: SessionQuery, purpose: object) -> None:
        self.reader, self.view, self.limit, self.purpose = reader, view, query.limit, purpose
        self.search, self.db = reader.search, reader.stores.db
        assert self.search.parsed is not None
        self.parsed = self.search.parsed
        self.by_activity = query.sort == "recent" or not (self.parsed.groups or self.search.similar_to)
        self.may_blend = (
            query.meaning and self.search.match == "auto" and not (self.by_activity or self.parsed.is_pasted)
        )
        self.embedding = State(False, None)

    async def first(self, now: int) -> SessionPage:
        self.embedding = await read_state(self.reader.stores, self.reader.project, self.reader.reached.head)
        if self.search.match == "meaning":
            return await self._first_by_meaning(now)
        plan, page = await first_found(self.reader, lambda plan: self._first(plan, now))
        nothing = self._start(Ranking(plan, {}), BitMap(), 0 if plan.mode == "any" else None, now)
        return page or self._answer(nothing, [], {})

    async def _first(self, plan: MatchPlan, now: int) -> SessionPage | None:
        reader, wanted = self.reader, max(self.limit, RANKED_AGAIN)
        with ExitStack() as stack:
            capturing = stack.enter_context(meanwhile(capture(reader, plan)))
            ranking = await engine_order.weigh(reader, plan)
            if typos := spelling.likely_typos(self.search, ranking):
                capturing.cancel()
                plan = plan.with_typos(typos)
                capturing = stack.enter_context(meanwhile(capture(reader, plan)))
                ranking = await engine_order.weigh(reader, plan)
            counting = stack.enter_context(meanwhile(self._holding_all(plan)))
            approaching = stack.enter_context(meanwhile(self._nearest_members(plan, capturing)))
            if any(term.fuzzy for term in ranking.weights):
                ranking = await spelling.with_spellings(reader, ranking)
                if not await capturing:
                    return None
            order = [] if self.by_activity else await engine_order.best(reader, ranking)
            asked, near = await approaching
            if near:
                order = nearness.blend([place for place in order if place.number in capturing.result()], near)
            # The best short sessions are nearly always members, so they are loaded while the set is still coming.
            results = None
            if order and not capturing.done() and all(place.part == fields.FIRST_PART for place in order[:wanted]):
                results = await self._load(ranking, order[:wanted])
            members, with_all = await capturing, await counting

        while members:
            order = [place for place in order if place.number in members]
            if len(order) < min(wanted, len(members)):
                waiting = members - BitMap(place.number for place in order)
                order += await self._order(ranking, waiting, 2 * wanted)
            if results is None or results.places != order[:wanted]:
                results = await self._load(ranking, order[:wanted])
            if not results.missing:
                break
            members -= await self._lost_since_ceiling(results.missing)
        if not members or results is None:
            return None

        order[:wanted] = results.places if self.by_activity else results.by_closeness()
        total_with_all = None if plan.mode != "any" else len(members if with_all is None else members & with_all)
        cursor = self._start(ranking, members, total_with_all, now)._replace(least_similarity=0 if near else None)
        items = await self._items(results, order[: self.limit], asked)
        return self._answer(await self._remember(cursor, members, order), items, ranking.spellings)

    async def _nearest_members(
        self, plan: MatchPlan, capturing: Awaitable[BitMap]
    ) -> tuple[Nearness | None, list[Near]]:
        if self.may_blend and plan.is_question:
            asked = await nearness.nearness_if_ready(self.reader, self.embedding, self.reader.reached.watermark)
            return asked, await asked.among(await capturing, nearness.BLENDED) if asked else []
        return None, []

    async def _first_by_meaning(self, now: int) -> SessionPage:
        asked = await nearness.nearness_of(self.reader, self.embedding, self.reader.reached.watermark)
        near, ranking = await nearness.nearest(self.reader, asked), self._marking()
        order = nearness.as_places(near)
        if self.by_activity and near:
            latest = await self._order(ranking, BitMap(one.number for one in near), len(near))
            order = [place._replace(by_meaning=True) for place in latest]
        while (results := await self._load(ranking, order[: self.limit])).missing:
            lost = await self._lost_since_ceiling(results.missing)
            order = [place for place in order if place.number not in lost]
        members = BitMap(place.number for place in order)
        least = near[-1].similarity if len(near) == nearness.MOST_SESSIONS else nearness.LEAST_SIMILARITY
        cursor = self._start(ranking, members, None, now)._replace(least_similarity=least)
        items = await self._items(results, results.places, asked)
        return self._answer(await self._remember(cursor, members, order), items, {})

    def _marking(self) -> Ranking:
        """In a search by meaning, the query's words are only marked."""
        marked = plan_for_messages(self.parsed, within_message=False)
        return Ranking(marked._replace(mode="meaning"), {})

    async def _remember(self, cursor: Cursor, members: BitMap, order: Sequence[Place]) -> Cursor:
        if len(members) <= self.limit:
            return cursor
        return cursor._replace(traversal=await traversals.store(self.db, self.search.caller, members, order))

    async def _items(self, results: Results, places: Sequence[Place], asked: Nearness | None) -> list[Item]:
        if asked:
            results.show_passages(await asked.passages(places))
        return results.items(places, self.view)

    async def _holding_all(self, plan: MatchPlan) -> BitMap | None:
        """Return the sessions that hold every content term, where those may be fewer than the plan's."""
        every = (*plan.required, *plan.optional)
        if every == plan.needed:
            return None
        return await capture(self.reader, MatchPlan("all", every))

    async def _lost_since_ceiling(self, missing: Sequence[int]) -> BitMap:
        """Postgres has refused rows that the index listed. Only a change made during this request may explain that."""
        ceiling = self.reader.reached.watermark
        changes = await load_changes(self.db, self.search, ceiling, since=ceiling)
        if not BitMap(missing) <= changes.changed:
            raise _disagreement()
        return changes.are_out | BitMap(missing)

    def _start(self, ranking: Ranking, members: BitMap, total_with_all: int | None, now: int) -> Cursor:
        reached, plan = self.reader.reached, ranking.plan
        typos = [
            (index, list(ranking.spellings.get(term, {}).items()))
            for index, term in enumerate(plan.terms)
            if term.fuzzy
        ]
        fixed = len(members), total_with_all, traversals.hash_set(members)
        return Cursor(now, _short(self.reader.generation), reached.watermark, reached.head, plan.mode, typos, *fixed)

    async def later(self, cursor: Cursor) -> SessionPage:
        if cursor.generation != _short(self.reader.generation):
            raise paging.restart("generation_changed")
        self.embedding = await read_state(self.reader.stores, self.reader.project, self.reader.reached.head)
        ranking = self._marking() if cursor.mode == "meaning" else self._restore(cursor)
        count = min(self.limit, cursor.total - cursor.offset)
        while len(places := await traversals.resume(self.db, cursor.traversal, cursor.offset, count)) < count:
            await self._extend(cursor.traversal, ranking)
        results = await self._load(ranking, places)
        head = self.reader.reached.head
        if results.missing or head > cursor.verified_at:
            await self._verify(cursor, ranking.plan)
        if results.missing:
            raise _disagreement()
        cursor = cursor._replace(verified_at=max(head, cursor.verified_at))
        asked = None
        if any(place.by_meaning for place in places):
            asked = await nearness.nearness_if_ready(self.reader, self.embedding, cursor.ceiling)
        return self._answer(cursor, await self._items(results, results.places, asked), ranking.spellings)

    def _restore(self, cursor: Cursor) -> Ranking:
        """Return the first page's plan and spellings. Weights are counted only when a further window needs them."""
        every = plans(self.parsed, self.search.match, within_message=self.search.within_message)
        plan = next(plan for plan in every if plan.mode == cursor.mode)
        plan = plan.with_typos([plan.terms[index] for index, _ in cursor.typos])
        spellings = {
            plan.terms[index]: {tuple(words): weight for words, weight in found}
            for index, found in cursor.typos
            if found
        }
        return Ranking(plan, dict.fromkeys(plan.terms[: engine_order.MOST_TERMS], 1), spellings=spellings)

    async def _extend(self, traversal: int, ranking: Ranking) -> None:
        """Order a further window of the members not yet placed, so that drifting scores skip and repeat nothing."""
        members = await traversals.load_members(self.db, traversal)
        placed = await traversals.load_placed(self.db, traversal)
        if waiting := members - placed:
            if not self.by_activity:
                ranking = (await engine_order.weigh(self.reader, ranking.plan))._replace(spellings=ranking.spellings)
            more = await self._order(ranking, waiting, len(placed) * WINDOW_GROWTH)
            await traversals.extend(self.db, traversal, len(placed), more)

    async def _verify(self, cursor: Cursor, plan: MatchPlan) -> None:
        """Work out the set as the changes since have left it, and compare its hash."""
        changes = await load_changes(self.db, self.search, cursor.ceiling, since=cursor.verified_at)
        if not changes.changed:
            return
        members = await traversals.load_members(self.db, cursor.traversal)
        in_doubt = changes.rewritten | (changes.were_out - changes.are_out - changes.late - members)
        members = members - changes.are_out - in_doubt
        if cursor.mode == "meaning":
            members |= await self._near_enough(cursor, in_doubt)
        else:
            members |= await rematch(self.db, self.search, plan, in_doubt, cursor.ceiling)
        if traversals.hash_set(members) != cursor.set_hash:
            raise paging.restart("set_changed")

    async def _near_enough(self, cursor: Cursor, numbers: BitMap) -> BitMap:
        passing = await rematch(self.db, self.search, nearness.filters_alone(self.reader), numbers, cursor.ceiling)
        if not passing:
            return passing
        asked = await nearness.nearness_of(self.reader, self.embedding, cursor.ceiling)
        near = await asked.among(passing, len(passing))
        return BitMap(one.number for one in near if one.similarity >= (cursor.least_similarity or 0))

    async def _order(self, ranking: Ranking, numbers: BitMap, count: int) -> list[Place]:
        if self.by_activity:
            return await engine_order.latest_among(self.reader, numbers, count)
        return await engine_order.best_among(self.reader, ranking, numbers, count)

    async def _load(self, ranking: Ranking, places: Sequence[Place]) -> Results:
        parts = {place.number: place.part for place in places}
        unlocated = BitMap(number for number, part in parts.items() if part == fields.NO_PART)
        if unlocated and self.search.reads_transcripts:
            located = await engine_order.best_among(self.reader, ranking, unlocated, len(unlocated), [fields.PART_OF])
            parts |= {place.number: place.part for place in located}
        loaded = await load_page(self.db, self.search, list(parts.items()))
        async with budget.computing(self.reader.project):
            return Results(self.search, ranking, places, loaded)

    def _answer(self, cursor: Cursor, items: list[Item], spellings: Spellings) -> SessionPage:
        reached = self.reader.reached
        snapshot = Snapshot(ceiling=cursor.ceiling, pending=reached.watermark < reached.head, set_hash=cursor.set_hash)
        page = SessionPage(
            items=items, snapshot=snapshot, scope=self.search.scope, total=cursor.total, match_mode=cursor.mode
        )
        page.meaning = Meaning(used=cursor.least_similarity is not None, pending=self.embedding.pending)
        if cursor.total_with_all is not None:
            page.total_with_all = cursor.total_with_all
        if spellings or cursor.mode == "fuzzy":
            page.corrections = list(spelling.corrections(spellings))
        if self.parsed.hints:
            page.hints = self.parsed.hints
        if (offset := cursor.offset + len(items)) < cursor.total:
            page.next_cursor = cursors.seal(self.search.caller, self.purpose, cursor._replace(offset=offset))
        return page


def _short(generation: str) -> str:
    """Return the random end of a generation's name."""
    return generation.rpartition("-")[2]


def _disagreement() -> Unavailable:
    return Unavailable("The search index does not agree with the log. Try again, or run `backscroll verify --repair`.")
