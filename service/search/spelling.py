"""Finds what the caller may have meant by a misspelt word. Only text that the caller may read is asked."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import OSA

from service.search import matcher, terms
from service.search.clauses import TYPO_DISCOUNT, Spellings
from service.search.loading import load_page
from service.search.ranking import Ranking, best
from service.search.reader import Reader
from service.search.request import Search
from service.search.terms import Term
from service.wire.answers import Correction

SAMPLE = 12
"""So many sessions are read, those with the nearest spellings first."""
MOST_SPELLINGS = 4
MOST_TYPOS_IN_QUESTION = 3


def likely_typos(search: Search, ranking: Ranking) -> list[Term]:
    """Return the words of a question that are in none of the caller's sessions, if they are few.

    A question never reaches the `fuzzy` mode, so its typos are allowed for at once.
    """
    if search.match != "auto" or not ranking.plan.is_question or (search.parsed and search.parsed.is_pasted):
        return []
    unknown = list(filter(terms.allows_typos, ranking.unknown))
    return unknown if len(unknown) <= MOST_TYPOS_IN_QUESTION else []


async def with_spellings(reader: Reader, ranking: Ranking) -> Ranking:
    """Weigh the spellings by which a sample of sessions match: the nearer first, and then the more frequent."""
    misspelt = {term: weight for term, weight in ranking.weights.items() if term.fuzzy}
    sampling = ranking if ranking.plan.required else Ranking(ranking.plan._replace(whole=None), misspelt)
    sample = await best(reader, sampling)
    if not sample and len(ranking.plan.required) > 1:  # The terms may stand in different parts of long sessions.
        sample = await best(reader, Ranking(ranking.plan._replace(required=(), whole=None), misspelt))
    rows = await load_page(reader.stores.db, reader.search, [place[:2] for place in sample[:SAMPLE]])
    loaded = [rows[place.number] for place in sample if place.number in rows]
    texts = [one.excerpt.text for one in loaded if one.excerpt]
    if reader.search.reads_titles:
        texts += [f"{one.row.title or ''}\0{one.row.opening_preview * (not one.excerpt)}\0".encode() for one in loaded]
    spellings = {term: found for term in misspelt if (found := _weighed(term, texts))}
    # A question is ordered without a word that resembles nothing.
    weights = {term: weight for term, weight in ranking.weights.items() if not term.fuzzy or term in spellings}
    return ranking._replace(spellings=spellings, weights=ranking.weights if ranking.plan.required else weights)


def _weighed(term: Term, texts: Sequence[bytes]) -> dict[tuple[str, ...], float]:
    by_word = [
        sorted(counts, key=lambda spelling: (OSA.distance(word, spelling), -counts[spelling], spelling))
        for word, counts in zip(term.words, matcher.spellings(term, texts), strict=True)
    ]
    if not all(by_word):
        return {}
    if len(by_word) > 1:
        return {tuple(spellings[0] for spellings in by_word): 1}
    return {(spelling,): TYPO_DISCOUNT**rank for rank, spelling in enumerate(by_word[0][:MOST_SPELLINGS])}


def corrections(spellings: Spellings) -> Iterator[Correction]:
    for term, found in spellings.items():
        for typed, used in zip(term.words, next(iter(found)), strict=True):
            if typed != used:
                yield Correction(typed=typed, used=used)
