"""Turns text into words. The index, queries and previews all use this one analysis.

Text has a plain reading, and some words have another: `fetchTotal` is also `fetch total`, and the `\\n` of
`C:\\new` may be no line break. The index holds both, and a term matches by either. The other reading goes on to the
ends of its line.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise, repeat
from urllib.parse import unquote

import numpy as np
import regex
import Stemmer

from mappings import humps
from mappings.letters import BOUNDARY, UNSPACED, Table, fold, from_codes, to_codes

LONGEST_WORD = 100
"""A longer word is indexed as its beginning and a digest, which keeps it under the engine's limit for a term."""
_STEMMER = Stemmer.Stemmer("english", maxCacheSize=0)
_SPACE, _BACKSLASH, _PERCENT, _ESCAPE_KEY = b" \\%\x1b"

UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")

_IS_UNSPACED = Table(lambda character: UNSPACED_RUN.match(character) is not None)
_WORD = regex.compile(f"[{UNSPACED}]|[^ {BOUNDARY}{UNSPACED}]+")
_ASCII_WORD = re.compile(f"[^ {BOUNDARY}]+")
_RESPELLED = re.compile("(?<=.)(?:ie|[eiy]|(?<=b)le?)$")
# Each of these starts with one fixed character, which `re` finds many times faster than a choice.
_ESCAPED_CHARACTERS = re.compile(r"\\\\{0,7}u[0-9a-fA-F]{4}(?:\\{1,8}u[0-9a-fA-F]{4})*")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|(?:x1[bB]|033|e)\[)")
_ESCAPED_BLANK = re.compile(r"\\[ntr]")
_BACKSLASHES = re.compile(r"\\+")
_PERCENT_ENCODED = re.compile(r"%(?:[2-7][0-9a-fA-F]|0[9adAD]|([c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F])+))")
_IN_A_PATH = regex.compile(r"(?r)/[^\s\0'\"]{0,500}")
_COLOUR_CODE = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\(B)")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]")
_ESCAPED_ESCAPE = re.compile(r"\\\\{0,7}(?:x1[bB]|033|e)(?=\[[0-9;:?]*[A-Za-z])")
_HALF_WIDTH_KANA = re.compile("[\uff66-\uff9f]+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_AFTER_BACKSLASH = re.compile(r"\\([ntr][^\W_]+)")


def is_plain(text: bytes) -> bool:
    """Say whether the text is ASCII that neither `readable` nor `blank_escapes` could change."""
    return text.isascii() and not (_BACKSLASH in text or _PERCENT in text or _ESCAPE_KEY in text)


def readable(text: str) -> str:
    """Return the text as a person would see it: escapes decoded, terminal codes gone, characters composed."""
    if "\\" in text and _ESCAPE.search(text):
        text = _ESCAPED_ESCAPE.sub("\x1b", _ESCAPED_CHARACTERS.sub(_unescape, text))
    if "%" in text:
        text = _PERCENT_ENCODED.sub(_unquote, text)
    if "\x1b" in text:
        # A colour may change inside a word. Any other code moves the cursor.
        text = _TERMINAL_CODE.sub(" ", _COLOUR_CODE.sub("", text))
    if not (text.isascii() or unicodedata.is_normalized("NFKC", text)):
        text = _HALF_WIDTH_KANA.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", text)
    return text


def _unquote(found: re.Match[str]) -> str:
    """Decode what is in a URL or before a letter. In `LIKE '%2024%'` and `i%20`, the digits are digits."""
    text, (start, end) = found.string, found.span()
    encoded = found[1] or text[end : end + 1].isalpha() or _IN_A_PATH.match(text, 0, start)
    return unquote(found[0]) if encoded else found[0]


def as_url(text: str) -> str:
    """Return readable text as it would read within a URL."""
    return _PERCENT_ENCODED.sub(lambda found: unquote(found[0]), text)


def _unescape(found: re.Match[str]) -> str:
    return _UNSTORABLE.sub("\ufffd", json.loads('"' + _BACKSLASHES.sub(r"\\", found[0]) + '"'))


def blank_escapes(text: str) -> str:
    """Turn escaped line breaks and tabs into line breaks, keeping every offset."""
    return _ESCAPED_BLANK.sub("\n\n", text) if "\\" in text else text


def space_out(folded: str) -> str:
    """Set each character of unspaced text apart, so that white space alone parts words."""
    if folded.isascii():
        return folded
    codes = to_codes(folded)
    unspaced = _IS_UNSPACED.look_up(codes).view(bool)
    if not unspaced.any():
        return folded
    is_followed = unspaced | np.append(unspaced[1:], False)
    spaced = codes.repeat(is_followed + 1)
    spaced[(at := is_followed.nonzero()[0]) + np.arange(1, len(at) + 1)] = _SPACE
    return from_codes(spaced)


def plain_words(text: str) -> list[str]:
    """Return the plain reading of readable text."""
    return _words(fold(blank_escapes(text)))


def other_words(text: str) -> list[str]:
    """Return the other reading of readable text: camel-case names in parts, and no backslash an escape."""
    return _words(fold(humps.apart(text)))


def _words(folded: str) -> list[str]:
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def other_readings(text: str) -> tuple[list[humps.Found], list[humps.Found]]:
    """Return the other reading of readable text's words that have one, and that of their lines."""
    words, lines = humps.names_and_lines_apart(blank_escapes(text))
    for place, piece in enumerate(text.split(BOUNDARY) if "\\" in text else ()):
        if "\\" in piece and (after := _AFTER_BACKSLASH.findall(piece)):
            names, _ = humps.names_and_lines_apart(" ".join(after))
            words += zip(repeat(place), after + [name for _, name in names])
            literal = list(filter(_AFTER_BACKSLASH.search, piece.split("\n")))
            _, in_parts = humps.names_and_lines_apart("\n".join(literal))
            lines += zip(repeat(place), literal + [line for _, line in in_parts])
    return words, lines


def word_spans(folded: str, cased: str) -> Iterator[list[tuple[int, int]]]:
    """Yield where the words of folded text lie, and then where they do with its camel-case names in parts."""
    words = _ASCII_WORD if folded.isascii() else _WORD
    yield [word.span() for word in words.finditer(folded)]
    if (cuts := humps.find(cased)) and "\n" not in cased.lstrip():
        stretches = pairwise([0, *cuts, len(folded)])
        yield [word.span() for start, end in stretches for word in words.finditer(folded, start, end)]


def is_unspaced(word: str) -> bool:
    return not word.isascii() and UNSPACED_RUN.match(word) is not None


def pairs(folded: str) -> str:
    """Return the overlapping pairs of characters of the text's unspaced runs, each before a space, and its boundaries.

    Text with no pair gives nothing at all.
    """
    if folded.isascii():
        return ""
    codes = to_codes(folded + " ")
    unspaced = _IS_UNSPACED.look_up(codes).view(bool)
    starts_pair = unspaced[:-1] & unspaced[1:]
    if not starts_pair.any():
        return ""
    kept = (starts_pair | (codes[:-1] == 0)).nonzero()[0]
    triples = np.full((len(kept), 3), _SPACE, codes.dtype)
    triples[:, 0], triples[:, 1] = codes[kept], np.where(starts_pair[kept], codes[kept + 1], _SPACE)
    return from_codes(triples)


def form(word: str) -> str:
    """Return the term that stands for a word as it was typed."""
    if len(word) <= LONGEST_WORD:
        return word
    return word[:LONGEST_WORD] + hashlib.blake2b(word.encode(), digest_size=8).hexdigest()


def has_endings(word: str) -> bool:
    """Say whether a word may be English, and so share its stem with other forms."""
    return word.isascii() and word.isalpha() and len(word) <= LONGEST_WORD


def stem(word: str) -> str:
    """Return the term that stands for a word with any English ending."""
    return str(_STEMMER.stemWord(word)) if has_endings(word) else form(word)


def beginning(word: str) -> str:
    """Return what every form of a word begins with. The stemmer may respell the end of a stem."""
    return _RESPELLED.sub("", stem(word)) if has_endings(word) else word
