"""Builds the engine query for a match. Nothing here does I/O.

A query matches four kinds of document: the head of each short session that matches; the head of each long one, whose
parts are consulted through the join; the parts that hold a term, which score the long sessions and say where their
previews lie; and the project's marker.
"""

from collections.abc import Callable, Iterator

from pyroaring import BitMap

from mappings import fields
from service import access
from service.engine import Json
from service.filters import as_clauses
from service.search.clauses import Sources, any_of, constant, either, locate, phrase, term_clause
from service.search.request import Search
from service.search.terms import Match, Term

# Flags that a score carries above its relevance. The query adds 1 to each, so that rounding cannot lose one.
LONG_SESSION = 2048
HOLDS_WHOLE_TEXT = 512

IN_TITLE_BONUS = 16
ADJACENT_BOOST = 0.5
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
    allowed = [_listed(search), *as_clauses(search.filters)]
    admitted_later = {"range": {fields.ADMITTED: {"gt": ceiling}}}
    in_parts = {"term": {fields.PART_OF: project}}

    required = [_ranked(term, sources, title) for term in match.required]
    optional = [_ranked(term, sources, title) for term in match.optional]
    if optional:
        optional = [_needing_one(optional, [_ranked(term, sources, title) for term in match.hints])]
    needed, extra = (required, optional) if required else (optional, [])
    excluded = [any_of([term_clause(term, sources) for term in match.excluded])] if match.excluded else []
    # No word scores over 22 in a field, so dividing by the number of words keeps relevance far below the flags.
    share = 1 / sum(max(map(len, term.readings)) for term in (*match.required, *match.optional))
    bonuses = [_whole_text(match, sources, share)] if match.whole else []

    def anywhere(clause: Json) -> Json:
        """Match the head of a long session that has this in any part, or in its title."""
        in_a_part = {"has_child": {"type": fields.PART_RELATION, "query": {"bool": {"filter": [clause, in_parts]}}}}
        return any_of([clause, in_a_part]) if title else in_a_part

    short = {
        "must": needed,
        "should": [*extra, *bonuses],
        "filter": [{"term": {fields.HEAD_OF: project}}, *allowed],
        "must_not": [admitted_later, *excluded],
    }
    long = {
        "must": constant({"term": {fields.LONG_HEAD_OF: project}}, (LONG_SESSION + 1) / share),
        "should": [*required, *optional, *bonuses] if title else [],
        "filter": [*allowed, *map(anywhere, needed)],
        "must_not": [admitted_later, *map(anywhere, excluded)],
    }
    parts = {"must": any_of([*required, *optional]), "should": bonuses, "filter": in_parts}
    documents = [{"bool": kind | {"boost": share}} for kind in (short, long, parts)]
    # A `scripted_metric` keeps the first scorer that it is given, while Lucene changes scorers in the course of a plain
    # disjunction, and the script would then read wrong scores. This wrapper has one scorer throughout.
    return {"function_score": {"query": either([*documents, {"term": {fields.MARKER_OF: project}}])}}


def _listed(search: Search) -> Json:
    ways: list[Json] = [{"term": {fields.AUDIENCE: name}} for name in access.audiences_of(search.member, search.status)]
    slots = list(map(fields.slot, search.granted))
    ways += [
        {"terms": {fields.SLOT: slots[start : start + _MOST_TERMS]}} for start in range(0, len(slots), _MOST_TERMS)
    ]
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


def _whole_text(match: Match, sources: Sources, share: float) -> Json:
    in_order = phrase(match.whole, sources)
    if match.mode == "any":
        return constant(in_order, (HOLDS_WHOLE_TEXT + 1) / share)
    return {"bool": {"must": in_order, "boost": ADJACENT_BOOST}}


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
