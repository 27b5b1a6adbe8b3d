"""Finds the parts of camel-case names. A hump is the capital that starts a later part.

The search runs over the text's shape, a byte for each character, where it is several times faster than over the text.
"""

from functools import cache
from itertools import pairwise

import numpy as np
import regex
import stringzilla

from mappings.letters import BOUNDARY, FEW_CHARACTERS, find_all, to_codes

_SHAPES = {"A": r"\p{Lu}", "a": r"\p{Ll}", "0": r"\d", "x": r"[\p{L}\p{N}\p{M}]", " ": r"(?s)."}
_HUMPS = (b"aA", b"0A", b"AAaa")
"""The second character of each is a hump."""


@cache
def _shape_of(character: str) -> int:
    return next(ord(shape) for shape, pattern in _SHAPES.items() if regex.match(pattern, character))


_ASCII = bytes(map(_shape_of, map(chr, range(128)))).ljust(256)
_BY_CODE = np.zeros(0x110000, np.uint8)
"""Filled in as characters are met."""


def _shape(text: str) -> bytes:
    if text.isascii():
        shape: bytes = stringzilla.translate(text.encode(), _ASCII)
        return shape
    if len(text) <= FEW_CHARACTERS:
        return bytes(map(_shape_of, text))
    codes = to_codes(text)
    if 0 in (shape := _BY_CODE.take(codes).tobytes()):
        met = np.unique(codes)
        _BY_CODE[met] = list(map(_shape_of, map(chr, met.tolist())))
        return _BY_CODE.take(codes).tobytes()
    return shape


def find(text: str) -> list[int]:
    return _find_in(_shape(text))


def _find_in(shape: bytes) -> list[int]:
    return sorted([start + 1 for stretch in _HUMPS for start in find_all(stretch, shape)])


def apart(text: str) -> str:
    """Return the text with a space before each hump."""
    return " ".join([text[start:end] for start, end in pairwise([0, *find(text), len(text)])])


def names_apart(text: str) -> str:
    """Return only the words that have a hump, in parts, each after a boundary."""
    shape = _shape(text)
    pieces: list[str] = []
    end = 0
    for hump in _find_in(shape):
        if hump < end:
            pieces[-1] = pieces[-1][: hump - end]
        else:
            end = shape.find(b" ", hump) % (len(shape) + 1)
            pieces += BOUNDARY, text[shape.rfind(b" ", 0, hump) + 1 : hump]
        pieces += " ", text[hump:end]
    return "".join(pieces)
