"""Builds the engine query for a match. Nothing here does I/O.

A query matches three kinds of document: the head of each matching session, whether or not the caller may see it; the
parts that hold a term, so that a preview knows which to load; and the project's marker. A score carries two flags
above its relevance, which is kept below both.
"""

from collections.abc import Iterator
from typing import Literal

from mappings import fields
from service import access
from service.engine import Json
from service.filters import as_clauses
from service.search.clauses import Sources, any_of, constant, either, locate, phrase, term_clause
from service.search.request import Search
from service.search.terms import Match, Term

LISTED = 1024
"""The flag of a head that the caller may see."""
HOLDS_WHOLE_TEXT = 512

IN_TITLE_BONUS = 16
ADJACENT_BOOST = 0.5
HINT_BOOST = 0.5

# The engine allows 1,024 clauses. A unit is 24 at most: a reading in four roles, in a head and twice in its parts.
_UNITS = 36
_MOST_TERMS = 65_536


def split(match: Match) -> tuple[Match, list[tuple[Literal["and", "or", "not"], Match]]]:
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
    others: list[tuple[Literal["and", "or", "not"], Match]]
    if required:
        others = [("and", empty._replace(required=group)) for group in _groups(match.required[len(first) :])]
    else:
        others = [("or", empty._replace(optional=group)) for group in later]
    return ranking, others + [("not", empty._replace(optional=group)) for group in _groups(match.excluded)]


def build(search: Search, match: Match, ceiling: int) -> Json:
    shelf, project = fields.shelf_of(search.project), str(search.project)
    sources = locate(shelf, search.sources)
    title = locate(shelf, (fields.TITLE,)) if fields.TITLE in search.sources else None
    in_project_parts = {"term": {fields.PART_OF: project}}

    def anywhere(clause: Json) -> Json:
        """Match the head of a session that has it in its own text or in any part, and score by the best."""
        in_part = {"bool": {"must": clause, "filter": in_project_parts}}
        return either([clause, {"has_child": {"type": fields.PART_RELATION, "query": in_part, "score_mode": "max"}}])

    required = [_ranked(term, sources, title) for term in match.required]
    optional = [_ranked(term, sources, title) for term in match.optional]
    hints = [_ranked(term, sources, title) for term in match.hints]
    loose = _needing_one(optional, hints) if optional else None
    # Terms that must all occur may do so in different parts. Of the others, the best part is what counts.
    must = [anywhere(clause) for clause in required]
    should = [anywhere(loose)] if loose else []
    if not must:
        must, should = should, []
    # No word scores over 22 in a field, so dividing by the number of words keeps relevance far below the flags.
    words = sum(max(map(len, term.readings)) for term in (*match.required, *match.optional))
    relevance: Json = {"bool": {"must": must, "should": should, "boost": 1 / words}}
    bonuses = [_whole_text(match, sources)] if match.whole else []

    audiences: list[Json] = [
        {"term": {fields.AUDIENCE: name}} for name in access.audiences_of(search.member, search.status)
    ]
    for numbers in range(0, len(search.granted), _MOST_TERMS):
        audiences.append({"terms": {fields.SLOT: list(map(fields.slot, search.granted[numbers:][:_MOST_TERMS]))}})
    heads: Json = {
        "must": relevance,
        "should": [constant(any_of(audiences), LISTED), *map(anywhere, bonuses)],
        "filter": [{"term": {fields.HEAD_OF: project}}, *as_clauses(search.filters)],
        "must_not": [{"range": {fields.ADMITTED: {"gt": ceiling}}}],
    }
    if match.excluded:
        heads["must_not"].append(anywhere(any_of([term_clause(term, sources) for term in match.excluded])))
    documents = [{"bool": heads}, {"term": {fields.MARKER_OF: project}}]
    if search.scope == "transcripts":
        parts = {
            "must": any_of([*required, *([loose] if loose else [])]),
            "should": bonuses,
            "filter": in_project_parts,
        }
        documents.append({"bool": parts})
    # A `scripted_metric` keeps the first scorer that it is given, while Lucene changes scorers in the course of a plain
    # disjunction, and the script would then read wrong scores. This wrapper has one scorer throughout.
    return {"function_score": {"query": either(documents)}}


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


def _whole_text(match: Match, sources: Sources) -> Json:
    in_order = phrase(match.whole, sources)
    if match.mode == "any":
        return constant(in_order, HOLDS_WHOLE_TEXT)
    return {"bool": {"must": in_order, "boost": ADJACENT_BOOST / len(match.whole)}}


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
