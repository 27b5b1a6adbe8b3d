"""Orders sessions by BM25 or by activity. The ranking only orders a set: it never decides who is in it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, repeat
from math import log1p
from typing import NamedTuple

from pyroaring import BitMap

from mappings import fields
from service.search import clauses, terms
from service.search.clauses import NO_SPELLINGS, Spellings, any_of, constant, holding
from service.search.language import Group
from service.search.plan import MOST_KEYWORDS, MatchPlan
from service.search.reader import HEADS, Reader
from service.search.request import Search
from service.search.terms import Term
from service.storage.engine import Json

FIRST_WINDOW = 100
"""In documents. It is the same for every `limit`, so that the order is too."""
LARGEST_WINDOW = 10_000
MOST_TERMS = 32

# Terms' weights add up to 1, and a term scores less than 1.5 in a field.
WHOLE_TEXT_BONUS = 16
"""Above any relevance. A long text earns it for each of several windows, since a paste is seldom quite the same."""
WHOLE_TEXT_WINDOWS = 4
ADJACENT_BONUS = 0.5
IN_TITLE_BONUS = 2
SECOND_PART_SHARE = 0.15
"""A long session that returns to the subject is more about it."""
LEAST_SCORE = 1e-6
CHARACTER_SHARE = 0.5
"""How much a single Chinese or Japanese character counts in a question, beside a pair of the same rarity."""


class Place(NamedTuple):
    """A session in an order, with the key of its best part, or `NO_PART` if that is not known yet."""

    number: int
    part: int = fields.NO_PART
    relevance: float = 0
    tier: float = 0
    """How many windows of the whole text it holds. A higher tier comes first, whatever the relevance."""
    by_meaning: bool = False
    """It owes its place more to its meaning than to its words."""
    similarity: float = 0


class Ranking(NamedTuple):
    plan: MatchPlan
    weights: Mapping[Term, float]
    unknown: Sequence[Term] = ()
    """The terms that none of the caller's sessions holds."""
    spellings: Spellings = NO_SPELLINGS


def in_order(places: Sequence[Place], word_weight: float, bonuses: Iterable[float] = ()) -> list[Place]:
    """Order by similarity and words together. The best relevance counts 1, and each place's bonus is added to that."""
    highest = max(place.relevance for place in places) or 1
    scores = {
        place: round(place.similarity + word_weight * (place.relevance / highest + bonus), 5)
        for place, bonus in zip(places, chain(bonuses, repeat(0)), strict=False)
    }
    return sorted(places, key=lambda place: (-place.tier, -scores[place], place.number))


async def weigh(reader: Reader, plan: MatchPlan) -> Ranking:
    """Weigh terms by their rarity among the caller's documents. The engine's own statistics count everyone's."""
    left = plan.terms
    while True:
        ranking = await _weigh(reader, plan, chosen := _most_telling(reader.search, left))
        left = [term for term in left if term not in chosen]
        if ranking.weights or not (chosen and left) or plan.required:
            return ranking


async def _weigh(reader: Reader, plan: MatchPlan, chosen: list[Term]) -> Ranking:
    characters = [one for term in chosen for one in terms.characters(term) if plan.optional and one not in chosen]
    counted = [*chosen, *list(dict.fromkeys(characters))[:MOST_TERMS]]
    if len(counted) < 2:
        return Ranking(plan, dict.fromkeys(counted, 1))
    holders = ({"bool": {"filter": [reader.allowed, clauses.possibly_holding(reader.search, one)]}} for one in counted)
    total, *counts = await reader.count_each([reader.allowed, *holders])
    rarities = {
        term: log1p((max(total - count, 0) + 0.5) / (count + 0.5)) * (1 if term in chosen else CHARACTER_SHARE)
        for term, count in zip(counted, counts, strict=True)
        if count
    }
    whole = sum(rarities.values())
    weights = {term: round(rarity / whole, 6) for term, rarity in rarities.items()}
    return Ranking(plan, weights, [term for term in chosen if term not in weights])


def _most_telling(search: Search, asked: Sequence[Term]) -> list[Term]:
    """Longer terms tend to be rarer, so they rank for a long query."""
    longest = sorted(asked, key=lambda term: -min(sum(map(len, term.words)), 12))[:MOST_TERMS]
    spent = accumulate(clauses.count_clauses(search.whole_session(), (term,)) for term in longest)
    return [term for term, count in zip(longest, spent, strict=True) if count <= clauses.MOST_CLAUSES // 3]


async def best(reader: Reader, ranking: Ranking) -> list[Place]:
    """Return the sessions of the best documents that have all the required terms. The engine skips the rest."""
    plan, search = ranking.plan, reader.search
    if not ranking.weights or any({*group} <= {*ranking.unknown} for group in plan.required):
        return []
    excluded = [term for term in plan.excluded if _is_plain(term)][:4]
    # The engine skips far more in one flat sum than in a `must` for each word, so a filter requires keywords.
    keywords = plan.required if _are_keywords(plan) else ()
    query = _scoring(reader, ranking, () if keywords else plan.required)
    query["filter"] = [reader.allowed, *_in_searched_messages(search, plan)]
    query["filter"] += [clauses.possibly_holding(search, term) for (term,) in keywords]
    if not ranking.weights.keys() <= {*plan.terms}:  # Single characters add to a score, and make no match.
        held = [clauses.possibly_holding(search, term) for term in plan.terms if term in ranking.weights]
        query["filter"].append(any_of(held) if held else {"match_none": {}})
    query["must_not"] = [holding(search.whole_session(), [(term,)]) for term in excluded]
    return await _by_score(reader, {"query": {"bool": query}, "size": FIRST_WINDOW})


async def best_among(
    reader: Reader, ranking: Ranking, numbers: BitMap, count: int, kinds: Sequence[str] = (*HEADS, fields.PART_OF)
) -> list[Place]:
    """Order the best `count` of these sessions. Those in which the engine finds no term come last."""
    query = _scoring(reader, ranking, ())
    # A member may hold only a spelling that the sample lacked.
    typos = [term for term in ranking.plan.terms if term.fuzzy]
    query["should"] += [constant(clauses.possibly_holding(reader.search, term), LEAST_SCORE) for term in typos]
    query["filter"] = [reader.among(numbers, kinds), *_in_searched_messages(reader.search, ranking.plan)]
    count = min(count, len(numbers), LARGEST_WINDOW)
    body = {"query": {"bool": query}, "size": count, "collapse": {"field": fields.NUMBER_COLUMN}}
    return _filled(await _by_score(reader, body), numbers, count)


async def latest_among(reader: Reader, numbers: BitMap, count: int) -> list[Place]:
    count = min(count, len(numbers), LARGEST_WINDOW)
    body = {"query": reader.among(numbers, HEADS), "size": count}
    hits = await _sorted(reader, body, {fields.LAST_ACTIVITY_AT: "desc"})
    return _filled([Place(number, part) for _, number, part in hits], numbers, count)


def _filled(places: list[Place], numbers: BitMap, count: int) -> list[Place]:
    rest = (numbers - BitMap(place.number for place in places))[: count - len(places)] if len(places) < count else ()
    return [*places, *map(Place, rest)]


async def _sorted(reader: Reader, body: Json, by: Json | str) -> list[tuple[float, int, int]]:
    """Return each document's value to sort by, its session's number and its part."""
    order = {"sort": [by, fields.NUMBER_COLUMN, fields.PART], "stored_fields": "_none_"}
    answer = await reader.ask(body | order, "hits.hits.sort")
    return [hit["sort"] for hit in answer.get("hits", {}).get("hits", ())]


async def _by_score(reader: Reader, body: Json) -> list[Place]:
    documents: dict[int, list[Place]] = {}
    for score, number, part in await _sorted(reader, body, "_score"):
        tier, relevance = divmod(score, WHOLE_TEXT_BONUS)
        documents.setdefault(number, []).append(Place(number, part, relevance, tier))
    places = [
        best._replace(relevance=best.relevance + SECOND_PART_SHARE * others[0].relevance) if others else best
        for best, *others in documents.values()
    ]
    return sorted(places, key=lambda place: (-place.tier, -place.relevance))


def _scoring(reader: Reader, ranking: Ranking, required: Sequence[Group]) -> Json:
    """Return the inside of a `bool` query that needs each required group, or else any term."""
    plan, search = ranking.plan, reader.search
    scored = {term: _term_scoring(search, term, weight, ranking.spellings) for term, weight in ranking.weights.items()}
    must = [any_of(found) for group in required if (found := [one for term in group for one in scored.get(term, ())])]
    taken = {term for group in required for term in group}
    should = [clause for term in scored if term not in taken for clause in scored[term]]
    if plan.whole:
        windows = clauses.phrase_windows(search, plan.whole, WHOLE_TEXT_WINDOWS)
        if len(windows) == 1:  # Its words may all be common. By itself, it would be looked for in everyone's documents.
            windows = [{"bool": {"filter": [reader.allowed, *windows]}}]
        should += [constant(one, WHOLE_TEXT_BONUS if plan.mode == "any" else ADJACENT_BONUS) for one in windows]
    return {"must": must, "should": should, "minimum_should_match": int(bool(should) and not must)}


def _term_scoring(search: Search, term: Term, weight: float, spellings: Spellings) -> list[Json]:
    scoring = clauses.scoring(search, term, weight, spellings)
    if not search.reads_transcripts:  # A title counts more than an opening message, whatever their lengths.
        scoring.append(constant(clauses.possibly_holding(search, term, [fields.TITLE]), weight * IN_TITLE_BONUS))
    return scoring


def _in_searched_messages(search: Search, plan: MatchPlan) -> list[Json]:
    """Scores count all of a document's messages. This leaves out documents whose terms are all in the wrong ones."""
    if not (search.messages.is_narrowed or search.within_message):
        return []
    groups = plan.needed if search.within_message or len(plan.needed) < 2 else [tuple(plan.terms)]
    is_cheap = len(plan.terms) <= 8 and all(map(_is_plain, plan.terms)) and clauses.fit_one_message(search, groups)
    return [holding(search, groups if is_cheap else [])]


def _are_keywords(plan: MatchPlan) -> bool:
    are_words = all(len(group) == 1 and group[0].kind == "word" and _is_plain(group[0]) for group in plan.required)
    return are_words and 1 < len(plan.required) <= MOST_KEYWORDS


def _is_plain(term: Term) -> bool:
    return not (clauses.expands(term) or clauses.is_long(term))
