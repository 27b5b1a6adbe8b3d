"""Lays messages out as the tokens of the index's two text fields. The engine only splits them at spaces.

Both fields have a token at every position. A message is its markers, its name, its content and its other readings.
For the user's `call fetchTotal on Wi-Fi`:

    words  ¶ @@@user | call fetchtotal on wi fi | _     _     | _    | call fetch total on wi fi
    stems  ¶ @@@user | call fetchtot   on wi fi | fetch total | wifi _ _    _     _     _  _  _

Phrases and prefixes are looked up in `words`, and single words in `stems`, which counts each occurrence once.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, filterfalse
from operator import add
from typing import Any, NamedTuple

import regex

from mappings import analysis
from mappings.decoding import decode
from mappings.letters import UNSPACED, fold, is_unspaced
from mappings.memo import Memo

MESSAGE_START = "¶"
GAP = "|"
"""No query holds it, so no phrase crosses it."""
FILLER = "_"
"""Stands where only the other field has a token."""

CACHED_CHUNKS = 100_000

_IN_CHUNK = re.compile(f"[{analysis.CHUNK_CHARACTERS}\0\n\x80-\xff]")
_CHUNKS_APART = bytes(code if _IN_CHUNK.match(chr(code)) else ord(" ") for code in range(256))
_ONLY_UNSPACED = regex.compile(f"[{UNSPACED} ]*")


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

    words: str
    stems: str
    more_words: str = ""
    """These and `more_stems` follow the message."""
    more_stems: str = ""
    line_readings: tuple[str, ...] = ()
    """Its words in each of `analysis.line_readings`, unless all are plain."""


def tokenize(text: str, markers: Sequence[str]) -> Tokens:
    """`text` is `name NUL content NUL` for each message, and `markers` has each message's, with spaces between them."""
    # Each NUL is a chunk, and a backslash starts one, so that the `\\n` of JSON does not join two lines' words.
    apart = decode(text).encode().translate(_CHUNKS_APART).replace(b"\0", b" \0 ").replace(b"\\", b" \\")
    chunks = apart.split()
    columns: list[Any] = list(chain.from_iterable(map(_CHUNKS.__getitem__, chunks)))
    width = len(_Chunk._fields)
    words, stems, more_words, more_stems = ("".join(columns[column::width]).split("\0") for column in range(4))
    if read_again := set(compress(chunks, columns[4::width])):
        for index, piece in enumerate(apart.split(b"\0")):
            lines = "".join(_lines_read_again(piece, read_again))
            more_words[index] += lines
            more_stems[index] += f"{FILLER} " * lines.count(" ")
    starts = [f"{MESSAGE_START} {marker} " if marker else f"{MESSAGE_START} " for marker in markers]
    field = _lay_out(starts, words, more_words)
    return Tokens(field[:-1], _lay_out(starts, stems, more_stems)[:-1], field.count(" "))


def _lay_out(starts: list[str], plain: list[str], more: list[str]) -> str:
    """`plain` and `more` have the tokens of each name and each content in turn."""
    parts = [f"{GAP} "] * (6 * len(starts))
    parts[0::6], parts[1::6], parts[3::6] = starts, plain[:-1:2], plain[1::2]
    parts[4::6], parts[5::6] = more[:-1:2], more[1::2]
    return "".join(parts)


def _lines_read_again(text: bytes, read_again: set[bytes]) -> Iterator[str]:
    for line in filterfalse(read_again.isdisjoint, map(bytes.split, text.split(b"\n"))):
        chunks = list(map(_CHUNKS.__getitem__, line))
        by_chunk = [(one.words, *(one.line_readings or [one.words] * 3)) for one in chunks]
        _, *others = dict.fromkeys(map("".join, zip(*by_chunk, strict=True)))
        yield from (f"{GAP} {reading}" for reading in others)


def _analyze(chunk: bytes) -> _Chunk:
    if chunk == b"\0":
        return _Chunk(*"\0\0\0\0")  # type: ignore[arg-type]
    text = chunk.decode()
    # Chunks of Chinese or Japanese are whole sentences, which seldom recur. This is four times as fast for them.
    if not text.isascii() and _ONLY_UNSPACED.fullmatch(folded := fold(text)):
        runs = folded.split()
        return _Chunk(_spaced("".join(runs)), "".join([_spaced((*map(add, run, run[1:]), FILLER)) for run in runs]))

    plain, in_lines, notations = (
        analysis.plain_reading(text),
        analysis.line_readings(text),
        analysis.notation_readings(text),
    )
    words = {reading: analysis.words(reading) for reading in dict.fromkeys((plain, *in_lines, *notations))}
    by_word = {reading: analysis.word_stems(reading, found) for reading, found in words.items()}
    stems = [found[0] for found in by_word[plain]]
    every_stem = dict.fromkeys(chain.from_iterable(chain.from_iterable(by_word.values())))
    known = set(stems)
    more_stems = [stem for stem in every_stem if stem not in known]
    if not text.isascii():
        pairs = iter(analysis.pairs(plain))
        stems = [next(pairs) or FILLER if is_unspaced(stem) else stem for stem in stems]
    # A notation of one word stays out of `words`, so that the form as typed ranks first.
    more_words = [token for one in notations if len(words[one]) > 1 for token in (GAP, *words[one])][1:]
    if length := max(len(more_words), len(more_stems)):
        more_words, more_stems = ([GAP, *run] + [FILLER] * (length - len(run)) for run in (more_words, more_stems))
    line_readings = tuple(_spaced(words[one]) for one in in_lines) if {*in_lines} != {plain} else ()
    return _Chunk(_spaced(words[plain]), _spaced(stems), _spaced(more_words), _spaced(more_stems), line_readings)


def _spaced(tokens: Sequence[str]) -> str:
    return " ".join(tokens) + " " if tokens else ""


_CHUNKS = Memo(_analyze, CACHED_CHUNKS)
