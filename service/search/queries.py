"""Builds the engine query for a match. Nothing here does I/O.

A query matches four kinds of document: the head of each short session that matches; the parts that hold a term, which
score the long sessions and say where their previews lie; the heads of the long sessions that may match; and the
project's marker. The capturing script puts parts and heads together.
"""

from collections.abc import Callable, Iterator, Sequence

from pyroaring import BitMap

from mappings import fields
from service import access
from service.engine import Json
from service.filters import as_clauses
from service.search.clauses import Sources, any_of, constant, either, locate, phrase, term_clause
from service.search.request import Search
from service.search.terms import Match, Term

# Flags that a score carries above its relevance.
LONG_SESSION = 2048
HOLDS_WHOLE_TEXT = 512

IN_TITLE_BONUS = 16
ADJACENT_BONUS = 2
HINT_BOOST = 0.5

# The engine allows 1,024 clauses. A unit is 30 at most: one reading of a term, in each place where it stands.
_UNITS = 32
_MOST_TERMS = 65_536

Combine = Callable[[BitMap, BitMap], BitMap]


def split(match: Match) -> tuple[Match, list[tuple[Combine, Match]]]:
    """Split a match that is too large for one query into one that ranks, and others to combine its set with."""
    if sum(map(_units, (*match.required, *match.optional, *match.excluded, *match.hints))) <= _UNITS:
        return match, []
    empty = Match(match.mode, [], [], [])
    # Longer terms tend to be rarer, so they do the ranking.
    optional = sorted(match.optional, key=lambda term: -min(sum(map(len, term.words)), 12))
    first, *later = _groups([*match.required, *optional])
    required = len(match.required)
    ranking = empty._replace(
        required=first[:required], optional=[term for term in match.optional if term in first], whole=match.whole
    )
    others: list[tuple[Combine, Match]]
    if required:
        others = [
            (BitMap.intersection, empty._replace(required=group)) for group in _groups(match.required[len(first) :])
        ]
    else:
        others = [(BitMap.union, empty._replace(optional=group)) for group in later]
    return ranking, others + [(BitMap.difference, empty._replace(optional=group)) for group in _groups(match.excluded)]


def build(search: Search, match: Match, ceiling: int) -> Json:
    shelf, project = fields.shelf_of(search.project), str(search.project)
    sources = locate(shelf, search.sources)
    title = locate(shelf, (fields.TITLE,)) if fields.TITLE in search.sources else None
    allowed = {
        "bool": {
            "filter": [_listed(search), *as_clauses(search.filters)],
            "must_not": {"range": {fields.ADMITTED: {"gt": ceiling}}},
        }
    }
    is_part, is_long = {"term": {fields.PART_OF: project}}, {"term": {fields.LONG_HEAD_OF: project}}

    required = [_ranked(term, sources, title) for term in match.required]
    optional = [_ranked(term, sources, title) for term in match.optional]
    if optional:
        optional = [_needing_one(optional, [_ranked(term, sources, title) for term in match.hints])]
    needed, extra = (required, optional) if required else (optional, [])
    excluded = [any_of([term_clause(term, sources) for term in match.excluded])] if match.excluded else []
    # No word scores over 22 in a field, so dividing by the number of words keeps relevance far below the flags.
    share = 1 / sum(max(map(len, term.readings)) for term in (*match.required, *match.optional))
    # The 1 keeps rounding from losing the flag.
    bonus = HOLDS_WHOLE_TEXT + 1 if match.mode == "any" else ADJACENT_BONUS
    bonuses = [constant(phrase(match.whole, sources), bonus / share)] if match.whole else []

    def scored(must: list[Json], should: list[Json], among: Json, must_not: Sequence[Json] = ()) -> Json:
        return {"bool": {"must": must, "should": should, "filter": among, "must_not": must_not, "boost": share}}

    def anywhere(clause: Json) -> Json:
        """Match the head of a long session that has this in any part, or in its title."""
        in_a_part = {"has_child": {"type": fields.PART_RELATION, "query": {"bool": {"filter": [clause, is_part]}}}}
        return any_of([clause, in_a_part]) if title else in_a_part

    long: Json = {"must": constant(is_long, LONG_SESSION), "filter": [allowed]}
    if len(needed) == 1 and not excluded and not title:
        # One part settles the matter, so the join can be spared, and one clause serves short sessions and parts.
        texts = [scored(needed, [*extra, *bonuses], any_of([allowed, is_part]))]
    else:
        long["filter"] += map(anywhere, needed)
        long["must_not"] = list(map(anywhere, excluded))
        if title:
            long["should"] = scored([any_of([*required, *optional])], bonuses, is_long)
        texts = [
            scored(needed, [*extra, *bonuses], allowed, [*excluded, is_long] if title else excluded),
            scored([any_of([*required, *optional])], bonuses, is_part),
        ]
    # A `scripted_metric` keeps the first scorer that it is given, while Lucene changes scorers in the course of a plain
    # disjunction, and the script would then read wrong scores. This wrapper has one scorer throughout.
    return {"function_score": {"query": either([*texts, {"bool": long}, {"term": {fields.MARKER_OF: project}}])}}


def _listed(search: Search) -> Json:
    audiences = access.audiences_of(search.project, search.member, search.status)
    ways: list[Json] = [{"term": {fields.AUDIENCE: audience}} for audience in audiences]
    for start in range(0, len(search.granted), _MOST_TERMS):
        slots = {"terms": {fields.SLOT: list(map(fields.slot, search.granted[start : start + _MOST_TERMS]))}}
        in_project = any_of([{"term": {kind: str(search.project)}} for kind in (fields.HEAD_OF, fields.LONG_HEAD_OF)])
        ways.append({"bool": {"filter": [slots, in_project]}})
    return any_of(ways)


def _ranked(term: Term, sources: Sources, title: Sources | None) -> Json:
    """Each field has its own rarities, so only a fixed bonus puts a title above an opening message for certain."""
    clause = term_clause(term, sources)
    if title is None:
        return clause
    return {"bool": {"must": clause, "should": constant(term_clause(term, title), IN_TITLE_BONUS)}}


def _needing_one(optional: list[Json], hints: list[Json]) -> Json:
    return (
        {"bool": {"must": any_of(optional), "should": {"bool": {"should": hints, "boost": HINT_BOOST}}}}
        if hints
        else any_of(optional)
    )


def _units(term: Term) -> int:
    return len(term.readings) * (3 if term.kind == "prefix" else 1) + len(term.typos)


def _groups(terms: list[Term]) -> Iterator[list[Term]]:
    group: list[Term] = []
    for term in terms:
        if sum(map(_units, (*group, term))) > _UNITS:
            yield group
            group = []
        group.append(term)
    if group:
        yield group
