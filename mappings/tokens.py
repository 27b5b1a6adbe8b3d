"""Lays messages out as the tokens of the index's two text fields. The engine only splits them at spaces.

Both fields have a token at every position. A message is its markers, its name, its content and its other readings.
For the user's `call fetchTotal on Wi-Fi`:

    words  ¶ @@@user | call fetchtotal on wi fi | _     _     | _    | call fetch total on wi fi
    stems  ¶ @@@user | call fetchtot   on wi fi | fetch total | wifi _ _    _     _     _  _  _

Phrases and prefixes are looked up in `words`, and single words in `stems`, which counts each occurrence once.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse
from operator import add
from typing import NamedTuple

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


class Excerpt(NamedTuple):
    """Consecutive messages of a session."""

    text: bytes
    """`name NUL content NUL` for each, in UTF-8."""
    roles: str
    """The first letter of each one's role."""
    position: int
    """The first one's."""


@dataclass(slots=True)
class _Chunk:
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
    apart = decode(text).encode().translate(_CHUNKS_APART)
    # A backslash starts a chunk, so that the escaped lines of JSON do not run into one.
    apart = apart.replace(b"\0", b" \0 ").replace(b"\n", b" \1 ").replace(b"\\", b" \\")
    chunks = list(map(_CHUNKS.__getitem__, apart.split()))
    unusual = [chunk for chunk in chunks if chunk.more_words or chunk.line_readings]
    words, stems = "".join([one.words for one in chunks]), "".join([one.stems for one in chunks])
    more_words = "".join([one.more_words for one in unusual]).split("\0")
    more_stems = "".join([one.more_stems for one in unusual]).split("\0")
    for index, lines in _lines_read_again(chunks, unusual, words):
        more_words[index] += lines
        more_stems[index] += f"{FILLER} " * lines.count(" ")
    starts = [f"{MESSAGE_START} {marker} " if marker else f"{MESSAGE_START} " for marker in markers]
    return Tokens(_lay_out(starts, words.replace("\n", ""), more_words), _lay_out(starts, stems, more_stems))


def _lay_out(starts: list[str], tokens: str, more: list[str]) -> str:
    """`tokens`, between NULs, and `more` have those of each name and each content in turn."""
    parts, plain = [f"{GAP} "] * (6 * len(starts)), tokens.split("\0")
    parts[0::6], parts[1::6], parts[3::6] = starts, plain[:-1:2], plain[1::2]
    parts[4::6], parts[5::6] = more[:-1:2], more[1::2]
    return "".join(parts)[:-1]


def _lines_read_again(chunks: list[_Chunk], unusual: list[_Chunk], words: str) -> Iterator[tuple[int, str]]:
    """Yield the index of each name or content that has lines with other readings, and the words of those."""
    # For each chunk, its words in the plain reading and the others. One that repeats an earlier one is skipped.
    changed = [(one.words, *one.line_readings) for one in unusual if one.line_readings]
    columns = list(zip(*changed, strict=True))
    readings = [
        "".join([one.line_readings[which] if one.line_readings else one.words for one in chunks]).split("\0")
        for which, column in enumerate(columns[1:])
        if column not in columns[: which + 1]
    ]
    for index, (plain, *others) in enumerate(zip(words.split("\0"), *readings, strict=True) if readings else ()):
        if others.count(plain) < len(others):
            lines = filterfalse({*plain.split("\n")}.__contains__, dict.fromkeys("\n".join(others).split("\n")))
            yield index, f"{GAP} ".join(["", *lines])


def _analyze(chunk: bytes) -> _Chunk:
    if chunk in _SEPARATORS:
        return _SEPARATORS[chunk]
    text = chunk.decode()
    # Chunks of Chinese or Japanese are whole sentences, which seldom recur. This is four times as fast for them.
    if not text.isascii() and _ONLY_UNSPACED.fullmatch(folded := fold(text)):
        runs = folded.split()
        return _Chunk(_spaced("".join(runs)), "".join([_spaced((*map(add, run, run[1:]), FILLER)) for run in runs]))

    plain, in_lines, notations = analysis.readings(text)
    words = {reading: analysis.words(reading) for reading in dict.fromkeys((plain, *in_lines, *notations))}
    by_word = {reading: analysis.word_stems(reading, found) for reading, found in words.items()}
    stems = [found[0] for found in by_word[plain]]
    known = set(stems)
    more_stems = [stem for stem in dict.fromkeys(chain(*chain(*by_word.values()))) if stem not in known]
    if not text.isascii():
        pairs = iter(analysis.pairs(plain))
        stems = [next(pairs) or FILLER if is_unspaced(stem) else stem for stem in stems]
    # A notation of one word stays out of `words`, so that the form as typed ranks first.
    more_words = [token for one in notations if len(words[one]) > 1 for token in (GAP, *words[one])][1:]
    if length := max(len(more_words), len(more_stems)):
        more_words, more_stems = ([GAP, *run] + [FILLER] * (length - len(run)) for run in (more_words, more_stems))
    line_readings = tuple(_spaced(words[one]) for one in in_lines)
    return _Chunk(_spaced(words[plain]), _spaced(stems), _spaced(more_words), _spaced(more_stems), line_readings)


def _spaced(tokens: Sequence[str]) -> str:
    return " ".join(tokens) + " " if tokens else ""


_SEPARATORS = {b"\0": _Chunk("\0", "\0", "\0", "\0"), b"\1": _Chunk("\n", "")}
_CHUNKS = Memo(_analyze, CACHED_CHUNKS)
