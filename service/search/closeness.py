"""How close together a query's terms stand in a page's sessions, for ranking them again and for their previews.

Rarity comes from the text in hand, so it says nothing of sessions that the caller may not read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.search import previews
from service.search.occurrences import Offsets
from service.search.terms import Term

RANKED_AGAIN = 20
"""How many of the best sessions are ranked again by their passages. They alone set the rarities."""
# In characters: a stretch of a few words, and what may lie between two terms that stand side by side.
NEAR, ADJACENT = 40, 8
NEAR_SHARE = 0.5
SATURATION = 1.2
_PASSAGE = 900

Table = NDArray[np.float32]


class Located(NamedTuple):
    """A page's occurrences, in the order of the text."""

    starts: Offsets
    ends: Offsets
    weights: NDArray[np.float64]
    messages: Offsets
    owners: Offsets
    """The excerpts that they are in."""
    firsts: Offsets
    """Excerpt `e` owns the occurrences from `firsts[e]` to `firsts[e + 1]`."""


class Closeness:
    def __init__(self, found: Located, terms: Sequence[Term], which: Offsets, message_ends: Offsets) -> None:
        """`which` and `message_ends` give each occurrence's term, and where its message ends."""
        self._found, self._terms, self._which, self._message_ends = found, terms, which, message_ends
        self._sampled = min(RANKED_AGAIN, len(found.firsts) - 1)
        # For each term, the weight of its occurrences before each occurrence.
        self._totals = np.zeros((len(terms), len(which) + 1), np.float32)
        self._totals[which, np.arange(1, len(which) + 1)] = found.weights
        self._totals.cumsum(axis=1, out=self._totals)
        self._near = self._terms_within(NEAR)

    def _terms_within(self, width: int) -> Table:
        """For the stretch that starts at each occurrence, say how well each term is represented: 0 to nearly 1."""
        starts = self._found.starts
        ends = starts.searchsorted(np.minimum(starts + width, self._message_ends))
        counts: Table = self._totals.take(ends, axis=1) - self._totals[:, :-1]
        return counts / (counts + np.float32(SATURATION))

    def of_passages(self, offsets: Offsets) -> NDArray[np.float64]:
        """Score the passage that starts at each occurrence by its terms and their rarity. Excerpts lie at `offsets`."""
        passages, counts = offsets[self._sampled] / _PASSAGE, self._totals[:, self._found.firsts[self._sampled], None]
        by_term = self._terms_within(previews.CORE_LENGTH) + NEAR_SHARE * self._near
        scores: NDArray[np.float64] = (by_term * np.log1p((passages + 1) / (counts + 1))).sum(axis=0).round(3)
        return scores

    def of_excerpts(self) -> list[float]:
        """Score the first excerpts, from 0 to 2, by their nearest terms and by terms that follow as in the query."""
        starts, ends, weights, messages, owners, firsts = self._found
        firsts = firsts[: self._sampled + 1]
        end = firsts[-1]
        held = self._totals[:, firsts[1:]] - self._totals[:, firsts[:-1]]
        nearest = np.zeros(self._sampled)
        np.maximum.at(nearest, owners[:end], (self._near[:, :end] * _rarities(held)).sum(axis=0))

        which, messages, gaps = self._which[:end], messages[:end], starts[1:end] - ends[:end][:-1]
        follows = (which[1:] == which[:-1] + 1) & (messages[1:] == messages[:-1]) & (gaps <= ADJACENT)
        # Pairs of characters overlap, so that one follows another says nothing new.
        at = (follows & np.array([term.kind != "pair" for term in self._terms])[which[:-1]]).nonzero()[0]
        pairs = np.zeros(held.shape, np.float32)
        np.add.at(pairs, (which[at], owners[at]), weights[at])
        in_order = (pairs / (pairs + SATURATION) * _rarities(pairs)).sum(axis=0)
        return list((nearest / (nearest.max() or 1) + in_order / (in_order.max() or 1)).round(3).tolist())


def _rarities(counts: Table) -> NDArray[np.float64]:
    """Weigh each row of a table of excerpts by how few of them have it."""
    holding = (counts > 0).sum(axis=1, keepdims=True)
    rarities: NDArray[np.float64] = np.log1p((counts.shape[1] + 1) / (holding + 0.5))
    return rarities
