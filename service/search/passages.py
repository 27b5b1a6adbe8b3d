"""Weighs the passages of a page's sessions, for ranking them again and for their previews.

All of a page's text is scanned as one string, and all occurrences are weighed as arrays. Rarity comes from the text
in hand, so it says nothing of sessions that the caller may not read.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mappings import analysis
from mappings.letters import BOUNDARY, fold_with_origins, pick
from mappings.text import DIALOGUE_WEIGHT, WEIGHTS
from service.log.blocks import ROLE_BY_LETTER
from service.search import occurrences, previews
from service.search.terms import Term
from service.wire.answers import Match

RANKED_AGAIN = 20
"""How many of the best sessions are ranked again by their passages. They alone set the rarities."""
# In characters: a stretch of a few words, and what may lie between two terms that stand side by side.
NEAR, ADJACENT = 40, 8
NEAR_SHARE = 0.5
SATURATION = 1.2
_PASSAGE = 900
MOST_OCCURRENCES = 100_000

Preview = tuple[str, Match]


class Excerpt(NamedTuple):
    """One part of a session, laid out as its blocks are."""

    text: bytes
    roles: str
    position: int


class Passages:
    def __init__(
        self, excerpts: Sequence[Excerpt], terms: Sequence[Term], roles: Sequence[str], *, escapes: bool = True
    ) -> None:
        self._excerpts, self._terms = excerpts, terms
        self._texts = [analysis.readable(excerpt.text.decode()) for excerpt in excerpts]
        cased = list(map(analysis.blank_escapes, self._texts)) if escapes else self._texts
        folded, self._origins = zip(*map(fold_with_origins, cased), strict=True)
        cased = [text if at is None else pick(text, at) for text, at in zip(cased, self._origins, strict=True)]
        self._offsets = list(accumulate(map(len, folded), initial=1))
        self._first_messages = list(accumulate((len(excerpt.roles) for excerpt in excerpts), initial=0))
        self._folded = "".join([BOUNDARY, *folded])
        self._find(terms, "".join([BOUNDARY, *cased]), roles)

    def _find(self, terms: Sequence[Term], cased: str, roles: Sequence[str]) -> None:
        found = [occurrences.find(term, self._folded, cased, MOST_OCCURRENCES // len(terms)) for term in terms]
        table = np.array([value for of_term in found for occurrence in of_term for value in occurrence]).reshape(-1, 3)
        starts = table[:, 0].astype(np.intp)
        # Message k lies between boundaries 2k and 2k + 2, and its name ends at the one between.
        self._boundaries = np.flatnonzero(np.frombuffer(self._folded.encode("latin-1", "replace"), np.uint8) == 0)
        messages = (self._boundaries.searchsorted(starts) - 1) // 2
        by_letter = np.zeros(128)
        for role in roles:
            by_letter[ord(role[0])] = WEIGHTS[role] / DIALOGUE_WEIGHT
        letters = np.frombuffer("".join([excerpt.roles for excerpt in self._excerpts]).encode(), np.uint8)
        weights = table[:, 2] * by_letter[letters[messages]]

        order = starts.argsort(kind="stable")
        order = order[weights[order] > 0]
        self._starts, self._ends, self._messages = starts[order], table[order, 1].astype(np.intp), messages[order]
        which = np.arange(len(terms)).repeat(list(map(len, found)))[order]
        # Excerpt e has occurrences _firsts[e] to _firsts[e + 1].
        self._firsts = self._starts.searchsorted(self._offsets)
        self._which, self._weights = which, weights[order]
        self._owners = np.arange(len(self._excerpts)).repeat(np.diff(self._firsts))
        self._totals = np.zeros((len(order) + 1, len(terms)), np.float32)
        self._totals[np.arange(1, len(order) + 1), which] = self._weights
        self._totals.cumsum(axis=0, out=self._totals)
        self._message_ends = self._boundaries[2 * self._messages + 2]
        self._near = self._terms_within(NEAR)

    def _terms_within(self, width: int) -> NDArray[np.float32]:
        """For the stretch that starts at each occurrence, say how well each term is represented: 0 to nearly 1."""
        ends = self._starts.searchsorted(np.minimum(self._starts + width, self._message_ends))
        counts = self._totals[ends] - self._totals[:-1]
        return counts / (counts + SATURATION)

    def _best(self, weights: NDArray[np.float32]) -> list[int | None]:
        """Return each excerpt's weightiest occurrence, the first of equals."""
        order, firsts = np.lexsort((-weights.round(3), self._owners)).tolist(), self._firsts.tolist()
        return [order[first] if first < after else None for first, after in pairwise(firsts)]

    def closeness(self) -> list[float]:
        """Score the first excerpts, from 0 to 2, by their nearest terms and by terms that follow as in the query."""
        count = min(RANKED_AGAIN, len(self._excerpts))
        firsts = self._firsts[: count + 1]
        end = firsts[-1]
        held = np.diff(self._totals[firsts], axis=0)
        nearest = np.zeros(count)
        np.maximum.at(nearest, self._owners[:end], (self._near[:end] * _rarities(held)).sum(axis=1))

        gaps = self._starts[1:end] - self._ends[:end][:-1]
        follows = (np.diff(self._which[:end]) == 1) & (np.diff(self._messages[:end]) == 0)
        # Pairs of characters overlap, so that one follows another says nothing new.
        spaced = np.array([term.kind != "pair" for term in self._terms])[self._which[:end][:-1]]
        at = np.flatnonzero(follows & spaced & (gaps <= ADJACENT))
        pairs = np.zeros(held.shape, np.float32)
        np.add.at(pairs, (self._owners[at], self._which[at]), self._weights[at])
        in_order = (pairs / (pairs + SATURATION) * _rarities(pairs)).sum(axis=1)
        return list((nearest / (nearest.max() or 1) + in_order / (in_order.max() or 1)).round(3).tolist())

    def previews(self) -> list[Preview | None]:
        """Cut each excerpt's preview where it has the most terms, and the rarest."""
        sampled = min(RANKED_AGAIN, len(self._excerpts))
        rarities = np.log1p((self._offsets[sampled] / _PASSAGE + 1) / (self._totals[self._firsts[sampled]] + 1))
        weights = ((self._terms_within(previews.CORE_LENGTH) + NEAR_SHARE * self._near) * rarities).sum(axis=1)
        starts, ends, messages = self._starts.tolist(), self._ends.tolist(), self._messages.tolist()
        cut: list[Preview | None] = []
        for index, best in enumerate(self._best(weights)):
            if best is None:
                cut.append(None)
                continue
            message = messages[best]
            first = last = best
            while first and messages[first - 1] == message and starts[first - 1] > starts[best] - previews.LENGTH:
                first -= 1
            while last < len(starts) and messages[last] == message and starts[last] < starts[best] + previews.LENGTH:
                last += 1
            marks = [*self._boundaries[2 * message : 2 * message + 3].tolist(), *starts[first:last], *ends[first:last]]
            before, name_end, end, *marks = self._in_text(index, marks)
            spans = list(zip(marks, marks[last - first :], strict=False))
            text, highlights = previews.cut(self._texts[index], before + 1, name_end, end, spans, best - first)
            excerpt, nth = self._excerpts[index], message - self._first_messages[index]
            cut.append((text, Match(excerpt.position + nth, ROLE_BY_LETTER[excerpt.roles[nth]], highlights)))
        return cut

    def _in_text(self, index: int, marks: list[int]) -> list[int]:
        """Turn offsets in the page's folded text into offsets in one excerpt's readable text."""
        offset, origins = self._offsets[index], self._origins[index]
        if origins is None:
            return [mark - offset for mark in marks]
        return [int(origins[mark - offset]) if mark >= offset else -1 for mark in marks]


def _rarities(counts: NDArray[np.float32]) -> NDArray[np.float64]:
    """Weigh each column of a table of excerpts by how few of them have it."""
    return np.log1p((len(counts) + 1) / (np.count_nonzero(counts, axis=0) + 0.5))
