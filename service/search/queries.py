"""Builds the engine query for a match. Nothing here does I/O.

A query matches the head of each short session that matches, the pieces of long sessions that hold a term, and the
project's marker. A long session's pieces are its parts and its head. A piece's score says which terms it holds, so the
capturing script can put a session together without a join.
"""

from collections.abc import Callable
from typing import NamedTuple

from pyroaring import BitMap

from mappings import fields
from service import access
from service.engine import MOST_TERMS, Json
from service.filters import as_clauses
from service.search.clauses import Sources, any_of, constant, either, locate, phrase, term_clause
from service.search.request import Search
from service.search.terms import Match, Term
from service.structs.common import MatchMode

# Flags that a score carries above its relevance. A score has 24 bits, so each further one blurs the relevance.
HOLDS_WHOLE_TEXT = 512
IS_LONG_HEAD = 1024
HOLDS_FIRST_TERM = 2048
"""Twice this for the second required term, and so on."""
_MOST_REQUIRED = 8

IN_TITLE_BONUS = 16
ADJACENT_BONUS = 2
HINT_BOOST = 0.5

# The engine allows 1,024 clauses. A unit is 30 at most: one reading of a term, in each place where it stands.
_UNITS = 32

Combine = Callable[[BitMap, BitMap], BitMap]


class Asked(NamedTuple):
    """What one engine request is to match."""

    match: Match
    long_only: bool = False


class Split(NamedTuple):
    """A match as several engine requests."""

    ranking: Match
    widening: list[Asked]
    """Each adds its sessions to the set."""
    narrowing: list[tuple[Combine, Asked]]


def split(match: Match) -> Split:
    """Split a match into one that fits in a query and ranks, and others to combine its set with."""
    if _fits(match):
        # The ranking query sees a long session piece by piece, and another piece may hold an excluded term.
        excluded = Asked(Match(match.mode, [], match.excluded, []), long_only=True)
        return Split(match, [], [(BitMap.difference, excluded)] if match.excluded else [])
    # Longer terms tend to be rarer, so they do the ranking.
    optional = sorted(match.optional, key=lambda term: -min(sum(map(len, term.words)), 12))
    first, *later = _groups(match.mode, match.required, optional)
    ranking = first._replace(optional=[term for term in match.optional if term in first.optional], whole=match.whole)
    narrowing: list[tuple[Combine, Asked]] = [
        *((BitMap.intersection, Asked(group._replace(optional=[]))) for group in later if group.required),
        *((BitMap.difference, Asked(group)) for group in _groups(match.mode, [], match.excluded)),
    ]
    return Split(ranking, [] if match.required else list(map(Asked, later)), narrowing)


def flags_needed(match: Match) -> int:
    """Return the terms' flags that a long session's pieces must have between them, as a mask from bit 0."""
    return (1 << len(match.required)) - 1 if len(match.required) > 1 else 0


def build(search: Search, asked: Asked) -> Json:
    match, long_only = asked
    shelf, project = fields.shelf_of(search.project), str(search.project)
    sources = locate(shelf, search.sources)
    title = locate(shelf, (fields.TITLE,)) if fields.TITLE in search.sources else None
    allowed = [_listed(search), *as_clauses(search.filters)]
    is_part, is_long_head = {"term": {fields.PART_OF: project}}, {"term": {fields.LONG_HEAD_OF: project}}
    is_piece = any_of([is_part, is_long_head]) if title else is_part

    # No word scores over 22 in a field, so dividing by the number of words keeps relevance below the flags.
    share = 1 / sum(max(map(len, term.readings)) for term in (*match.required, *match.optional))
    required = [_ranked(term, sources, title) for term in match.required]
    optional = [_ranked(term, sources, title) for term in match.optional]
    if optional:
        optional = [_needing_one(optional, [_ranked(term, sources, title) for term in match.hints])]
    needed, extra = (required, optional) if required else (optional, [])
    text = _scaled(needed, share)
    if flags_needed(match):
        flagged = [_plus(_scaled([clause], share), HOLDS_FIRST_TERM << place) for place, clause in enumerate(needed)]
        text = either([text, {"bool": {"must": any_of(flagged), "filter": is_piece}}])

    bonuses = [_scaled(extra, share)] if extra else []
    if match.whole:
        # The 1 keeps rounding from losing the flag.
        bonus = HOLDS_WHOLE_TEXT + 1 if match.mode == "any" else ADJACENT_BONUS
        bonuses.append(constant(phrase(match.whole, sources), bonus))
    if title:
        bonuses.append(constant(is_long_head, IS_LONG_HEAD))
    excluded = [term_clause(term, sources) for term in match.excluded]
    among = [*allowed, is_piece] if long_only else allowed
    kinds: list[Json] = [
        {"bool": {"must": text, "should": bonuses, "filter": among, "must_not": excluded}},
        {"term": {fields.MARKER_OF: project}},
    ]
    if search.by_recency:  # Only its head knows when a session was last active.
        kinds.append({"bool": {"must": constant(is_long_head, IS_LONG_HEAD), "filter": allowed}})
    # A `scripted_metric` keeps the first scorer that it is given, while Lucene changes scorers in the course of a plain
    # disjunction, and the script would then read wrong scores. This wrapper has one scorer throughout.
    return {"function_score": {"query": either(kinds)}}


def _scaled(clauses: list[Json], share: float) -> Json:
    return clauses[0] if share == 1 else {"bool": {"must": clauses, "boost": share}}


def _plus(clause: Json, flag: int) -> Json:
    return {"function_score": {"query": clause, "weight": flag, "boost_mode": "sum"}}


def _listed(search: Search) -> Json:
    audiences = access.audiences_of(search.project, search.member, search.status)
    ways: list[Json] = [{"term": {fields.AUDIENCE: audience}} for audience in audiences]
    for start in range(0, len(search.granted), MOST_TERMS):
        numbers = {"terms": {fields.NUMBER: search.granted[start : start + MOST_TERMS]}}
        kinds = (fields.HEAD_OF, fields.LONG_HEAD_OF, fields.PART_OF)
        ways.append({"bool": {"filter": [numbers, any_of([{"term": {kind: str(search.project)}} for kind in kinds])]}})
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


def _fits(match: Match) -> bool:
    terms = (*match.required, *match.optional, *match.excluded, *match.hints)
    return len(match.required) <= _MOST_REQUIRED and sum(map(_units, terms)) <= _UNITS


def _groups(mode: MatchMode, required: list[Term], optional: list[Term]) -> list[Match]:
    """Deal the terms, in order, into matches that each fit."""
    groups: list[Match] = []
    for place, term in enumerate((*required, *optional)):
        alone = Match(mode, [term], [], []) if place < len(required) else Match(mode, [], [term], [])
        joined = groups and Match(mode, groups[-1].required + alone.required, groups[-1].optional + alone.optional, [])
        if joined and _fits(joined):
            groups[-1] = joined
        else:
            groups.append(alone)
    return groups
