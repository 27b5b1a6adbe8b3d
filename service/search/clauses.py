"""The engine clause for one term: it matches the documents that hold the term in one of the sources searched."""

from mappings import analysis, fields
from mappings.index import ALTERNATIVES
from service.engine import Json
from service.search.terms import Term, Words

TYPED_FORM_BOOST = 0.3
PHRASE_BOOSTS = {"tool": 0.5, "system": 0.5}
RANKED_TYPOS = 16
RANKED_EXPANSIONS = 8
_EVERY_EXPANSION = 2**31 - 1

Sources = tuple[str, ...]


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
    return either(
        [
            {"match_phrase": {fields.words(source): asked | {"boost": PHRASE_BOOSTS.get(source, 1)}}}
            for source in sources
        ]
    )


def form_fields(sources: Sources) -> list[str]:
    return [fields.TRANSCRIPT_FORMS] if sources == fields.ROLES else [fields.words(source) for source in sources]


def _stem_fields(sources: Sources) -> list[str]:
    return [fields.TRANSCRIPT_STEMS] if sources == fields.ROLES else [fields.stems(source) for source in sources]


def _reading(term: Term, words: Words, sources: Sources) -> Json:
    if term.kind == "pair":
        return any_of([{"term": {field: "".join(words)}} for field in _stem_fields(sources)])
    if term.kind == "prefix":
        return _prefix(words[0], sources) if len(words) == 1 else _phrase_and_prefix(words, sources)
    if len(words) > 1:
        return phrase(words, sources)
    if term.kind != "word":
        return _typed(words[0], sources, 1)
    stems = any_of([{"term": {field: analysis.stem(words[0])}} for field in _stem_fields(sources)])
    if not (words[0].isascii() and words[0].isalpha()):
        return stems  # It has no other form to outrank.
    return {"bool": {"must": stems, "should": _typed(words[0], sources, TYPED_FORM_BOOST)}}


def _typed(word: str, sources: Sources, boost: float) -> Json:
    if len(word) > analysis.LONGEST_WORD:
        return any_of([{"term": {field: analysis.form(word)}} for field in _stem_fields(sources)])
    return any_of([{"term": {field: {"value": word, "boost": boost}}} for field in form_fields(sources)])


def _prefix(start: str, sources: Sources) -> Json:
    """Match every expansion, however many other projects add, and rank by the first few."""
    asked = {"value": start[: analysis.LONGEST_WORD]}
    every = any_of([{"prefix": {field: asked}} for field in form_fields(sources)])
    if len(form_fields(sources)) > 1:
        return every
    ranking = {"prefix": {form_fields(sources)[0]: asked | {"rewrite": f"top_terms_blended_freqs_{RANKED_EXPANSIONS}"}}}
    return {"bool": {"must": every, "should": {"bool": {"must": ranking, "boost": 1 / RANKED_EXPANSIONS}}}}


def _phrase_and_prefix(words: Words, sources: Sources) -> Json:
    """Each word before a prefix counts against the engine's limit on clauses, so a plain phrase checks most of them."""
    asked = {"query": " ".join(words[-2:]), "max_expansions": _EVERY_EXPANSION}
    ending = either([{"match_phrase_prefix": {fields.words(source): asked}} for source in sources])
    return ending if len(words) == 2 else {"bool": {"must": phrase(words[:-1], sources), "filter": ending}}


def _typos(typos: tuple[Words, ...], sources: Sources) -> Json:
    if len(typos) > 1:
        return phrase(tuple(map("|".join, typos)), sources, ALTERNATIVES)
    stems = list(dict.fromkeys(map(analysis.stem, typos[0])))
    every = [{"terms": {field: stems, "boost": 0.01}} for field in _stem_fields(sources)]
    # As alternatives they share one rarity, so a rare misspelling does not outrank the word that was meant.
    nearest = {"query": "|".join(stems[:RANKED_TYPOS]), "analyzer": ALTERNATIVES}
    return {"bool": {"must": any_of(every), "should": [{"match": {field: nearest}} for field in _stem_fields(sources)]}}
