"""Turns stored text into what a person would see: escapes decoded, terminal codes gone, characters composed."""

import json
import re
import unicodedata
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import unquote

import regex

Span = tuple[int, int]

# These patterns start with one fixed character, which `re` finds many times faster than a choice.
_ESCAPED_CHARACTERS = re.compile(r"\\\\{0,7}u[0-9a-fA-F]{4}(?:\\{1,8}u[0-9a-fA-F]{4})*")
_ESCAPED_ESCAPE = re.compile(r"\\\\{0,7}(?:x1[bB]|033|e)(?=\[[0-9;:?]*[A-Za-z])")
_PERCENT_ENCODED = re.compile(r"%(?:[2-7][0-9a-fA-F]|0[9adAD]|([c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F])+))")
_TERMINAL_CODE = re.compile(r"\x1b(?:(\[[0-9;:]*[mK]|\(B)|\[[0-9;:?]*[A-Za-z])")
_IN_A_PATH = regex.compile(r"(?r)/[^\s\0'\"]{0,500}")
_HALF_WIDTH_KANA = re.compile("[\uff66-\uff9f][\uff9e\uff9f]?")
# Normalizing sorts a run of marks in quadratic time, so it is given 30 at most, as in Unicode's Stream-Safe format.
_COMPOSABLE = regex.compile(r"[^\p{M}\0]?[\p{M}\u1160-\u11ff]{1,30}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _unescape(found: re.Match[str]) -> str:
    return _UNSTORABLE.sub("\ufffd", json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"'))


def _unquote(found: re.Match[str]) -> str:
    """Decode what is in a URL or before a letter. In `LIKE '%20th%'` and `i%20`, the digits are digits."""
    text, (start, end) = found.string, found.span()
    before_letter = text[end : end + 1].isalpha() and not text.endswith(("'", '"'), 0, start)
    return unquote(found[0]) if found[1] or before_letter or _IN_A_PATH.match(text, 0, start) else found[0]


def _is_not(form: Any) -> Callable[[str], bool]:
    return lambda text: not (text.isascii() or unicodedata.is_normalized(form, text))


class _Step(NamedTuple):
    is_needed: Callable[[str], bool]
    pattern: Any
    replace: Callable[[Any], str]


_STEPS = (
    _Step(lambda text: "\\" in text, _ESCAPED_CHARACTERS, _unescape),
    _Step(lambda text: "\\" in text, _ESCAPED_ESCAPE, lambda _: "\x1b"),
    _Step(lambda text: "%" in text, _PERCENT_ENCODED, _unquote),
    # A colour may change inside a word. Any other code moves the cursor.
    _Step(lambda text: "\x1b" in text, _TERMINAL_CODE, lambda found: "" if found[1] else " "),
    _Step(_is_not("NFKC"), _HALF_WIDTH_KANA, lambda found: unicodedata.normalize("NFKC", found[0])),
    _Step(_is_not("NFC"), _COMPOSABLE, lambda found: unicodedata.normalize("NFC", found[0])),
)


def decode(text: str) -> str:
    for is_needed, pattern, replace in _STEPS:
        if is_needed(text):
            text = pattern.sub(replace, text)
    return text


def undecoded_spans(text: str, spans: list[Span]) -> list[Span]:
    """Translate spans of `decode(text)` into spans of `text`."""
    origins = array("l", range(len(text) + 1))
    for is_needed, pattern, replace in _STEPS:
        if is_needed(text):
            moved, done = array("l"), 0
            for found in pattern.finditer(text):
                (start, end), length = found.span(), len(replace(found))
                # The characters of a replacement share what it replaced evenly, as those of `\\u6771\\u4eac` do.
                moved += origins[done:start]
                moved.extend(origins[start + (end - start) * index // length] for index in range(length))
                done = end
            text, origins = pattern.sub(replace, text), moved + origins[done:]
    return [(origins[start], origins[end]) for start, end in spans]


def decode_as_url(text: str) -> str:
    """Decode the percent escapes that `decode` leaves outside a URL."""
    return _PERCENT_ENCODED.sub(lambda found: unquote(found[0]), text)
