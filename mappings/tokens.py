"""Lays messages out as the tokens of the index's two text fields. The engine only splits them at spaces.

Both fields have a token at every position. A message is its markers, its name, its content and its other readings:

    words  ¶ @@@user | call fetchtotal on wi fi | _     _     _    | call fetch total on wi fi
    stems  ¶ @@@user | call fetchtot   on wi fi | fetch total wifi | _    _     _     _  _  _

Phrases and prefixes are looked up in `words`, and single words in `stems`, which counts each occurrence once.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from mappings import analysis
from mappings.decoding import decode
from mappings.languages import stems
from mappings.letters import Memo

MESSAGE_START = "¶"
GAP = "|"
"""No query holds it, so no phrase crosses it."""
FILLER = "_"
"""Stands where only the other field has a token."""

CACHED_CHUNKS = 100_000
_LONGEST_CACHED_CHUNK = 64

# A chunk is a run of the characters that the analysis may read as one word. Most chunks recur, and are analyzed once.
_CHUNKS_APART = bytes(
    code if re.match(rb"[0-9A-Za-z+#.,'\\\0\x80-\xff-]", bytes([code])) else 32 for code in range(256)
)
_HAS_LINE_READINGS = "\1"


class Tokens(NamedTuple):
    words: str
    stems: str
    count: int  # type: ignore[assignment]


class Excerpt(NamedTuple):
    """Consecutive messages of a session."""

    text: bytes
    """`name NUL content NUL` for each, in UTF-8."""
    roles: str
    """The first letter of each one's role."""
    position: int
    """The first one's."""


def tokenize(text: str, markers: Sequence[str]) -> Tokens:
    """`text` is `name NUL content NUL` for each message, and `markers` has each message's, with spaces between them.

    A marker starts with `@@@`: three edits from any word, so that no typo matches it.
    """
    text = decode(text)
    chunks = text.encode().translate(_CHUNKS_APART).replace(b"\0", b" \0 ").replace(b"\\", b" \\").split()
    columns = list(chain.from_iterable(map(_CHUNK_TOKENS.__getitem__, chunks)))
    words, stemmed, more_words, more_stems = ("".join(columns[column::4]).split("\0") for column in range(4))
    if _HAS_LINE_READINGS in "".join(more_words):
        for index, piece in enumerate(text.split("\0")):
            if _HAS_LINE_READINGS in more_words[index]:
                lines = _lines_read_again(piece)
                more_words[index] = more_words[index].replace(_HAS_LINE_READINGS, "") + lines
                more_stems[index] += f"{FILLER} " * lines.count(" ")
    starts = [f"{MESSAGE_START} {marker} " if marker else f"{MESSAGE_START} " for marker in markers]
    field = _lay_out(starts, words, more_words)
    return Tokens(field[:-1], _lay_out(starts, stemmed, more_stems)[:-1], field.count(" "))


def _lay_out(starts: list[str], plain: list[str], more: list[str]) -> str:
    """`plain` and `more` have the tokens of each name and each content in turn."""
    parts = [f"{GAP} "] * (6 * len(starts))
    parts[0::6], parts[1::6], parts[3::6] = starts, plain[:-1:2], plain[1::2]
    parts[4::6], parts[5::6] = more[:-1:2], more[1::2]
    return "".join(parts)


def _lines_read_again(text: str) -> str:
    readings = [reading for line in text.split("\n") for reading in analysis.line_readings(line)]
    return "".join(_spaced([GAP, *analysis.words(reading)]) for reading in readings)


def _chunk_tokens(chunk: bytes) -> tuple[str, str, str, str]:
    """Return a chunk's words and stems, and then the words and stems that follow its message."""
    if chunk == b"\0":
        return "\0", "\0", "\0", "\0"
    text = chunk.decode()
    plain = analysis.plain_reading(text)
    words, pairs = analysis.words(plain), iter(analysis.pairs(plain))
    stemmed = [next(pairs) or FILLER if analysis.is_unspaced(word) else stems(word)[0] for word in words]

    in_lines = list(map(analysis.words, analysis.line_readings(text)))
    notations = list(map(analysis.words, analysis.notation_readings(text)))
    spaced = [word for word in dict.fromkeys(chain(words, *in_lines, *notations)) if not analysis.is_unspaced(word)]
    known = set(stemmed)
    more_stems = [stem for stem in dict.fromkeys(chain.from_iterable(map(stems, spaced))) if stem not in known]
    # A notation of one word stays out of `words`, so that the form as typed ranks first.
    more_words = [token for reading in notations if len(reading) > 1 for token in (GAP, *reading)][1:]
    if length := max(len(more_words), len(more_stems)):
        more_words, more_stems = ([GAP, *run] + [FILLER] * (length - len(run)) for run in (more_words, more_stems))
    flag = _HAS_LINE_READINGS if in_lines else ""
    return _spaced(words), _spaced(stemmed), _spaced(more_words) + flag, _spaced(more_stems)


def _spaced(tokens: list[str]) -> str:
    return " ".join([*tokens, ""])


_CHUNK_TOKENS = Memo(_chunk_tokens, CACHED_CHUNKS)
