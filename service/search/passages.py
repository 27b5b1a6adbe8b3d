"""Weighs the passages of a page's sessions, for ranking them again and for their previews.

All of a page's occurrences are weighed at once, as arrays. Rarity comes from the text in hand, so it says nothing of
sessions that the caller may not read.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from mappings import fields
from service.log.blocks import ROLE_BY_LETTER, Excerpt
from service.search import previews
from service.search.occurrences import Offsets, Scan, joined
from service.search.terms import Term
from service.wire.answers import Match

RANKED_AGAIN = 20
"""How many of the best sessions are ranked again by their passages. They alone set the rarities."""
# In characters: a stretch of a few words, and what may lie between two terms that stand side by side.
NEAR, ADJACENT = 40, 8
NEAR_SHARE = 0.5
SATURATION = 1.2
MOST_OCCURRENCES = 100_000
_PASSAGE = 900

Preview = tuple[str, Match]
Table = NDArray[np.float32]


class Passages:
    """The arrays here have an entry for each occurrence, in the order of the text."""

    def __init__(
        self, excerpts: Sequence[Excerpt], terms: Sequence[Term], roles: tuple[str, ...], *, escapes: bool = True
    ) -> None:
        self._excerpts, self._terms = excerpts, terms
        self._scan = scan = Scan([excerpt.text.decode() for excerpt in excerpts], escapes=escapes)
        found = [scan.find(term, MOST_OCCURRENCES // len(terms)) for term in terms]
        starts, ends, weights = joined(found)
        which = np.arange(len(terms)).repeat([len(of_term.starts) for of_term in found])

        # Message k lies between boundaries 2k and 2k + 2, and its name ends at the one between.
        self._boundaries = (scan.bytes == 0).nonzero()[0]
        messages = (self._boundaries.searchsorted(starts) - 1) // 2
        self._letters = "".join([excerpt.roles for excerpt in excerpts])
        weights = weights * _weights_by_letter(roles)[np.frombuffer(self._letters.encode(), np.uint8)[messages]]

        order = starts.argsort(kind="stable")
        order = order[weights[order] > 0]
        self._starts, self._ends, self._messages = starts[order], ends[order], messages[order]
        self._which, self._weights = which[order], weights[order]
        self._message_ends = self._boundaries[2 * self._messages + 2]
        # Excerpt e owns the occurrences from _firsts[e] to _firsts[e + 1].
        self._firsts = self._starts.searchsorted(scan.offsets)
        self._owners = np.arange(len(excerpts)).repeat(self._firsts[1:] - self._firsts[:-1])
        # For each term, the weight of its occurrences before each occurrence.
        self._totals = np.zeros((len(terms), len(order) + 1), np.float32)
        self._totals[self._which, np.arange(1, len(order) + 1)] = self._weights
        self._totals.cumsum(axis=1, out=self._totals)
        self._near = self._terms_within(NEAR)

    def _terms_within(self, width: int) -> Table:
        """For the stretch that starts at each occurrence, say how well each term is represented: 0 to nearly 1."""
        ends = self._starts.searchsorted(np.minimum(self._starts + width, self._message_ends))
        counts: Table = self._totals.take(ends, axis=1) - self._totals[:, :-1]
        return counts / (counts + np.float32(SATURATION))

    def closeness(self) -> list[float]:
        """Score the first excerpts, from 0 to 2, by their nearest terms and by terms that follow as in the query."""
        count = min(RANKED_AGAIN, len(self._excerpts))
        firsts = self._firsts[: count + 1]
        end = firsts[-1]
        held = self._totals[:, firsts[1:]] - self._totals[:, firsts[:-1]]
        nearest = np.zeros(count)
        np.maximum.at(nearest, self._owners[:end], (self._near[:, :end] * _rarities(held)).sum(axis=0))
        scores = nearest / (nearest.max() or 1)
        if len(self._terms) > 1:
            which, messages = self._which[:end], self._messages[:end]
            gaps = self._starts[1:end] - self._ends[:end][:-1]
            follows = (which[1:] == which[:-1] + 1) & (messages[1:] == messages[:-1]) & (gaps <= ADJACENT)
            # Pairs of characters overlap, so that one follows another says nothing new.
            at = (follows & np.array([term.kind != "pair" for term in self._terms])[which[:-1]]).nonzero()[0]
            pairs = np.zeros(held.shape, np.float32)
            np.add.at(pairs, (which[at], self._owners[at]), self._weights[at])
            in_order = (pairs / (pairs + SATURATION) * _rarities(pairs)).sum(axis=0)
            scores += in_order / (in_order.max() or 1)
        return list(scores.round(3).tolist())

    def previews(self) -> list[Preview | None]:
        """Cut each excerpt's preview where it has the most terms, and the rarest."""
        cut: list[Preview | None] = [None] * len(self._excerpts)
        best = self._best()
        owners, messages, anchors = self._owners[best], self._messages[best], self._starts[best]
        bounds = self._boundaries[2 * messages + np.arange(3)[:, None]]
        firsts = self._starts.searchsorted(np.maximum(anchors - previews.LENGTH, bounds[0]))
        lasts = self._starts.searchsorted(np.minimum(anchors + previews.LENGTH, bounds[2]))
        bounds[0] += 1
        offsets = np.array(self._scan.offsets)
        starts, ends = (self._starts - offsets[self._owners]).tolist(), (self._ends - offsets[self._owners]).tolist()
        first_messages = list(accumulate([len(excerpt.roles) for excerpt in self._excerpts], initial=0))
        columns = np.array([owners, messages, firsts, best, lasts, *(bounds - offsets[owners])])
        for owner, message, first, anchor, last, *limits in columns.T.tolist():
            spans = list(zip(starts[first:last], ends[first:last], strict=True))
            if (origins := self._scan.origins.get(owner)) is not None:
                limits, spans = origins[limits].tolist(), list(map(tuple, origins[np.array(spans)].tolist()))
            text, highlights = previews.cut(self._scan.texts[owner], limits, spans, anchor - first)
            position = self._excerpts[owner].position + message - first_messages[owner]
            cut[owner] = text, Match(position, ROLE_BY_LETTER[self._letters[message]], highlights)
        return cut

    def _best(self) -> Offsets:
        """Return the occurrence at which each excerpt's best passage starts, the first of equals."""
        sampled = min(RANKED_AGAIN, len(self._excerpts))
        passages, counts = self._scan.offsets[sampled] / _PASSAGE, self._totals[:, self._firsts[sampled], None]
        rarities = np.log1p((passages + 1) / (counts + 1))
        weights = ((self._terms_within(previews.CORE_LENGTH) + NEAR_SHARE * self._near) * rarities).sum(axis=0).round(3)
        firsts = self._firsts[:-1][self._firsts[:-1] < self._firsts[1:]]
        highest = np.zeros(len(self._excerpts), weights.dtype)
        highest[self._owners[firsts]] = np.maximum.reduceat(weights, firsts)
        equals: Offsets = (weights == highest[self._owners]).nonzero()[0]
        best: Offsets = equals[equals.searchsorted(firsts)]
        return best


@cache
def _weights_by_letter(roles: tuple[str, ...]) -> NDArray[np.float64]:
    weights = np.zeros(128)
    for role in roles:
        weights[ord(role[0])] = fields.weight_of(role) / fields.DIALOGUE_WEIGHT
    return weights


def _rarities(counts: Table) -> NDArray[np.float64]:
    """Weigh each row of a table of excerpts by how few of them have it."""
    holding = (counts > 0).sum(axis=1, keepdims=True)
    rarities: NDArray[np.float64] = np.log1p((counts.shape[1] + 1) / (holding + 0.5))
    return rarities
