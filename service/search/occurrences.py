"""Finds where terms occur in text, by the same analysis that the index used.

Analyzing a page's whole text would take longer than the search. A search of its bytes finds the places where a term's
letters stand, and each distinct string found there is analyzed once.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mappings import analysis
from mappings.letters import BOUNDARY, find_all, fold_ascii, fold_with_origins, pick, sketch
from service.search.terms import Term, Words

OTHER_FORM_WEIGHT = 0.75

_SPACE, _LOST = b" ?"
_BOUNDARY = BOUNDARY.encode()
_FEW_LETTERS = 2
"""So few stand inside so many other words that they are found sooner all at once than one by one."""
_REACH = 32
"""No ending is this long."""
_MANY_PLACES = 200
_IS_SMALL = np.array([chr(code).isascii() and chr(code).isalnum() and not chr(code).isupper() for code in range(256)])

Offsets = NDArray[np.intp]
Spelling = bytes | tuple[str, str]
"""A stretch of text: as it is cased, if it is ASCII, and otherwise both folded and cased."""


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
    """Texts, folded and joined between boundaries, with a byte for each character. Text `i` starts at `offsets[i]`."""

    def __init__(self, texts: Sequence[bytes], *, escapes: bool = True) -> None:
        self.readable: dict[int, str] = {}
        """Each text that is not plain, as a person would see it."""
        self.origins: dict[int, Offsets] = {}
        """For each text that folding has lengthened or shortened, each folded character's offset in it."""
        self._foreign: dict[int, tuple[str, str]] = {}
        """Each text that bytes cannot spell, folded and cased, after a boundary."""
        cased = [
            text if analysis.is_plain(text) else self._read(index, text.decode(), escapes=escapes)
            for index, text in enumerate(texts)
        ]
        self.offsets = list(accumulate(map(len, cased), initial=1))
        self._cased = b"".join([_BOUNDARY, *cased, _BOUNDARY * 2 * _REACH])
        self._folded: bytes | bytearray = fold_ascii(self._cased)
        if self._foreign:
            self._folded = bytearray(self._folded)
            for index, (letters, _) in self._foreign.items():
                self._folded[self.offsets[index] : self.offsets[index + 1]] = sketch(letters[1:])
        self.bytes = np.frombuffer(self._folded, np.uint8)
        self._ahead = np.ndarray((len(self.bytes) - _REACH, _REACH), np.uint8, self._folded, strides=(1, 1))
        """For each offset, the bytes that start there."""

    def _read(self, index: int, text: str, *, escapes: bool) -> bytes:
        """Return a byte for each folded character: as it is cased, if it is ASCII."""
        text = self.readable[index] = analysis.readable(text)
        text = analysis.blank_escapes(text) if escapes else text
        if not text.isascii():
            letters, origins = fold_with_origins(text)
            if origins is not None:
                text, self.origins[index] = pick(text, origins), origins
            self._foreign[index] = BOUNDARY + letters, BOUNDARY + text
        return text.encode("ascii", "replace")

    def find(self, term: Term, most: int | None = None) -> Occurrences:
        found = [self._judged(way, *(offsets[:most] for offsets in self._places(way))) for way in _ways(term)]
        return Occurrences(*joined(found))

    def _places(self, way: _Way) -> Sequence[Offsets]:
        """Return where the way's letters could start and end."""
        first, *later = way.beginnings
        places = [(at := self._seek(sketch(letters)), at + len(letters)) for letters in first]
        for spellings in later:
            starts, ends = joined(places)
            if not len(starts):
                break
            while len(spaced := (self.bytes[ends] == _SPACE).nonzero()[0]):
                ends[spaced] += self._until(self._ahead[ends[spaced]] != _SPACE)
            places = [self._spelled(starts, ends, letters) for letters in spellings]
        return joined(places)

    def _seek(self, letters: bytes) -> Offsets:
        if len(letters) > _FEW_LETTERS:
            at = np.array(find_all(letters, self._folded), np.intp)
        else:
            agree = self.bytes[:-1] == letters[0]
            at = (agree & (self.bytes[1:] == letters[1]) if letters[1:] else agree).nonzero()[0]
        if len(at) > _MANY_PLACES:  # Nothing starts at a small letter that follows a letter.
            at = at[~(_IS_SMALL[self.bytes[at - 1]] & _IS_SMALL[np.frombuffer(self._cased, np.uint8)[at]])]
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
        if not len(starts):
            return Occurrences(starts, ends, np.zeros(0))
        # The character before tells whether a word starts here, and the rest of the last word is its ending.
        # Unspaced characters are words whatever stands beside them.
        lead = 0 if analysis.is_unspaced(way.beginnings[0][0]) else 1
        if not analysis.is_unspaced(way.beginnings[-1][0]):
            ends = ends + self._until(self._ahead[ends] <= _SPACE)
        cased, befores, afters = self._cased, (starts - lead).tolist(), ends.tolist()
        strings: list[Spelling] = [cased[start:end] for start, end in zip(befores, afters, strict=True)]
        if self._foreign and (lossy := {string for string in set(strings) if _LOST in string}):
            for place in compress(count(), map(lossy.__contains__, strings)):
                strings[place] = self._in_full(befores[place], afters[place], lead)
        verdicts = {string: _verdict(way, string, lead) for string in set(strings)}
        lengths, weights = np.frombuffer(b"".join(map(verdicts.__getitem__, strings))).reshape(-1, 2).T
        real = weights.nonzero()[0]
        starts = starts[real]
        return Occurrences(starts, starts + lengths[real].astype(np.intp), weights[real])

    def _in_full(self, start: int, end: int, lead: int) -> Spelling:
        index = bisect_right(self.offsets, start + lead) - 1
        if index not in self._foreign:
            return self._cased[start:end]
        folded, cased = self._foreign[index]
        within = slice(start + 1 - self.offsets[index], end + 1 - self.offsets[index])
        return folded[within], cased[within]


def joined(groups: Sequence[Sequence[NDArray[Any]]]) -> Sequence[NDArray[Any]]:
    return groups[0] if len(groups) == 1 else list(map(np.concatenate, zip(*groups, strict=True)))


def _verdict(way: _Way, string: Spelling, start: int) -> bytes:
    """Return the length and the weight of the occurrence that starts here, in either reading, as two doubles."""
    folded, cased = (fold_ascii(string).decode(), string.decode()) if isinstance(string, bytes) else string
    for spans in analysis.word_spans(folded, cased):
        spans = [span for span in spans if span[0] >= start][: way.words]
        if len(spans) == way.words and spans[0][0] == start and (weight := way.judge([folded[a:b] for a, b in spans])):
            return struct.pack("dd", spans[-1][1] - start, weight)
    return struct.pack("dd", 0, 0)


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
