"""Ranks the best sessions again by their passages, and presents a page with its previews."""

from collections.abc import Sequence

from service import items
from service.errors import Unavailable
from service.items import View
from service.keys import Caller
from service.log.blocks import Excerpt
from service.search import queries
from service.search.closeness import RANKED_AGAIN
from service.search.loading import Loaded
from service.search.passages import Passages, Preview
from service.search.request import Search
from service.search.terms import Match
from service.structs.answers import Item

CLOSENESS_SHARE = 0.2
"""How much the closeness of a session's terms counts, where the query's highest engine score counts 1."""


class Presenter:
    """Holds some sessions, in the engine's order, with their excerpts: none for a search of titles."""

    def __init__(self, search: Search, match: Match, numbers: Sequence[int], excerpts: Sequence[Excerpt]) -> None:
        self._numbers = numbers
        self._search, self._match, self._excerpts = search, match, excerpts
        ranking = queries.split(match).ranking
        self._passages = Passages(excerpts, ranking.required + ranking.optional, search.sources) if excerpts else None
        self._previews = self._passages.previews() if self._passages else []

    def rank_again(self, engine_scores: list[float]) -> bytes:
        """Return the first places in a better order. They are always as many, so it does not depend on `limit`."""
        closeness = self._passages.closeness if self._passages else None
        if closeness is None or len(engine_scores) < 2:
            return b""
        tiers, relevance = zip(*(divmod(score, queries.HOLDS_WHOLE_TEXT) for score in engine_scores), strict=True)
        highest = max(relevance) or 1
        columns = zip(self._numbers[:RANKED_AGAIN], tiers, relevance, closeness.of_excerpts(), strict=True)
        keys = [(-tier, -(score / highest + CLOSENESS_SHARE * near), number) for number, tier, score, near in columns]
        return bytes(sorted(range(len(keys)), key=keys.__getitem__))

    def items(self, places: Sequence[int], loaded: Loaded, caller: Caller, view: View) -> list[Item]:
        if not all(map(loaded.rows.__contains__, self._numbers)):
            raise Unavailable("The search index does not agree with the log. Run `backscroll verify --repair`.")
        page = [items.to_item(loaded.rows[self._numbers[place]], caller, view) for place in places]
        if self._previews:
            for place, item in zip(places, page, strict=True):
                item.match_preview, item.match = self._previews[place] or self._look_harder(place) or (None, None)
        return page

    def _look_harder(self, place: int) -> Preview | None:
        """Look for every term of a long query, and then with backslashes read as they stand."""
        excerpts, terms = [self._excerpts[place]], self._match.required + self._match.optional
        previews = (Passages(excerpts, terms, self._search.sources, escapes=e).previews()[0] for e in (True, False))
        return next(filter(None, previews), None)
