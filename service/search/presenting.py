"""Ranks the best sessions again by their passages, and presents a page with its previews."""

from collections.abc import Sequence

from service import items
from service.errors import Unavailable
from service.items import View
from service.keys import Caller
from service.search import queries
from service.search.loading import Loaded
from service.search.passages import RANKED_AGAIN, Passages, Preview
from service.search.request import Search
from service.search.terms import Match
from service.wire.answers import Item

CLOSENESS_SHARE = 0.2
"""How much the closeness of a session's terms counts, where the query's highest engine score counts 1."""


class Presenter:
    def __init__(self, search: Search, match: Match, loaded: Loaded, numbers: Sequence[int]) -> None:
        if not all(map(loaded.rows.__contains__, numbers)):
            raise Unavailable("The search index does not agree with the log. Run `backscroll verify --repair`.")
        self._search, self._match, self._loaded, self._numbers = search, match, loaded, numbers
        self._passages = None
        if numbers and search.scope == "transcripts":
            ranking, _ = queries.split(match)
            excerpts = [loaded.excerpt(number) for number in numbers]
            self._passages = Passages(excerpts, ranking.required + ranking.optional, search.sources)

    def rank_again(self, engine_scores: list[float]) -> list[int]:
        """Reorder the best sessions. It is always the same number of them, so the order does not depend on `limit`."""
        best = list(self._numbers[:RANKED_AGAIN])
        if self._passages is None or len(best) < 2:
            return best
        tiers, relevance = zip(*(divmod(score, queries.HOLDS_WHOLE_TEXT) for score in engine_scores), strict=True)
        highest = max(relevance) or 1
        keys = {
            number: (-tier, -(score / highest + CLOSENESS_SHARE * closeness), number)
            for number, tier, score, closeness in zip(best, tiers, relevance, self._passages.closeness(), strict=True)
        }
        return sorted(best, key=keys.__getitem__)

    def items(self, numbers: Sequence[int], caller: Caller, view: View) -> list[Item]:
        page = [items.to_item(self._loaded.rows[number], caller, view) for number in numbers]
        if self._passages is not None:
            previews = dict(zip(self._numbers, self._passages.previews(), strict=True))
            for number, item in zip(numbers, page, strict=True):
                item.match_preview, item.match = previews[number] or self._look_harder(number) or (None, None)
        return page

    def _look_harder(self, number: int) -> Preview | None:
        """Look for every term of a long query, and then with backslashes read as they stand."""
        excerpts, terms = [self._loaded.excerpt(number)], self._match.required + self._match.optional
        previews = (Passages(excerpts, terms, self._search.sources, escapes=e).previews()[0] for e in (True, False))
        return next(filter(None, previews), None)
