"""Turns decoded text into words. The index, queries and previews all use this one analysis.

Text has a plain reading, and may have others: `fetchTotal` is also `fetch total`, and `Wi-Fi` is also `wifi`. The index
holds every reading, and a term matches by any. A reading is the text itself, rewritten so that offsets can be traced:
a character may be replaced by another, and only `_CUT` is ever inserted.
"""

import hashlib
import re
from collections.abc import Sequence
from itertools import cycle, filterfalse
from typing import NamedTuple

import regex

from mappings import languages
from mappings.decoding import Span
from mappings.languages import LONGEST_WORD
from mappings.letters import UNSPACED, UNSPACED_RUN, fold

CHUNK_CHARACTERS = r"0-9A-Za-z+#.,_'\\\-"
"""With all that is not ASCII, these make up chunks. No word or notation reaches past its chunk."""

SHORT_HASH_LENGTHS = range(7, 13)

_CUT = "\udfff"  # A lone surrogate, which no stored text holds. It folds to a space.
_JOIN = "\u00ad"  # A soft hyphen, which folds to nothing.

_LETTER = rf"[^ +#.{UNSPACED}\p{{Regional_Indicator}}]"
_WORD_OF = r"[a-z](?:\+\+|#)(?![a-z+#])|{0}+|(?<!{0})(?<!\.)\.net(?!{0})"
_WORD = regex.compile(_WORD_OF.format(_LETTER) + rf"|[{UNSPACED}]|\p{{Regional_Indicator}}{{1,2}}")
_ASCII_WORD = re.compile(_WORD_OF.format("[a-z0-9]"))
# Most words have the plain reading alone, and saying so at once halves the time to analyze them.
_ORDINARY = re.compile(r"(?:(?=[A-Za-z]*[aeioy])[A-Za-z][a-z]*+|[0-9]+)[.,]*")

_ESCAPED_BLANK = re.compile(r"\\[ntr]")
_CERTAIN_ESCAPED_BLANK = re.compile(r"\\[ntr](?![^\W_A-Z])")
_CAMEL_CASE = regex.compile(r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=[A-Za-z])(?=\.NET\b)")
# Letters and digits that alternate. An id such as `ABC1234` is no hash, and must not find `ABC12345`.
_HASH = re.compile(r"(?![a-f]*[0-9]*$|[0-9]*[a-f]*$)[0-9a-f]{7,64}")
_LETTERS_OR_DIGITS = re.compile("[A-Za-z]+|[0-9]+")
# Up to four runs, as in `utf8mb4`. More would be a random id.
_LETTERS_AND_DIGITS = re.compile(r"(?<![A-Za-z0-9])(?:[A-Za-z]++|[0-9]++){2,4}(?![A-Za-z0-9])")
_HYPHEN = regex.compile(r"[-‐‑](?<=\p{Cased}.)(?=\p{Cased})")
_JOINER = regex.compile(
    _HYPHEN.pattern
    + r"""
    | \. (?: (?<=\p{Cased}.) (?=js\b) | (?-i:(?<=\b\p{Lu}.) (?=\p{Lu}\b)) )    # Node.js, U.S.A.
    | [,_'’\u00a0\u2009\u202f] (?<=[0-9].) (?=(?:[0-9]{2},){0,3}[0-9]{3}(?![0-9]))    # 12,500
    | \. (?<=[0-9].) (?=[0-9]{3}(?![0-9]))                      # 1.000.000 and 12.500,00, but not 12.500
      (?: (?<=[0-9]\.[0-9]{3}.) | (?=...(?:\.[0-9]{3}|,[0-9]{2})(?![0-9])) )
    | ['’ʼ] (?<=\p{Cased}.) (?=\p{Cased}) (?!s\b)               # doesn't, but no possessive,
      (?<!\b(?:i|s?he|we).(?=(?:d|ll|re)\b))                    # nor what would be another word: id, shell, were
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
# The s of `GPUs`, and of `gpus` or `llms`, where the lack of vowels tells of an acronym.
_PLURAL_OF_ACRONYM = re.compile(
    r"(?<![A-Za-z0-9])([A-Z][A-Z0-9]+|(?!(?:https|dns|tls|sms|gps|xls|thus|plus)\b)[b-df-hj-np-tv-xz]{2,}(?<!s)u?)s"
    r"(?![A-Za-z0-9])"
)
_UMLAUTS_AS_LIGATURES = str.maketrans("äöüåøÄÖÜÅØ", "æœᵫꜳœ" * 2)


class Readings(NamedTuple):
    plain: str
    """Escaped line breaks and tabs, as in JSON, are line breaks."""
    in_lines: Sequence[str]
    """Those through which a phrase may run to the ends of a line: camel-case names in parts; backslashes as they
    stand, since `C:\\new` has no line break; and both. There are none if all three are plain."""
    notations: Sequence[str]
    """Such as `utf 8` for `utf8`, `Muenchen` for `München` and `GPU` for `GPUs`."""


def words(reading: str) -> list[str]:
    folded = fold(reading)
    found: list[str] = (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)
    return found if len(folded) <= LONGEST_WORD else list(map(_shortened, found))


def _shortened(word: str) -> str:
    """Keep a word under the engine's limit for a term."""
    if len(word) <= LONGEST_WORD:
        return word
    return word[:LONGEST_WORD] + hashlib.blake2b(word.encode(), digest_size=8).hexdigest()


def word_spans(reading: str) -> list[Span]:
    """Return where each of `words(reading)` lies in the text that was read."""
    folded = fold(reading)
    spans = [word.span() for word in (_ASCII_WORD if folded.isascii() else _WORD).finditer(folded)]
    if reading.isascii():
        return spans
    origins, offset = [], 0
    for character in reading:
        origins += [offset] * len(fold(character))
        offset += character != _CUT
    origins.append(offset)
    return [(origins[start], max(origins[end], origins[end - 1] + 1)) for start, end in spans]


def word_stems(reading: str, found: Sequence[str], *, in_query: bool = False) -> list[list[str]]:
    """Return the stems of each of the reading's words, the main one first."""
    written = found
    if languages.has_further_languages() and not reading.isascii():
        text = reading.replace(_CUT, "")
        written = [text[start:end].replace(_JOIN, "")[:LONGEST_WORD].lower() for start, end in word_spans(reading)]
    return [
        languages.stems(word, spelling, in_query=in_query) + ([] if in_query else _unlikely_short_hashes(word))
        for word, spelling in zip(found, written, strict=True)
    ]


def _unlikely_short_hashes(word: str) -> list[str]:
    """A query looks for the words that start with a hash. It cannot know that `1234567` is one, so the index says."""
    return [*filterfalse(is_hash, short_hashes(word))] if len(word) >= SHORT_HASH_LENGTHS[-1] else []


def is_hash(word: str) -> bool:
    return _HASH.fullmatch(word) is not None


def short_hashes(word: str) -> list[str]:
    return [word[:length] for length in SHORT_HASH_LENGTHS if length < len(word)] if is_hash(word) else []


def pairs(reading: str) -> list[str]:
    """For each unspaced character of the reading, return the pair that it starts, or "" at the end of its run."""
    runs = UNSPACED_RUN.findall(fold(reading))
    return [pair for run in runs for pair in (*map(str.__add__, run, run[1:]), "")]


def plain_reading(text: str) -> str:
    return _ESCAPED_BLANK.sub("\n\n", text) if "\\" in text else text


def readings(text: str) -> Readings:
    if _ORDINARY.fullmatch(text):
        return Readings(text, (), ())
    plain = plain_reading(text)
    in_parts, literal = _CAMEL_CASE.sub(_CUT, plain), _CERTAIN_ESCAPED_BLANK.sub("\n\n", text)
    in_lines = in_parts, literal, in_parts if literal == plain else _CAMEL_CASE.sub(_CUT, literal)
    joined, joiners = _JOINER.subn(_JOIN, plain)
    notations = [_LETTERS_AND_DIGITS.sub(_digits_apart, in_parts), _PLURAL_OF_ACRONYM.sub(_singular, in_parts), joined]
    if not plain.isascii():
        notations.append(plain.translate(_UMLAUTS_AS_LIGATURES))
    if joiners > 1:  # `pre-commit-hook` also holds `precommit` and `commithook`.
        notations += [_join_every_other(plain, first=True), _join_every_other(plain, first=False)]
    others = [reading for reading in dict.fromkeys(notations) if reading not in (plain, in_parts)]
    return Readings(plain, () if in_parts == plain == literal else in_lines, others)


def _digits_apart(found: re.Match[str]) -> str:
    return found[0] if is_hash(found[0].lower()) else _CUT.join(_LETTERS_OR_DIGITS.findall(found[0]))


def _singular(found: re.Match[str]) -> str:
    return found[1] + _JOIN


def _join_every_other(text: str, *, first: bool) -> str:
    turns = cycle([first, not first])
    return _HYPHEN.sub(lambda found: _JOIN if next(turns) else found[0], text)
