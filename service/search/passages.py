"""Finds the best passage of each of a page's sessions. All the page's occurrences are handled at once, as arrays."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from mappings import fields
from service.log.blocks import Excerpt
from service.search import previews
from service.search.closeness import Closeness, Located
from service.search.occurrences import Offsets, Scan, joined
from service.search.terms import Term
from service.structs.answers import Match

MOST_OCCURRENCES = 100_000

Preview = tuple[str, Match]


class Passages:
    def __init__(
        self, excerpts: Sequence[Excerpt], terms: Sequence[Term], roles: tuple[str, ...], *, escapes: bool = True
    ) -> None:
        self._excerpts = excerpts
        self._scan = scan = Scan([excerpt.text for excerpt in excerpts], escapes=escapes)
        self._offsets = np.array(scan.offsets)
        by_term = [scan.find(term, MOST_OCCURRENCES // len(terms)) for term in terms]
        starts, ends, weights = joined(by_term)

        # Message k lies between boundaries 2k and 2k + 2, and its name ends at the one between.
        self._boundaries = (scan.bytes == 0).nonzero()[0]
        messages = (self._boundaries.searchsorted(starts) - 1) // 2
        self._letters = "".join([excerpt.roles for excerpt in excerpts])
        weights = weights * _weights_by_letter(roles)[np.frombuffer(self._letters.encode(), np.uint8)[messages]]

        order = starts.argsort(kind="stable")
        order = order[weights[order] > 0]
        starts, messages = starts[order], messages[order]
        firsts = starts.searchsorted(self._offsets)
        owners = np.arange(len(excerpts)).repeat(firsts[1:] - firsts[:-1])
        self._found = Located(starts, ends[order], weights[order], messages, owners, firsts)

        self.closeness: Closeness | None = None
        """A lone term has none."""
        if len(terms) > 1:
            which = np.arange(len(terms)).repeat([len(of_term.starts) for of_term in by_term])[order]
            self.closeness = Closeness(self._found, terms, which, self._boundaries[2 * messages + 2])

    def previews(self) -> list[Preview | None]:
        """Cut each excerpt's preview at its best passage."""
        cut: list[Preview | None] = [None] * len(self._excerpts)
        found, best, offsets = self._found, self._best(), self._offsets
        owners, messages, anchors = found.owners[best], found.messages[best], found.starts[best]
        bounds = self._boundaries[2 * messages + np.arange(3)[:, None]]
        firsts = found.starts.searchsorted(np.maximum(anchors - previews.LENGTH, bounds[0]))
        lasts = found.starts.searchsorted(np.minimum(anchors + previews.LENGTH, bounds[2]))
        bounds[0] += 1
        starts, ends = (found.starts - offsets[found.owners]).tolist(), (found.ends - offsets[found.owners]).tolist()
        first_messages = list(accumulate([len(excerpt.roles) for excerpt in self._excerpts], initial=0))
        columns = np.array([owners, messages, firsts, best, lasts, *(bounds - offsets[owners])])
        for owner, message, first, anchor, last, *limits in columns.T.tolist():
            excerpt, spans = self._excerpts[owner], list(zip(starts[first:last], ends[first:last], strict=True))
            if (origins := self._scan.origins.get(owner)) is not None:
                limits, spans = origins[limits].tolist(), list(map(tuple, origins[np.array(spans)].tolist()))
            readable = self._scan.readable.get(owner) or excerpt.text.decode()
            text, highlights = previews.cut(readable, limits, spans, anchor - first)
            position = excerpt.position + message - first_messages[owner]
            cut[owner] = text, Match(position, fields.ROLE_BY_LETTER[self._letters[message]], highlights)
        return cut

    def _best(self) -> Offsets:
        """Return the occurrence at which each excerpt's best passage starts, the first of equals."""
        _, _, weights, _, owners, firsts = self._found
        scores = self.closeness.of_passages(self._offsets) if self.closeness else weights
        firsts = firsts[:-1][firsts[:-1] < firsts[1:]]
        highest = np.zeros(len(self._excerpts), scores.dtype)
        highest[owners[firsts]] = np.maximum.reduceat(scores, firsts)
        equals: Offsets = (scores == highest[owners]).nonzero()[0]
        best: Offsets = equals[equals.searchsorted(firsts)]
        return best


@cache
def _weights_by_letter(roles: tuple[str, ...]) -> NDArray[np.float64]:
    weights = np.zeros(128)
    for role in roles:
        weights[ord(fields.LETTERS[role])] = fields.weight_of(role) / fields.DIALOGUE_WEIGHT
    return weights
