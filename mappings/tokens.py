"""Lays messages out as the tokens of the index's two text fields. The engine only splits them at spaces.

Both fields have a token at every position. A message is its markers, its name, its content and its other readings.
For the user's `call fetchTotal on Wi-Fi`:

    words  ¶ @@@user | call fetchtotal on wi fi | _     _     | _    | call fetch total on wi fi
    stems  ¶ @@@user | call fetchtot   on wi fi | fetch total | wifi _ _    _     _     _  _  _

Phrases and prefixes are looked up in `words`, and single words in `stems`, which counts each occurrence once.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from mappings import analysis
from mappings.decoding import decode
from mappings.letters import UNSPACED_RUN, fold
from mappings.memo import Memo

MESSAGE_START = "¶"
GAP = "|"
"""No query holds it, so no phrase crosses it."""
FILLER = "_"
"""Stands where only the other field has a token."""

CACHED_CHUNKS = 100_000

_IN_CHUNK = re.compile(f"[{analysis.CHUNK_CHARACTERS}\0\n\x80-\xff]")
_CHUNKS_APART = bytes(code if _IN_CHUNK.match(chr(code)) else ord(" ") for code in range(256))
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


class _Chunk(NamedTuple):
    """A chunk's tokens, each before a space. Most chunks recur, and are analyzed once."""

    words: str = ""
    stems: str = ""
    more_words: str = ""
    """These and `more_stems` follow the message."""
    more_stems: str = ""
    line_readings: tuple[str, ...] = ()
    """Its words in each of `analysis.line_readings`, unless all are plain."""


def tokenize(text: str, markers: Sequence[str]) -> Tokens:
    """`text` is `name NUL content NUL` for each message, and `markers` has each message's, with spaces between them."""
    chunks = _chunks_apart(decode(text))
    *columns, line_readings = _columns(chunks)
    words, stems, more_words, more_stems = ("".join(column).split("\0") for column in columns)
    if any(line_readings):
        names = {chunk for chunk in chunks.split() if _CHUNKS[chunk].line_readings}
        for index, piece in enumerate(chunks.split(b"\0")):
            lines = "".join(_lines_read_again(piece, names))
            more_words[index] += lines
            more_stems[index] += f"{FILLER} " * lines.count(" ")
    starts = [f"{MESSAGE_START} {marker} " if marker else f"{MESSAGE_START} " for marker in markers]
    field = _lay_out(starts, words, more_words)
    return Tokens(field[:-1], _lay_out(starts, stems, more_stems)[:-1], field.count(" "))
