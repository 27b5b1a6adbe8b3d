"""Finds the parts of camel-case names. A hump is the capital that starts a later part.

The search runs over the text's shape, a byte for each character, where it is several times faster than over the text.
"""

from itertools import pairwise

import numpy as np
import regex
import stringzilla

from mappings.letters import BOUNDARY, Table, find_all, to_codes

_CLASSES = {"A": r"\p{Lu}", "a": r"\p{Ll}", "0": r"\d", "x": r"[\p{L}\p{N}\p{M}]", " ": r"(?s)."}
_SHAPES = {shape: regex.compile(pattern) for shape, pattern in _CLASSES.items()}
_HUMPS = (b"aA", b"0A", b"AAaa")
"""The second character of each is a hump."""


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
    return " ".join([text[start:end] for start, end in pairwise([0, *find(text), len(text)])])


def names_apart(text: str) -> list[tuple[int, str]]:
    """Return the words that have a hump, in parts, each with the number of boundaries before it."""
    shape = _shape(text)
    names: list[tuple[int, str]] = []
    boundaries = end = 0
    for hump in _find_in(shape):
        if hump < end:
            name = names.pop()[1][: hump - end]
        else:
            boundaries += text.count(BOUNDARY, end, hump)
            name = text[shape.rfind(b" ", 0, hump) + 1 : hump]
            end = shape.find(b" ", hump) % (len(shape) + 1)
        names.append((boundaries, f"{name} {text[hump:end]}"))
    return names
