"""The engine clauses for terms: those that decide which documents match, and those that score them. No I/O."""

from collections.abc import Mapping, Sequence
from math import prod
from types import MappingProxyType

from mappings import fields
from mappings.fields import FieldGroup
from mappings.tokens import MESSAGE_START
from service.search import terms
from service.search.language import Group
from service.search.request import Messages, Search
from service.search.terms import Lookup, Term
from service.storage.engine import Json

LONGEST_PHRASE = 32
"""In words. So many fit in the overlap of two pieces of a message. A longer phrase is checked against the text."""
MOST_CLAUSES = 900
"""The engine allows 1,024 in a query, some of which go to access and the filters."""
_MOST_EXPANSIONS = 1_000
_MOST_COMBINATIONS = 64

TYPED_FORM_BOOST = 0.5
GROUP_BOOSTS = {fields.BACKGROUND: 0.5}
TYPO_DISCOUNT = 0.25
"""How much a near spelling counts for each edit."""

Spellings = Mapping[Term, Mapping[tuple[str, ...], float]]
"""For a term that allows typos: spellings that the caller's sessions hold, each with its weight."""
NO_SPELLINGS: Spellings = MappingProxyType({})


def any_of(clauses: Sequence[Json]) -> Json:
    """Match any clause, and add their scores up."""
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses, "minimum_should_match": 1}}


def all_of(clauses: Sequence[Json]) -> Json:
    return clauses[0] if len(clauses) == 1 else {"bool": {"must": clauses}}


def constant(clause: Json, score: float) -> Json:
    return {"constant_score": {"filter": clause, "boost": score}}


def _best_of(clauses: Sequence[Json]) -> Json:
    return clauses[0] if len(clauses) == 1 else {"dis_max": {"queries": clauses}}


def holding(search: Search, groups: Sequence[Group]) -> Json:
    """Match the documents in which one of the messages searched holds a term of each group."""
    clauses = []
    for where in search.field_groups:
        markers = _markers(search.messages, where)
        if len(groups) == 1 and not markers:
            clauses += [clause for term in groups[0] for clause in _anywhere(term, where)]
            continue
        rules = [*markers, *(_either([r for term in group for r in _rules(term, where)]) for group in groups)]
        in_one_message = {"not_containing": {"match": {"query": MESSAGE_START}}}
        rule = {"all_of": {"intervals": rules, "filter": in_one_message}} if len(rules) > 1 else None
        clauses.append({"intervals": {where.words: rule or (rules or [{"match": {"query": MESSAGE_START}}])[0]}})
    return any_of(clauses)


def possibly_holding(search: Search, term: Term, within: Sequence[FieldGroup] = ()) -> Json:
    """Match every document that holds a term, and perhaps others, whatever the term's length and expansions."""
    return any_of([clause for where in within or search.field_groups for clause in _without_positions(term, where)])


def is_long(term: Term) -> bool:
    return any(len(lookup.tokens) > LONGEST_PHRASE for lookup in term.lookups)


def expands(term: Term) -> bool:
    return term.fuzzy or any(lookup.prefix for lookup in term.lookups)


def count_clauses(search: Search, group: Group) -> int:
    """Return the most that a group can count towards `MOST_CLAUSES`."""
    markers = 5 + len(search.messages.tools) if search.messages.is_narrowed or search.within_message else 0
    leaves = sum(
        min(len(lookup.tokens), LONGEST_PHRASE) if markers or expands(term) or is_long(term) else 1
        for term in group
        for lookup in (*term.lookups, *term.lookups[: term.fuzzy])
    )
    return len(search.field_groups) * (leaves + markers)


def fit_one_message(search: Search, groups: Sequence[Group]) -> bool:
    """Say whether the engine can look for these groups together. It tries each combination of their phrases."""
    ways = (1 + sum(len(one.tokens) > 1 for term in group for one in term.lookups) for group in groups)
    return prod(ways) <= _MOST_COMBINATIONS and sum(count_clauses(search, one) for one in groups) <= MOST_CLAUSES


def scoring(search: Search, term: Term, weight: float, spellings: Spellings) -> list[Json]:
    """Return clauses of which a document that holds the term matches some. Their scores add up to its relevance."""
    exact = [one for one in term.lookups if not one.prefix and len(one.tokens) <= LONGEST_PHRASE]
    typed = term.typed if term.kind != "prefix" and not is_long(term) else None
    clauses = []
    for where in search.field_groups:
        boost = weight * GROUP_BOOSTS.get(where, 1)
        if exact:
            share = 1 if typed else 1 + TYPED_FORM_BOOST
            clauses.append(_best_of([_scored(lookup, where, boost * share) for lookup in exact]))
        if typed:
            clauses.append(_scored(typed, where, boost * TYPED_FORM_BOOST))
        for words, share in spellings.get(term, {}).items():
            clauses.append(_scored(Lookup("words", words), where, boost * share))
    # Which words a prefix or a typo expands to depends on text that the caller may not read, so all score alike.
    if is_long(term) or (expands(term) and term not in spellings):
        clauses.append(constant(possibly_holding(search, term), weight * TYPO_DISCOUNT**term.fuzzy))
    if term.fuzzy and term not in spellings and 2 in map(terms.edits, term.words):
        nearest = [all_of([_near(word, where, 1) for word in term.words]) for where in search.field_groups]
        clauses.append(constant(any_of(nearest), weight * TYPO_DISCOUNT))
    return clauses


def phrase_windows(search: Search, term: Term, most: int) -> list[Json]:
    """Return clauses for a phrase, or for evenly spaced stretches of a long one, in any of its readings."""
    stretches = zip(*(_windows(lookup.tokens, most) for lookup in term.lookups), strict=False)
    return [
        any_of([_exactly(Lookup("words", words), where) for where in search.field_groups for words in {*readings}])
        for readings in stretches
    ]


def _windows(words: tuple[str, ...], most: int) -> list[tuple[str, ...]]:
    if len(words) <= LONGEST_PHRASE:
        return [words]
    size = LONGEST_PHRASE // 2
    return [words[start : start + size] for start in ((len(words) - size) * n // (most - 1) for n in range(most))]


def _field(lookup: Lookup, where: FieldGroup) -> str:
    return where.stems if lookup.field == "stems" else where.words


def _exactly(lookup: Lookup, where: FieldGroup, **options: float) -> Json:
    if len(lookup.tokens) == 1:
        return {"term": {_field(lookup, where): {"value": lookup.tokens[0], **options}}}
    return {"match_phrase": {_field(lookup, where): {"query": " ".join(lookup.tokens), **options}}}


def _scored(lookup: Lookup, where: FieldGroup, boost: float) -> Json:
    """The engine scores a phrase once for each of its words."""
    return _exactly(lookup, where, boost=boost / len(lookup.tokens))


def _anywhere(term: Term, where: FieldGroup) -> list[Json]:
    expands_in_phrase = term.fuzzy and len(term.words) > 1
    if expands_in_phrase or any(lookup.prefix and len(lookup.tokens) > 1 for lookup in term.lookups):
        return [{"intervals": {where.words: _either(_rules(term, where))}}]
    return _without_positions(term, where)


def _without_positions(term: Term, where: FieldGroup) -> list[Json]:
    """Return clauses of which a term needs one. They do not check where a prefix or a typo stands in a phrase."""
    ways = []
    for lookup in term.lookups:
        lead = lookup.tokens[: len(lookup.tokens) - lookup.prefix]
        needed = [_exactly(Lookup(lookup.field, words), where) for words in dict.fromkeys(_windows(lead, 3)) if words]
        ways.append(all_of(needed + [{"prefix": {_field(lookup, where): lookup.tokens[-1]}}] * lookup.prefix))
    return ways + [all_of([_near(word, where) for word in term.words])] * term.fuzzy


def _near(word: str, where: FieldGroup, most_edits: int = 2) -> Json:
    # Unlike the default, this rewrite follows every near spelling, and in constant memory.
    edits = min(terms.edits(word), most_edits)
    return {"fuzzy": {where.words: {"value": word, "fuzziness": edits, "rewrite": "constant_score"}}}


def _rules(term: Term, where: FieldGroup) -> list[Json]:
    """Return the `intervals` rules of which a term needs one. They can raise `TooManyExpansions`."""
    rules = []
    for lookup in term.lookups:
        field, lead = {"use_field": _field(lookup, where)}, lookup.tokens[: len(lookup.tokens) - lookup.prefix]
        steps: list[Json] = [{"match": {"query": " ".join(lead), "max_gaps": 0, "ordered": True} | field}] * bool(lead)
        if lookup.prefix:
            steps.append({"wildcard": {"pattern": lookup.tokens[-1] + "*", "max_expansions": _MOST_EXPANSIONS} | field})
        rules.append(_in_a_row(steps))
    if term.fuzzy:
        rules.append(_in_a_row([_near_rule(word) for word in term.words]))
    return rules


def _near_rule(word: str) -> Json:
    edits = terms.edits(word)
    return {"fuzzy": {"term": word, "fuzziness": edits}} if edits else {"match": {"query": word}}


def _in_a_row(rules: list[Json]) -> Json:
    return rules[0] if len(rules) == 1 else {"all_of": {"intervals": rules, "max_gaps": 0, "ordered": True}}


def _either(rules: list[Json]) -> Json:
    return rules[0] if len(rules) == 1 else {"any_of": {"intervals": rules}}


def _markers(searched: Messages, where: FieldGroup) -> list[Json]:
    """Return rules for the tokens that stand at the start of a message that is searched."""
    roles = [role for role, group in fields.GROUP_BY_ROLE.items() if group == where]
    choices = [
        [fields.role_token(role) for role in roles if role in searched.roles] * (not {*roles} <= {*searched.roles}),
        [fields.tool_token(name) for name in searched.tools],
        [fields.ERROR_TOKEN] * searched.errors_only,
    ]
    return [_either([{"match": {"query": token}} for token in tokens]) for tokens in choices if tokens]
