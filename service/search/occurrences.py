"""Finds where terms occur in text, by the same analysis that the index used.

Analyzing a page's whole text would take longer than the search. Array comparisons find the places where a term's
letters stand, and each distinct string found there is analyzed once.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mappings import analysis
from mappings.letters import BOUNDARY, fold_with_origins, pick, sketch
from service.search.terms import Term, Words

OTHER_FORM_WEIGHT = 0.75

_SPACE = ord(" ")
_SOUGHT_LETTERS = 3
"""So many of a word's letters are compared along the whole text, and the others only where those agree."""
_REACH = 32
"""No ending is this long."""
_MANY_PLACES = 200
_IS_SMALL = np.array([chr(code).isascii() and chr(code).isalnum() and not chr(code).isupper() for code in range(256)])

Offsets = NDArray[np.intp]


class Occurrences(NamedTuple):
    starts: Offsets
    ends: Offsets
    weights: NDArray[np.float64]


class _Way(NamedTuple):
    """One way for a term to occur."""

    beginnings: Sequence[Words]
    """For each stretch of letters in turn, how it may begin. Spaces may stand between stretches."""
    words: int
    judge: Callable[[list[str]], float]
    """Gives that many consecutive words their weight as an occurrence: 0 if they are none."""


class Scan:
    """Texts, folded and joined between boundaries. Text `i` starts at `offsets[i]`."""

    def __init__(self, texts: Sequence[str], *, escapes: bool = True) -> None:
        self.texts = list(map(analysis.readable, texts))
        cased = list(map(analysis.blank_escapes, self.texts)) if escapes else self.texts
        folded, self.origins = zip(*map(fold_with_origins, cased), strict=True)
        cased = [text if at is None else pick(text, at) for text, at in zip(cased, self.origins, strict=True)]
        self.offsets = list(accumulate(map(len, folded), initial=1))
        end = BOUNDARY * 2 * _REACH
        self._folded, self._cased = "".join([BOUNDARY, *folded, end]), "".join([BOUNDARY, *cased, end])
        self.bytes = np.frombuffer(b"".join(map(sketch, (BOUNDARY, *folded, end))), np.uint8)
        self._ahead = np.ndarray((len(self.bytes) - _REACH, _REACH), np.uint8, self.bytes, strides=(1, 1))
        """For each offset, the bytes that start there."""

    def find(self, term: Term, most: int | None = None) -> Occurrences:
        found = [self._judged(way, *(offsets[:most] for offsets in self._places(way))) for way in _ways(term)]
        return found[0] if len(found) == 1 else Occurrences(*map(np.concatenate, zip(*found, strict=True)))

    def _places(self, way: _Way) -> tuple[Offsets, Offsets]:
        """Return where the way's letters could start and end."""
        first, *later = way.beginnings
        places = [self._spelled(at := self._seek(sketch(letters)), at, letters) for letters in first]
        for spellings in later:
            starts, ends = map(np.concatenate, zip(*places, strict=True))
            if not len(starts):
                break
            while len(spaced := (self.bytes[ends] == _SPACE).nonzero()[0]):
                ends[spaced] += self._until(self._ahead[ends[spaced]] != _SPACE)
            places = [self._spelled(starts, ends, letters) for letters in spellings]
        starts, ends = map(np.concatenate, zip(*places, strict=True))
        return starts, ends

    def _seek(self, letters: bytes) -> Offsets:
        size = len(self.bytes) - _SOUGHT_LETTERS
        agree = self.bytes[:size] == letters[0]
        for place, letter in enumerate(letters[1:_SOUGHT_LETTERS], 1):
            agree &= self.bytes[place : size + place] == letter
        at: Offsets = agree.nonzero()[0]
        if len(at) > _MANY_PLACES:  # Nothing starts at a small letter that follows a letter.
            at = at[~(_IS_SMALL[self.bytes[at - 1]] & _IS_SMALL[self._cased_bytes[at]])]
        return at

    def _spelled(self, starts: Offsets, at: Offsets, letters: str) -> tuple[Offsets, Offsets]:
        """Keep the places that go on with these letters, and move their ends past them."""
        asked = sketch(letters[:_REACH])
        agree = self._ahead[at, : len(asked)].view(f"S{len(asked)}")[:, 0] == asked
        return starts[agree], np.minimum(at[agree] + len(letters), len(self._ahead) - 1)

    @staticmethod
    def _until(stops: NDArray[np.bool_]) -> Offsets:
        stops[:, -1] = True
        first: Offsets = stops.argmax(axis=1)
        return first

    def _judged(self, way: _Way, starts: Offsets, ends: Offsets) -> Occurrences:
        # The character before tells whether a word starts here, and the rest of the last word is its ending.
        # Unspaced characters are words whatever stands beside them.
        lead = 0 if analysis.UNSPACED_RUN.match(way.beginnings[0][0]) else 1
        if len(starts) and not analysis.UNSPACED_RUN.match(way.beginnings[-1][0]):
            ends = ends + self._until(self._ahead[ends] <= _SPACE)
        spans = list(map(slice, (starts - lead).tolist(), ends.tolist()))
        strings = list(map(self._cased.__getitem__, spans))
        distinct = dict(zip(strings, spans, strict=True))
        verdicts = np.array([_verdict(way, self._folded[span], cased, lead) for cased, span in distinct.items()], float)
        numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        lengths, weights = verdicts.reshape(-1, 2)[np.fromiter(map(numbers.__getitem__, strings), np.intp)].T
        real = weights > 0
        return Occurrences(starts[real], starts[real] + lengths[real].astype(np.intp), weights[real])

    @cached_property
    def _cased_bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self._cased.encode("latin-1", "replace"), np.uint8)


def _verdict(way: _Way, folded: str, cased: str, start: int) -> tuple[int, float]:
    """Return the length and the weight of the occurrence that starts here, in either reading."""
    for spans in analysis.word_spans(folded, cased):
        spans = [span for span in spans if span[0] >= start][: way.words]
        if len(spans) == way.words and spans[0][0] == start and (weight := way.judge([folded[a:b] for a, b in spans])):
            return spans[-1][1] - start, weight
    return 0, 0


def _ways(term: Term) -> Iterator[_Way]:
    if len(term.typos) > 1:
        yield _exactly(term.typos)
    for words in term.readings[len(term.typos) > 1 :]:
        if term.kind == "pair":
            yield _exactly([(word,) for word in words])._replace(beginnings=[("".join(words),)])
        elif term.kind == "prefix":
            yield _starting_with(words)
        elif term.kind == "word" and len(words) == 1:
            yield _with_any_ending(term.typos[0] if term.typos and words == term.words else words)
        else:
            yield _exactly([(word,) for word in words])


def _exactly(spellings: Sequence[Words]) -> _Way:
    return _Way(spellings, len(spellings), lambda words: all(map(tuple.__contains__, spellings, words)))


def _starting_with(typed: Words) -> _Way:
    def judge(words: list[str]) -> float:
        return tuple(words[:-1]) == typed[:-1] and words[-1].startswith(typed[-1])

    return _Way([(word,) for word in typed], len(typed), judge)


def _with_any_ending(spellings: Words) -> _Way:
    """Match the first spelling with any ending, and the others as they are."""
    typed, others = spellings[0], set(spellings[1:])
    stem = analysis.stem(typed)
    beginnings: list[str] = []
    for beginning in sorted({analysis.beginning(typed), *others}):
        if not (beginnings and beginning.startswith(beginnings[-1])):
            beginnings.append(beginning)

    def judge(words: list[str]) -> float:
        return 1.0 if words[0] == typed else OTHER_FORM_WEIGHT * (words[0] in others or analysis.stem(words[0]) == stem)

    return _Way([tuple(beginnings)], 1, judge)
