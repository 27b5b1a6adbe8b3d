"""The engine clause for one term: it matches the documents that hold the term in one of the sources searched."""

from functools import cache
from typing import NamedTuple

from mappings import analysis, fields
from mappings.index import ALTERNATIVES
from service.engine import Json
from service.search.terms import Term, Words

TYPED_FORM_BOOST = 0.5
PHRASE_BOOSTS = {"tool": 0.5, "system": 0.5}
RANKED_TYPOS = 16
RANKED_EXPANSIONS = 8
_WORDS_WITH_PREFIX = 6
_EVERY_EXPANSION = 2**31 - 1


class Sources(NamedTuple):
    """The fields in which a project has the text of the sources searched."""

    words: dict[str, float]
    """Each with its boost."""
    stems: list[str]
    forms: list[str]
    own_stems: list[str]
    """Where a word that is its own stem may stand, in place of `stems`."""


@cache
def locate(shelf: fields.Shelf, sources: tuple[str, ...]) -> Sources:
    words = {shelf.words(source): PHRASE_BOOSTS.get(source, 1) for source in sources}
    if sources == fields.ROLES:
        return Sources(words, [shelf.stems()], [shelf.forms()], [])
    own_stems = [shelf.words(source) for source in sources if source in fields.ROLES]
    return Sources(words, list(map(shelf.stems, sources)), list(words), own_stems)


def either(clauses: list[Json]) -> Json:
    """Match any clause, and score by the best."""
    return clauses[0] if len(clauses) == 1 else {"dis_max": {"queries": clauses}}


def any_of(clauses: list[Json]) -> Json:
    """Match any clause, and add their scores up."""
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses}}


def constant(clause: Json, score: float) -> Json:
    return {"constant_score": {"filter": clause, "boost": score}}


def term_clause(term: Term, sources: Sources) -> Json:
    clauses = [_reading(term, words, sources) for words in term.readings]
    if term.typos:
        clauses.append(_typos(term.typos, sources))
    return either(clauses)


def phrase(words: Words, sources: Sources, analyzer: str = "whitespace") -> Json:
    asked = {"query": " ".join(words), "analyzer": analyzer}
    return either([{"match_phrase": {field: asked | {"boost": boost}}} for field, boost in sources.words.items()])


def _reading(term: Term, words: Words, sources: Sources) -> Json:
    if term.kind == "prefix":
        return _prefix(words[0], sources) if len(words) == 1 else _phrase_and_prefix(words, sources)
    if len(words) > 1 and term.kind != "pair":
        return phrase(words, sources)
    word = "".join(words)
    stem = analysis.stem(word)
    stems = sources.stems + (sources.own_stems if sources.own_stems and analysis.stem(stem) == stem else [])
    if term.kind == "pair" or not analysis.has_endings(word):
        return _term(stems, stem, 1 + TYPED_FORM_BOOST)
    if term.kind != "word":
        return _term(sources.forms, word, 1 + TYPED_FORM_BOOST)
    typed = _term(sources.forms, word, TYPED_FORM_BOOST)
    return {"bool": {"must": _term(stems, stem, 1), "should": typed}}


def _term(names: list[str], value: str, boost: float) -> Json:
    return any_of([{"term": {field: {"value": value, "boost": boost}}} for field in names])


def _prefix(start: str, sources: Sources) -> Json:
    """Match every expansion, however many other projects add, and rank by the first few."""
    asked = {"value": start[: analysis.LONGEST_WORD]}
    every = any_of([{"prefix": {field: asked}} for field in sources.forms])
    if len(sources.forms) > 1:
        return every
    ranking = {"prefix": {sources.forms[0]: asked | {"rewrite": f"top_terms_blended_freqs_{RANKED_EXPANSIONS}"}}}
    return {"bool": {"must": every, "should": {"bool": {"must": ranking, "boost": 1 / RANKED_EXPANSIONS}}}}


def _phrase_and_prefix(words: Words, sources: Sources) -> Json:
    """Each word before a prefix counts against the engine's limit on clauses, so a plain phrase checks them all.

    That one alone scores. The other would add up the rarities of all its expansions, and so reach a score's flags.
    """
    asked = {"query": " ".join(words[-_WORDS_WITH_PREFIX:]), "max_expansions": _EVERY_EXPANSION}
    ending = either([{"match_phrase_prefix": {field: asked}} for field in sources.words])
    return {"bool": {"must": phrase(words[:-1], sources), "filter": ending}}


def _typos(typos: tuple[Words, ...], sources: Sources) -> Json:
    if len(typos) > 1:
        # The engine adds up the rarities of all the spellings, and this makes that a mean.
        mean = len(typos) / sum(map(len, typos))
        return {"bool": {"must": phrase(tuple(map("|".join, typos)), sources, ALTERNATIVES), "boost": mean}}
    # Only the spellings themselves match. Their stems would let a word that the caller may not read widen the search.
    # As alternatives they share one rarity, so a rare misspelling does not outrank the word that was meant.
    nearest = {"query": "|".join(typos[0][:RANKED_TYPOS]), "analyzer": ALTERNATIVES}
    ranked: list[Json] = [{"match": {field: nearest}} for field in sources.forms]
    others = typos[0][RANKED_TYPOS:]
    return any_of(ranked + [{"terms": {field: others, "boost": 0.01}} for field in sources.forms if others])
