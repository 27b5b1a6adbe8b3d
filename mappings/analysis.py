"""Turns decoded text into words. The index, queries and previews all use this one analysis.

Text has a plain reading, and may have others: `fetchTotal` is also `fetch total`, and `Wi-Fi` is also `wifi`. The index
holds every reading, and a term matches by any. A reading is the text itself, rewritten so that offsets can be traced:
a character may be replaced by another, and only `_CUT` is ever inserted.
"""

import hashlib
import re
from itertools import cycle

import regex

from mappings.decoding import Span, blank_escapes
from mappings.languages import LONGEST_WORD
from mappings.letters import UNSPACED, fold

_CUT = "\udfff"  # A lone surrogate, which no stored text holds. It folds to a space.
_JOIN = "\u00ad"  # A soft hyphen, which folds to nothing.

_LETTER = rf"[^ +#.{UNSPACED}\p{{Regional_Indicator}}]"
_WORD = regex.compile(
    rf"[a-z](?:\+\+|#)(?![a-z+#])|{_LETTER}+|[{UNSPACED}]|\p{{Regional_Indicator}}{{1,2}}"
    rf"|(?<!{_LETTER}|\.)\.net(?!{_LETTER})"
)
UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")

_CAMEL_CASE = regex.compile(r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=[A-Za-z])(?=\.NET\b)")
HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{7,64}")
_LETTERS_AND_DIGITS = re.compile(
    r"(?<![A-Za-z0-9])(?:([A-Za-z]+)([0-9]+)([A-Za-z]*)|([0-9]+)([A-Za-z]+)([0-9]*))(?![A-Za-z0-9])"
)
_JOINER = regex.compile(
    r"""
    [-‐‑] (?<=\p{L}.) (?=\p{L})                              # pre-commit
    | \. (?<=\p{L}.) (?=js\b)                                # Node.js
    | [,'’] (?<=\d.) (?=(?:\d\d,){0,3}\d{3}(?!\d))           # 12,500
    | ['’ʼ] (?<=\p{L}.) (?=\p{L}) (?!s\b)                    # doesn't, but no possessive,
      (?<!\b(?:i|s?he|we).(?=(?:d|ll|re)\b))                 # nor what would be another word: id, shell, were
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
# The s of `GPUs`, and of `gpus` or `llms`, where the lack of vowels tells of an acronym.
_PLURAL_OF_ACRONYM = re.compile(
    r"(?<![A-Za-z0-9])([A-Z][A-Z0-9]+|(?!(?:https|dns|tls|sms|gps|xls|thus|plus)\b)[b-df-hj-np-tv-xz]{2,}(?<!s)u?)s"
    r"(?![A-Za-z0-9])"
)
_UMLAUTS_AS_LIGATURES = str.maketrans("äöüåøÄÖÜÅØ", "æœᵫꜳœ" * 2)


def words(reading: str) -> list[str]:
    found: list[str] = _WORD.findall(fold(reading))
    return found if max(map(len, found), default=0) <= LONGEST_WORD else list(map(_shortened, found))


def _shortened(word: str) -> str:
    """Keep a word under the engine's limit for a term."""
    if len(word) <= LONGEST_WORD:
        return word
    return word[:LONGEST_WORD] + hashlib.blake2b(word.encode(), digest_size=8).hexdigest()


def word_spans(reading: str) -> list[Span]:
    """Return where each of `words(reading)` lies in the text that was read."""
    spans = [word.span() for word in _WORD.finditer(fold(reading))]
    if reading.isascii():
        return spans
    origins, offset = [], 0
    for character in reading:
        origins += [offset] * len(fold(character))
        offset += character != _CUT
    origins.append(offset)
    return [(origins[start], max(origins[end], origins[end - 1] + 1)) for start, end in spans]


def plain_reading(text: str) -> str:
    return blank_escapes(text)


def line_readings(text: str) -> list[str]:
    """Return the other readings through which a phrase may run to the ends of a line.

    They are camel-case names in parts, and backslashes as they stand, since the `\\n` of `C:\\new` is no line break.
    """
    plain = plain_reading(text)
    if plain == text:
        return _others(plain, _CAMEL_CASE.sub(_CUT, plain))
    return _others(plain, _CAMEL_CASE.sub(_CUT, plain), text, _CAMEL_CASE.sub(_CUT, text))


def notation_readings(text: str) -> list[str]:
    """Return the words in other notations: `UTF-8` and `utf8`, `München` and `Muenchen`, `GPUs` and `GPU`."""
    plain = plain_reading(text)
    in_parts = _CAMEL_CASE.sub(_CUT, plain)
    found = _others(in_parts, _LETTERS_AND_DIGITS.sub(_digits_apart, in_parts), _singular(in_parts))
    joined, joiners = _JOINER.subn(_JOIN, plain)
    found += _others(plain, joined, plain if plain.isascii() else plain.translate(_UMLAUTS_AS_LIGATURES))
    if joiners > 1:  # `pre-commit-hook` also holds `precommit` and `commithook`.
        found += [_join_every_other(plain, first=True), _join_every_other(plain, first=False)]
    return found


def _others(known: str, *readings: str) -> list[str]:
    return [reading for reading in dict.fromkeys(readings) if reading != known]


def _digits_apart(found: re.Match[str]) -> str:
    return found[0] if HASH.fullmatch(found[0].lower()) else _CUT.join(filter(None, found.groups()))


def _singular(text: str) -> str:
    return _PLURAL_OF_ACRONYM.sub(rf"\1{_JOIN}", text) if "s" in text else text


def _join_every_other(text: str, *, first: bool) -> str:
    turns = cycle([first, not first])
    return _JOINER.sub(lambda found: _JOIN if next(turns) else found[0], text)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and UNSPACED_RUN.match(word) is not None


def pairs(reading: str) -> list[str]:
    """For each unspaced character of the reading, return the pair that it starts, or "" at the end of its run."""
    runs = UNSPACED_RUN.findall(fold(reading))
    return [pair for run in runs for pair in (*map(str.__add__, run, run[1:]), "")]
