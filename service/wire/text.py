"""JSON as text, before it is decoded: mending what no store can hold, and measuring its shape."""

import re
from itertools import accumulate

_REPLACEMENT = rb"\ufffd"
_SUSPECT = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole surrogate pair are matched only to be stepped over.
_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(\\u(?:0000|[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[][{}]")


def mend_escapes(document: bytearray) -> bytearray:
    """Replace, in place, NUL and lone surrogates with U+FFFD."""
    if _SUSPECT.search(document):
        for escape in _ESCAPE.finditer(document):
            if escape.lastindex:
                document[escape.start() : escape.end()] = _REPLACEMENT
    return document


def holds_more_values(document: bytes | bytearray, most: int) -> bool:
    def count(text: bytes | bytearray) -> int:
        return sum(map(text.count, (b",", b"[", b"{")))

    return len(document) > most and count(document) > most and count(_STRING.sub(b"", document)) > most


def nesting(document: bytes) -> int:
    """Return how deep its arrays and objects nest: 2 for `{"a": []}`."""
    brackets = _BRACKET.findall(_STRING.sub(b"", document))
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)
