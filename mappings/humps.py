"""Finds the parts of camel-case names. A hump is the capital that starts a later part.

The search runs over the text's shape, a byte for each character, where it is several times faster than over the text.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import regex
import stringzilla

from mappings.letters import BOUNDARY, Table, find_all, to_codes

_CLASSES = {"A": r"\p{Lu}", "a": r"\p{Ll}", "0": r"\d", "x": r"[\p{L}\p{N}\p{M}]", "\n": f"[\n{BOUNDARY}]", " ": "."}
_SHAPES = {shape: regex.compile(pattern) for shape, pattern in _CLASSES.items()}
_HUMPS = (b"aA", b"0A", b"AAaa")
"""The second character of each is a hump."""

Found = tuple[int, str]
"""A stretch of a text, with the number of boundaries before it."""


def _shape_of(character: str) -> int:
    return next(ord(shape) for shape, pattern in _SHAPES.items() if pattern.match(character))


_SHAPE = Table(_shape_of)
_ASCII = _SHAPE.look_up(np.arange(128, dtype=np.uint32)).tobytes().ljust(256)


def _shape(text: str) -> bytes:
    if text.isascii():
        shape: bytes = stringzilla.translate(text.encode(), _ASCII)
        return shape
    return _SHAPE.look_up(to_codes(text)).tobytes()


def find(text: str) -> list[int]:
    return _find_in(_shape(text)) if _SHAPES["A"].search(text, 1) else []


def _find_in(shape: bytes) -> list[int]:
    return sorted([start + 1 for stretch in _HUMPS for start in find_all(stretch, shape)])


def apart(text: str) -> str:
    """Return the text with a space before each hump."""
    return _cut(text, [0, *find(text), len(text)])


def names_and_lines_apart(text: str) -> tuple[list[Found], list[Found]]:
    """Return the words that have a hump, and the lines that have one, in parts."""
    shape = _shape(text)
    if not (humps := _find_in(shape)):
        return [], []
    names = _apart_between(text, humps, shape.replace(b"\n", b" "), b" ")
    return list(names), list(_apart_between(text, humps, shape, b"\n"))


def _apart_between(text: str, humps: list[int], shape: bytes, edge: bytes) -> Iterator[Found]:
    boundaries = end = first = 0
    while first < len(humps):
        start = shape.rfind(edge, 0, humps[first]) + 1
        boundaries += text.count(BOUNDARY, end, start)
        end = shape.find(edge, humps[first]) % (len(shape) + 1)
        after = bisect_left(humps, end, first)
        yield boundaries, _cut(text, [start, *humps[first:after], end])
        first = after


def _cut(text: str, offsets: list[int]) -> str:
    return " ".join([text[start:end] for start, end in pairwise(offsets)])
