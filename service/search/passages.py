"""Chooses the best passage of each of a page's excerpts, and says how close together its terms stand.

Rarities come from the text in hand, so they say nothing of sessions that the caller may not read.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mappings.decoding import Span
from mappings.tokens import Excerpt
from service.search import matcher, previews
from service.search.clauses import NO_SPELLINGS, Spellings
from service.search.occurrences import Offsets, Scan
from service.search.terms import Term
from service.wire.common import Role

RANKED_AGAIN = 20
"""How many excerpts get a closeness. They alone set the rarities."""
MOST_TERMS = 32
MOST_OCCURRENCES = 100_000
# In characters: a typical passage, a few sentences, a few words, and what may lie between two adjacent terms.
PASSAGE, COVERING, NEAR, ADJACENT = 900, 300, 40, 8
NEAR_SHARE = 0.5
SATURATION = 1.2
FEWEST_PASTED_WORDS, LEAST_PASTED_SHARE = 4, 0.5
BACKGROUND_WEIGHT = 1 / 3
"""Of an occurrence in tool output or a system prompt, where one in dialogue weighs 1."""

_ROLES: dict[str, Role] = {"u": "user", "a": "assistant", "t": "tool", "s": "system"}

Scores = NDArray[np.float64]


class Preview(NamedTuple):
    text: str
    position: int
    role: Role
    highlights: list[Span]


class Passages:
    """All of a page's occurrences are scored at once, as arrays in the order of the text."""

    def __init__(
        self,
        excerpts: Sequence[Excerpt],
        terms: Sequence[Term],
        whole: Term | None = None,
        spellings: Spellings = NO_SPELLINGS,
    ) -> None:
        """`whole` is the query as one phrase."""
        self._excerpts, self._all_terms, self._whole, self._spellings = excerpts, terms, whole, spellings
        # Longer terms tend to be rarer, so they speak for a long query.
        longest = set(sorted(terms, key=lambda term: -min(sum(map(len, term.words)), 12))[:MOST_TERMS])
        self._terms = [term for term in dict.fromkeys(terms) if term in longest]
        self._scan = scan = Scan([excerpt.text for excerpt in excerpts], spellings)
        self._roles = "".join(excerpt.roles for excerpt in excerpts)
        self._first_messages = list(accumulate((len(excerpt.roles) for excerpt in excerpts), initial=0))
        # Message k lies between boundaries 2k and 2k + 2, and its name ends at the one between.
        self._boundaries = np.append(-1, (scan.sketch == 0).nonzero()[0])

        by_term = [scan.find(term, MOST_OCCURRENCES // len(self._terms)) for term in self._terms]
        found = np.concatenate(by_term)
        order = np.lexsort((found[:, 1], found[:, 0]))
        order = order[np.equal(*self._boundaries.searchsorted(found[order, :2].T))]  # No phrase leaves its message.
        self._starts, self._ends = found[order, :2].T.astype(np.intp)
        self._which = np.arange(len(by_term)).repeat(list(map(len, by_term)))[order]
        self._messages = self._messages_at(self._starts)
        roles = np.frombuffer(self._roles.encode(), np.uint8)[self._messages]
        self._is_system = roles == ord("s")
        self._weights = found[order, 2] * np.where(self._is_system | (roles == ord("t")), BACKGROUND_WEIGHT, 1)
        self._firsts = self._starts.searchsorted(scan.offsets)
        """Excerpt `e` has the occurrences from `firsts[e]` to `firsts[e + 1]`."""
        self._totals = np.zeros((len(by_term), len(order) + 1), np.float32)
        """For each term, the weight of its occurrences before each occurrence."""
        self._totals[self._which, np.arange(1, len(order) + 1)] = self._weights
        self._totals.cumsum(axis=1, out=self._totals)
        self._ranked = min(RANKED_AGAIN, len(excerpts))

    def closeness(self) -> list[float]:
        """Score the first excerpts from 0 to 2: by their nearest terms, and by terms that follow as in the query.

        A lone term scores by how often it occurs.
        """
        firsts = self._firsts[: self._ranked + 1]
        held, end = np.diff(self._totals[:, firsts]), firsts[-1]
        if len(self._terms) < 2:
            return list((2 * _saturated(held.sum(axis=0, dtype=float))).round(3).tolist())
        owners = np.arange(self._ranked).repeat(np.diff(firsts))
        nearest = np.zeros(self._ranked)
        np.maximum.at(nearest, owners, (self._terms_within(NEAR)[:, :end] * _rarities(held)).sum(axis=0))

        which, gaps = self._which[:end], self._starts[1:end] - self._ends[:end][:-1]
        follows = (np.diff(which) == 1) & (np.diff(self._messages[:end]) == 0) & (gaps <= ADJACENT)
        # Pairs of characters overlap, so that one follows another says nothing new.
        at = (follows & np.array([term.kind != "pair" for term in self._terms])[which[:-1]]).nonzero()[0]
        adjacent = np.zeros(held.shape)
        np.add.at(adjacent, (which[at], owners[at]), self._weights[at])
        in_order = (_saturated(adjacent) * _rarities(adjacent)).sum(axis=0)
        scores = nearest / (nearest.max(initial=0) or 1) + in_order / (in_order.max(initial=0) or 1)
        return list(scores.round(3).tolist())

    def coverage(self) -> float:
        """Say how well the best passage of the first excerpts meets the terms, the rare ones most: 0 to nearly 1."""
        firsts = self._firsts[: self._ranked + 1]
        rarities = _rarities(np.diff(self._totals[:, firsts]))
        met = (self._terms_within(COVERING)[:, : firsts[-1]] * rarities).sum(axis=0)
        return round(float(met.max(initial=0) / rarities.sum()), 3)

    def previews(self) -> list[Preview | None]:
        """Cut each excerpt at its best passage, the first of equals. An excerpt that holds no term has none."""
        scores = self._passage_scores()
        scores = np.where(self._is_system, scores - scores.max(initial=0) - 1, scores)  # Every session repeats it.
        starts, ends, pasted = self._starts.tolist(), self._ends.tolist(), self._pasted_lines()
        cut: list[Preview | None] = []
        for index, (first, end) in enumerate(pairwise(self._firsts.tolist())):
            if index not in pasted and first == end:
                cut.append(self._preview_by_own_spellings(index) or self._preview_by_matcher(index))
                continue
            anchor = pasted.get(index) or (starts[best := first + scores[first:end].argmax()], ends[best])
            near = slice(bisect(starts, anchor[0] - previews.LENGTH), bisect(starts, anchor[0] + previews.LENGTH))
            cut.append(self._preview(index, sorted([anchor, *zip(starts[near], ends[near], strict=True)]), anchor))
        return cut

    def _pasted_lines(self) -> dict[int, Span]:
        """Find each excerpt's message that holds the most of a pasted text, and the most telling line there."""
        if self._whole is None or len(self._whole.words) < FEWEST_PASTED_WORDS:
            return {}
        shares, telling = defaultdict[int, float](float), dict[int, Span]()
        for letters, weight in previews.telling_lines(self._whole.text).items():
            places = self._scan.places(letters, MOST_OCCURRENCES // previews.MOST_LINES)
            first, last = self._messages_at(places)
            messages, indexes = np.unique(first[first == last], return_index=True)
            for message, span in zip(messages.tolist(), places.T[first == last][indexes].tolist(), strict=True):
                shares[message] += weight * (self._roles[message] != "s")
                telling.setdefault(message, (span[0], span[1]))
        ascending = sorted((share, -message) for message, share in shares.items() if share >= LEAST_PASTED_SHARE)
        return {bisect(self._first_messages, -message) - 1: telling[-message] for _, message in ascending}

    def _messages_at(self, offsets: Offsets) -> Offsets:
        return (self._boundaries.searchsorted(offsets) - 1) // 2

    def _terms_within(self, width: int) -> Scores:
        """For the text that starts at each occurrence, say how well each term is represented: 0 to nearly 1."""
        ends = self._starts.searchsorted(np.minimum(self._starts + width, self._boundaries[2 * self._messages + 2]))
        return _saturated(self._totals.take(ends, axis=1) - self._totals[:, :-1])

    def _passage_scores(self) -> Scores:
        """Score the passage that starts at each occurrence by its terms and their rarity."""
        if len(self._terms) < 2:
            return np.asarray(self._weights)
        passages, counts = self._scan.offsets[self._ranked] / PASSAGE, self._totals[:, self._firsts[self._ranked], None]
        by_term = self._terms_within(previews.CORE_LENGTH) + NEAR_SHARE * self._terms_within(NEAR)
        scores: Scores = (by_term * np.log1p((passages + 1) / (counts + 1))).sum(axis=0).round(3)
        return scores

    def _preview_by_own_spellings(self, index: int) -> Preview | None:
        """Scan an excerpt again for the typos' spellings that it holds, which may be none of those sampled."""
        excerpt, typos = self._excerpts[index], [term for term in self._terms if term.fuzzy]
        held = {term: product(*matcher.spellings(term, [excerpt.text])) for term in typos}
        own = {term: dict.fromkeys(islice(found, MOST_TERMS), 1.0) for term, found in held.items()}
        if own == self._spellings or not any(own.values()):
            return None
        return Passages([excerpt], self._terms, spellings=own).previews()[0]

    def _preview_by_matcher(self, index: int) -> Preview | None:
        """Look for every term, in every reading. The scan skips some of both."""
        first = self._first_messages[index]
        held = enumerate(matcher.held(self._all_terms, self._excerpts[index].text), first)
        message, terms = max(held, key=lambda one: len(one[1]), default=(first, set()))
        if not terms:
            return None
        at, end = self._boundaries[2 * message] + 1, self._boundaries[2 * message + 2]
        spans = [(int(at + start), int(at + end)) for start, end in matcher.spans(self._scan.decoded[at:end], terms)]
        return self._preview(index, spans, spans[0]) if spans else None

    def _preview(self, index: int, spans: list[Span], anchor: Span) -> Preview:
        message = (int(self._boundaries.searchsorted(anchor[0])) - 1) // 2
        before, name_end, end = self._boundaries[2 * message : 2 * message + 3].tolist()
        # The name is shown only where it is what matched.
        start = before + 1 if any(before < one < name_end for one, _ in spans) else name_end + 1
        text, marks = previews.cut(self._scan.decoded, (start, end), spans, anchor)
        position = self._excerpts[index].position + message - self._first_messages[index]
        return Preview(text, position, _ROLES[self._roles[message]], marks)


def _saturated(counts: NDArray[np.floating]) -> Scores:
    saturated: Scores = counts / (counts + SATURATION)
    return saturated


def _rarities(counts: NDArray[np.floating]) -> Scores:
    """Weigh each row of a table of excerpts by how few of them have it."""
    rarities: Scores = np.log1p((counts.shape[1] + 1) / ((counts > 0).sum(axis=1, keepdims=True) + 0.5))
    return rarities
