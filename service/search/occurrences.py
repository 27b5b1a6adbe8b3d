"""Finds terms in a page's excerpts without analyzing all of their text, which would take longer than the search.

A byte search finds where a term's letters stand, whatever stands between them, so that `precommit` finds `pre-commit`.
The matcher then judges each distinct string found there.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice, product
from os.path import commonprefix

import numpy as np
import stringzilla
from numpy.typing import NDArray

from mappings import analysis
from mappings.decoding import Span, decode
from mappings.languages import LONGEST_WORD
from mappings.letters import fold, is_unspaced
from service.search import matcher
from service.search.terms import Term

MOST_SPELLINGS = 64
_LONGEST_CACHED_WINDOW = 64
_LONGEST_OVERLAPPING_NEEDLE = 16

# A sketch has a byte for each character. ASCII stands for itself, and other letters share the bytes from these two on.
_SPACED, _UNSPACED = 128, 192
_SKETCHES = np.zeros(0x110000, np.uint8)
"""By code point. Each is worked out when it is first met."""
_LETTERS = bytes(code if code > 127 or chr(code).isalnum() else 0 for code in range(256)).lower()
_WINDOWS = bytes(_SPACED <= code < _UNSPACED or bool(re.match("[0-9A-Za-z+#.,'-]", chr(code))) for code in range(256))
_IS_LOWER = np.array([bytes([code]).islower() for code in range(256)])
# A stemmer may respell the end of a stem, and a sketch has one byte for ü or ß.
_RESPELLED = re.compile("(?<=.)(?:ie|[eiy]|(?<=b)le?)$")
_UMLAUT = re.compile("(?<=[aou])e|(?<=a)a")

Offsets = NDArray[np.intp]


class Scan:
    """Texts, decoded and joined. Text `i` starts at `offsets[i]`."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = texts
        decoded = [decode(text.decode()) for text in texts]
        self.offsets = np.array(list(accumulate(map(len, decoded), initial=0)))
        self.decoded = "".join(decoded)
        plain = list(map(analysis.plain_reading, decoded))
        self.plain = "".join(plain)
        sketch = b"".join(map(_sketch, plain))
        self.sketch = np.frombuffer(sketch, np.uint8)
        self._windows: bytes = stringzilla.translate(sketch, _WINDOWS)
        letters = np.frombuffer(stringzilla.translate(sketch, _LETTERS), np.uint8)
        self._origins = (letters != 0).nonzero()[0]
        self._letters = stringzilla.Str(letters.take(self._origins).tobytes())

    def find(self, term: Term, most: int) -> list[tuple[int, int, float]]:
        """Return up to about `most` occurrences. One in a rare reading, such as that of `C:\\new`, may be missed."""
        places = [span for needle in self._needles(term) for span in self.places(needle, most)]
        if not is_unspaced(term.words[0]):
            places = [(self._windows.rfind(0, 0, start) + 1, end) for start, end in places]
        if not is_unspaced(term.words[-1]):
            places = [(start, self._windows.find(0, end)) for start, end in places]
        windows = {(start, self.plain[start:end]) for start, end in places}
        judged = {text: matcher.occurrences(term, _read(text)) for text in {text for _, text in windows}}
        return list({(at + start, at + end, weight) for at, text in windows for start, end, weight in judged[text]})

    def places(self, folded: str, most: int) -> list[Span]:
        """Return where these letters stand, with anything but letters between them."""
        needle = _sketch(folded).translate(_LETTERS).replace(b"\0", b"")
        found = np.fromiter(islice(self._find_all(needle), most), np.intp)
        starts, ends = self._origins[found], self._origins[found + len(needle) - 1] + 1
        inside_word = _IS_LOWER[self.sketch[starts]] & _IS_LOWER[self.sketch[starts - 1]]
        return list(zip(starts[~inside_word].tolist(), ends[~inside_word].tolist(), strict=True))

    def _find_all(self, needle: bytes) -> Iterator[int]:
        step = 1 if len(needle) <= _LONGEST_OVERLAPPING_NEEDLE else len(needle)
        find, offset = self._letters.find, -step
        while needle and (offset := find(needle, offset + step)) >= 0:
            yield offset

    def _needles(self, term: Term) -> list[str]:
        """Return letters with which the term's occurrences start."""
        needles = set()
        for lookup in term.lookups:
            letters = "".join(token[:LONGEST_WORD] for token in lookup.tokens)
            if lookup.field == "stems" and len(shared := commonprefix([letters, "".join(term.words)])) > 2:  # noqa: RUF071
                letters = shared
            needles.add(_RESPELLED.sub("", letters) if lookup.field == "stems" else letters)
        if term.fuzzy:
            needles.update(map("".join, islice(product(*matcher.spellings(term, self._texts)), MOST_SPELLINGS)))
        if not self.plain.isascii():
            needles |= {_UMLAUT.sub("", needle) for needle in needles}
            needles |= {needle.replace("ss", "s") for needle in needles}
        return list(needles)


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
    if not letter or character in "‐‑’ʼ":
        return ord("-")
    if letter.isascii():
        return ord(letter if character.islower() else letter.upper())
    return (_UNSPACED if is_unspaced(letter) else _SPACED) + ord(letter) % 64


def _read(window: str) -> list[matcher.Reading]:
    return _read_cached(window) if len(window) <= _LONGEST_CACHED_WINDOW else matcher.read(window)


_read_cached = lru_cache(maxsize=4096)(matcher.read)
