"""Finds the indexed words that a query's words may be typos of.

The suggester sees the words of sessions that the caller may not read. Those match nothing that the caller is shown.
"""

from mappings import analysis
from mappings.fields import shelf_of
from service.engine import Engine, Json
from service.errors import Unavailable
from service.search.clauses import locate
from service.search.request import Search
from service.search.terms import Match, Term, Words

SHORTEST_WORD = 3
SHORTEST_WORD_WITH_TWO_EDITS = 6
LONGEST_TERM = 6
"""In words."""
MOST_NEIGHBOURS = 20_000


async def with_typos(engine: Engine, index: str, search: Search, match: Match) -> Match:
    words = {word for term in match.required if _allows_typos(term) for word in term.words if _may_be_typo(word)}
    asked = [(word, field) for word in words for field in locate(shelf_of(search.project), search.sources).forms]
    if not asked:
        return match
    suggest = {str(place): _suggester(*pair) for place, pair in enumerate(asked)}
    answer = await engine.search(index, {"size": 0, "suggest": suggest}, search.project)
    found: dict[str, list[Json]] = {word: [] for word in words}
    for place, (word, _) in enumerate(asked):
        for entry in answer.get("suggest", {}).get(str(place), ()):
            if len(entry["options"]) >= MOST_NEIGHBOURS:
                raise Unavailable("A word has too many near spellings to search for. Use match=all or match=any.")
            found[word] += entry["options"]

    def spellings(word: str) -> Words:
        nearest_first = sorted(found.get(word, ()), key=lambda option: -option["score"])
        return tuple(dict.fromkeys([word, *(option["text"] for option in nearest_first)]))

    return match._replace(
        required=[
            term._replace(typos=tuple(map(spellings, term.words)))
            if _allows_typos(term) and any(map(found.get, term.words))
            else term
            for term in match.required
        ]
    )


def _allows_typos(term: Term) -> bool:
    return (
        term.kind in ("word", "phrase")
        and len(term.words) <= LONGEST_TERM
        and not any(character.isdigit() for character in "".join(term.words))
    )


def _may_be_typo(word: str) -> bool:
    return SHORTEST_WORD <= len(word) <= analysis.LONGEST_WORD


def _suggester(word: str, field: str) -> Json:
    return {
        "text": word,
        "term": {
            "field": field,
            "max_edits": 1 if len(word) < SHORTEST_WORD_WITH_TWO_EDITS else 2,
            "size": MOST_NEIGHBOURS,
            # Whether the word itself is indexed, and how often, depends on sessions that the caller may not read.
            "suggest_mode": "always",
            "max_term_freq": 2**30,
            "prefix_length": 0,
            "min_word_length": SHORTEST_WORD,
        },
    }
