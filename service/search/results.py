"""Turns ordered sessions into a page's items, with previews and highlights."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import cast

from mappings.decoding import Span, decode
from mappings.tokens import Excerpt
from service.meaning.passages import Passage
from service.search import previews
from service.search.loading import Loaded
from service.search.occurrences import highlights_of_each
from service.search.passages import RANKED_AGAIN, Passages, Preview
from service.search.ranking import Place, Ranking, in_order
from service.search.request import ROLES, Search
from service.search.terms import is_identifier
from service.sessions.items import View, to_item
from service.wire.answers import Item
from service.wire.common import Role

CLOSENESS_SHARE = 0.3
"""How much the closeness of a session's terms counts, where the query's highest engine score counts 1."""
COVERAGE_WEIGHT = 6
"""Beside meaning, words weigh this times the square of their coverage: little in a paraphrase, much in a quotation."""
IDENTIFIER_COVERAGE = 0.4
"""The least, for a question that names an identifier which some session holds."""
_NO_TEXT = Excerpt(b"", "", 1)


class Results:
    """Some sessions in the engine's order, as Postgres loaded them."""

    def __init__(self, search: Search, ranking: Ranking, places: Sequence[Place], loaded: Mapping[int, Loaded]) -> None:
        self._search, self._terms, self._loaded = search, ranking.plan.terms, loaded
        self._spellings = ranking.spellings
        self._least_coverage = IDENTIFIER_COVERAGE * any(map(is_identifier, ranking.weights))
        self.places = [place for place in places if place.number in loaded]
        self.missing = [place.number for place in places if place.number not in loaded]
        """Those that may not be listed to the caller, whatever the index says."""
        self.excerpts = [loaded[place.number].excerpt or _NO_TEXT for place in self.places]
        self._passages = None
        cut: list[Preview | None] = []
        if search.reads_transcripts and self._terms and self.places:
            self._passages = Passages(self.excerpts, self._terms, ranking.plan.whole, ranking.spellings)
            cut = self._passages.previews()
            if not search.reads_titles:  # The engine may have chosen a part that holds only pieces of a term.
                cut = [one or first_message(excerpt) for one, excerpt in zip(cut, self.excerpts, strict=True)]
        elif search.messages.is_narrowed:
            cut = list(map(first_message, self.excerpts))
        self.previews = dict(zip((place.number for place in self.places), cut, strict=False))

    def by_closeness(self) -> list[Place]:
        """Order the first places again. They are always as many, so the order does not depend on `limit`."""
        first = self.places[:RANKED_AGAIN]
        if self._passages is None or len(first) < 2:
            return self.places
        word_weight = 1.0
        if any(place.similarity for place in first):
            word_weight = COVERAGE_WEIGHT * max(self._passages.coverage(), self._least_coverage) ** 2
        bonuses = [CLOSENESS_SHARE * closeness for closeness in self._passages.closeness()]
        return in_order(first, word_weight, bonuses) + self.places[RANKED_AGAIN:]

    def show_passages(self, passages: Mapping[int, Passage]) -> None:
        """Preview these passages, each by its message with the most of the query's words, or else its longest."""
        marked = self._highlights([piece for passage in passages.values() for piece in passage.pieces])
        for number, passage in passages.items():
            pieces = zip(islice(marked, len(passage.pieces)), passage.pieces, passage.positions, strict=True)
            spans, piece, position = max(pieces, key=lambda one: (len(one[0]), len(one[1])))
            text, highlights = previews.cut(piece, (0, len(piece)), spans, spans[0] if spans else (0, 0))
            self.previews[number] = Preview(text, position, cast(Role, passage.role), highlights)

    def items(self, places: Sequence[Place], view: View) -> list[Item]:
        rows = [self._loaded[place.number].row for place in places]
        more: list[dict[str, object]] = [{} for _ in rows]
        for fields, place in zip(more, places, strict=True):
            if preview := self.previews.get(place.number):
                match = {"position": preview.position, "role": preview.role, "highlights": preview.highlights}
                fields |= {"matchPreview": preview.text, "match": match}
        marked = {"titleHighlights": "title"} if self._search.reads_titles else {}
        if not self._search.reads_transcripts:
            marked["firstMessageHighlights"] = "opening_preview"
        for name, column in marked.items():
            texts = [getattr(row, column) or "" for row in rows]
            for fields, spans in zip(more, self._highlights(texts), strict=True):
                fields |= {name: spans} if spans else {}
        return [to_item(row, self._search.caller, view, **fields) for row, fields in zip(rows, more, strict=True)]

    def _highlights(self, texts: Sequence[str]) -> Iterator[list[Span]]:
        return highlights_of_each(texts, self._terms, self._spellings)


def first_message(excerpt: Excerpt) -> Preview | None:
    """Preview the start of the first message that was searched, for a query of filters alone."""
    pieces = excerpt.text.split(b"\0")
    for index, letter in enumerate(excerpt.roles):
        if text := decode((pieces[2 * index + 1] or pieces[2 * index]).decode()):
            role = next(role for role in ROLES if role[0] == letter)
            return Preview(previews.cut(text, (0, len(text)), [], (0, 0))[0], excerpt.position + index, role, [])
    return None
