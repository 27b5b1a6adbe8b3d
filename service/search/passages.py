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
# In characters: words side by side, and a passage of about 150 words.
NEAR, PASSAGE = 40, 900
NEAR_SHARE = 0.5
SATURATION = 0.6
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
        self._excerpts = excerpts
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
        self._totals = np.zeros((len(order) + 1, len(terms)), np.float32)
        self._totals[np.arange(1, len(order) + 1), which] = weights[order]
        self._totals.cumsum(axis=0, out=self._totals)
        sampled = min(RANKED_AGAIN, len(self._excerpts))
        counts = np.bincount(which[: self._firsts[sampled]], minlength=len(terms))
        self._rarities = np.log1p((self._offsets[sampled] / PASSAGE + 1) / (counts + 1)).astype(np.float32)
        self._message_ends = self._boundaries[2 * self._messages + 2]
        self._near = self._weigh(NEAR, self._message_ends)

    def _weigh(self, width: int, limits: NDArray[np.intp]) -> NDArray[np.float32]:
        """Weigh the stretch that starts at each occurrence: the more terms, and the rarer, the better."""
        counts = self._totals[self._starts.searchsorted(np.minimum(self._starts + width, limits))] - self._totals[:-1]
        weights: NDArray[np.float32] = (counts / (counts + SATURATION) * self._rarities).sum(axis=1)
        return weights

    def _best(self, weights: NDArray[np.float32]) -> list[int | None]:
        """Return each excerpt's weightiest occurrence, the first of equals."""
        owners = np.arange(len(self._excerpts)).repeat(np.diff(self._firsts))
        order, firsts = np.lexsort((-weights.round(3), owners)).tolist(), self._firsts.tolist()
        return [order[first] if first < after else None for first, after in pairwise(firsts)]

    def scores(self) -> list[float]:
        """Score each excerpt by its best passage and its nearest terms."""
        passages = self._weigh(PASSAGE, np.repeat(self._offsets[1:], np.diff(self._firsts)))
        scores = np.zeros(len(self._excerpts))
        holding = np.flatnonzero(np.diff(self._firsts))
        for weights, share in ((passages, 1), (self._near, NEAR_SHARE)):
            scores[holding] += share * np.maximum.reduceat(weights, self._firsts[holding])
        return list(scores.round(3).tolist())

    def previews(self) -> list[Preview | None]:
        weights = self._weigh(previews.CORE_LENGTH, self._message_ends) + NEAR_SHARE * self._near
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
