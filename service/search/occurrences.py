"""Finds terms in a page's excerpts without analyzing all of their text, which would take longer than the search.

A byte search finds where a term's letters stand, whatever stands between them, so that `precommit` finds `pre-commit`.
The matcher then judges each distinct string found there.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

import numpy as np
import stringzilla
from numpy.typing import NDArray

from mappings import analysis, languages
from mappings.decoding import Span, decode, undecoded_spans
from mappings.letters import fold, is_unspaced
from mappings.memo import LONGEST_KEY, Memo
from service.search import matcher
from service.search.clauses import Spellings
from service.search.terms import Term

_LONGEST_OVERLAPPING_NEEDLE = 16
_ROW_BYTES = 3 * np.dtype(float).itemsize

# A sketch has a byte for each character. ASCII stands for itself, and other letters share the bytes from these two on.
_SPACED, _UNSPACED = 128, 192
_SKETCHES = np.zeros(0x110000, np.uint8)
"""By code point. Each is worked out when it is first met."""
_LETTERS = bytes(code if code > 127 or chr(code).isalnum() else 0 for code in range(256)).lower()
_BREAKS = bytes(not (_SPACED <= code < _UNSPACED or re.match("[0-9A-Za-z+#.,']", chr(code))) for code in range(256))
_IS_LOWER = np.array([bytes([code]).islower() for code in range(256)])
_UMLAUT = re.compile("(?<=[aou])e|(?<=a)a")

Offsets = NDArray[np.intp]


class Scan:
    """Texts, decoded and joined. Text `i` starts at `offsets[i]`."""

    def __init__(self, texts: Sequence[bytes], spellings: Spellings) -> None:
        """A typo is found only in these `spellings`: finding others would take an analysis of all the text."""
        self._spellings = spellings
        decoded = [decode(text.decode()) for text in texts]
        self.offsets = np.array(list(accumulate(map(len, decoded), initial=0)))
        self.decoded = "".join(decoded)
        sketch = b"".join(map(_sketch, map(analysis.plain_reading, decoded)))
        self.sketch = np.frombuffer(sketch, np.uint8)
        self._breaks = np.frombuffer(stringzilla.translate(b" " + sketch, _BREAKS), bool).nonzero()[0] - 1
        """The matcher judges the text between two of these."""
        letters = np.frombuffer(stringzilla.translate(sketch, _LETTERS), np.uint8)
        self._origins = (letters != 0).nonzero()[0]
        self._letters = stringzilla.Str(letters.take(self._origins).tobytes())

    def find(self, term: Term, most: int) -> NDArray[np.float64]:
        """Return rows of start, end and weight. An occurrence in a rare reading, as of `C:\\new`, may be missed."""
        inside_words = term.kind == "word" and languages.splits_compounds()
        places = [self.places(needle, most, inside_words=inside_words) for needle in self._needles(term)]
        starts, ends = np.concatenate(places, axis=1)
        if not is_unspaced(term.words[0]):
            starts = self._breaks[self._breaks.searchsorted(starts) - 1] + 1
        if not is_unspaced(term.words[-1]):
            ends = self._breaks[self._breaks.searchsorted(ends)]
        windows = list(map(self.decoded.__getitem__, map(slice, starts.tolist(), ends.tolist())))
        judged = {one: _JUDGED[term, one] if len(one) <= LONGEST_KEY else _judge((term, one)) for one in set(windows)}
        rows = list(map(judged.__getitem__, windows))
        found = np.frombuffer(bytearray().join(rows)).reshape(-1, 3)
        found[:, :2] += starts.repeat(np.fromiter(map(len, rows), np.intp) // _ROW_BYTES)[:, None]
        return found[np.unique(found[:, 0], return_index=True)[1]]

    def places(self, folded: str, most: int, *, inside_words: bool = False) -> Offsets:
        """Return a row of starts and a row of ends: where these letters stand, with anything else between them."""
        needle = _sketch(folded).translate(_LETTERS).replace(b"\0", b"")
        found = np.fromiter(islice(self._find_all(needle), most), np.intp)
        starts, ends = self._origins[found], self._origins[found + len(needle) - 1] + 1
        is_inside = _IS_LOWER[self.sketch[starts]] & _IS_LOWER[self.sketch[starts - 1]]
        return np.array([starts, ends])[:, ~is_inside | inside_words]

    def _find_all(self, needle: bytes) -> Iterator[int]:
        step = 1 if len(needle) <= _LONGEST_OVERLAPPING_NEEDLE else len(needle)
        find, offset = self._letters.find, -step
        while needle and (offset := find(needle, offset + step)) >= 0:
            yield offset

    def _needles(self, term: Term) -> list[str]:
        """Return letters with which the term's occurrences start."""
        needles = {
            languages.shared_letters(lookup.tokens[0])
            if lookup.field == "stems" and term.kind != "pair"
            else "".join(token[: languages.LONGEST_WORD] for token in lookup.tokens)
            for lookup in term.lookups
        }
        needles.update(map("".join, self._spellings.get(term, ())))
        if not self.decoded.isascii():  # A sketch has one byte for ü or ß.
            needles |= {_UMLAUT.sub("", needle) for needle in needles}
            needles |= {needle.replace("ss", "s") for needle in needles}
        return sorted(needles)


def highlights_of_each(texts: Sequence[str], terms: Sequence[Term], spellings: Spellings) -> Iterator[list[Span]]:
    """Yield where the terms occur in each of some short texts, as it is stored."""
    if not (terms and any(texts)):
        yield from ([] for _ in texts)
        return
    scan = Scan([f"{text}\0".encode() for text in texts], spellings)
    found = np.concatenate([scan.find(term, len(scan.decoded)) for term in terms])[:, :2].astype(int)
    found = found[found[:, 0].argsort()]
    bounds = pairwise(found[:, 0].searchsorted(scan.offsets))
    for text, (offset, end), (first, last) in zip(texts, pairwise(scan.offsets.tolist()), bounds, strict=True):
        within = [(low - offset, high - offset) for low, high in found[first:last].tolist() if high < end]
        spans = matcher.merged(within)
        yield undecoded_spans(text, spans) if spans and scan.decoded[offset : end - 1] != text else spans


def _sketch(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    sketch = _SKETCHES.take(codes)
    if len(unknown := codes[(sketch == 0) & (codes != 0)]):
        unknown = np.unique(unknown)
        _SKETCHES[unknown] = list(map(_sketch_character, map(chr, unknown.tolist())))
        sketch = _SKETCHES.take(codes)
    return sketch.tobytes()


def _sketch_character(character: str) -> int:
    if character.isascii():
        return ord(character)
    letter = fold(character)[:1]
    if not letter or character in "’ʼ":
        return ord("'")
    if letter.isascii():
        return ord(letter if character.islower() else letter.upper())
    return (_UNSPACED if is_unspaced(letter) else _SPACED) + ord(letter) % 64


def _judge(asked: tuple[Term, str]) -> bytes:
    """Return the occurrences as the rows of an array, which join many times faster than tuples."""
    term, window = asked
    return np.array(matcher.occurrences(term, matcher.read(window)), float).tobytes()


_JUDGED = Memo(_judge, limit=4096)
