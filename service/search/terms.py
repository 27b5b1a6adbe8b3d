"""Turns what was typed into terms, each with the tokens that the index must hold for it. Nothing here does I/O."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import regex

from mappings import analysis
from mappings.decoding import decode, decode_as_url
from mappings.languages import LONGEST_WORD
from mappings.letters import CHINESE_OR_JAPANESE, UNSPACED_RUN, fold, is_unspaced

MOST_LOOKUPS = 7
SHORTEST_WORD_WITH_ONE_EDIT = 3
SHORTEST_WORD_WITH_TWO_EDITS = 6
MOST_WORDS_WITH_TYPOS = 6

_POSSESSIVE = regex.compile(r"(?<=\w)['’ʼ][sS](?=\W*$)")
_VERSION_MARK = regex.compile(r"^\W*[vV](?=\d+\.\d)")
_IDENTIFIER = regex.compile(r"\w_\w|\p{Ll}{2}\p{Lu}|\p{L}-?\d{2}|\d{5}|\w{2}\.\p{L}{2}")
_QUESTION_RUN = regex.compile(f"[{CHINESE_OR_JAPANESE}]{{5}}")
# English words that say nothing of what a question is about, with the pieces that apostrophes leave.
_SMALL_WORDS = """
a an the this that these those some any each every all both either neither no such other another
i me my mine myself we us our ours you your yours he him his she her hers it its itself they them their theirs
who whom whose which what when where why how there here
am is are was were be been being do does did doing have has had having
can cannot could may might must shall should will would
about above after against among at before below between by during for from in into of off on onto out over through to
toward towards under until up upon with within without
and or nor but so yet if then than as because while whether not very too also just
s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn
"""
SMALL_WORDS = frozenset(_SMALL_WORDS.split())


class Lookup(NamedTuple):
    """These tokens at consecutive positions of a field."""

    field: Literal["words", "stems"]
    tokens: tuple[str, ...]
    prefix: bool = False
    """Whether the last token need only start the one in the field."""


class Term(NamedTuple):
    kind: Literal["word", "pair", "phrase", "quoted", "prefix"]
    """A word takes any ending. A pair is two unspaced characters. A prefix may have words before it."""
    text: str
    """As typed."""
    words: tuple[str, ...]
    """Its plain reading."""
    lookups: tuple[Lookup, ...]
    """A message holds the term if it holds any of these. The first is for the plain reading."""
    fuzzy: bool = False
    """Whether it also matches consecutive written words that are each within `edits` of its own."""

    @property
    def typed(self) -> Lookup | None:
        """The form that ranks above the term's others, if it has others."""
        if self.kind == "word":
            return Lookup("words", self.words) if self.lookups != (Lookup("words", self.words),) else None
        return self.lookups[0] if len(self.lookups) > 1 else None


def read_term(chunk: str, *, quoted: bool = False, prefixes: bool = True) -> Term | None:
    """Read text without spaces, or what stood between quotes. Punctuation alone is no term."""
    text = decode(chunk) if quoted else _POSSESSIVE.sub("", decode(chunk))
    plain, in_lines, notations = analysis.readings(text)
    if not (words := tuple(analysis.words(plain))):
        return None
    # It may be a piece of a URL, without the slash that would show it.
    readings = dict.fromkeys([plain, *in_lines, analysis.plain_reading(decode_as_url(text))])
    written = [tuple(found) for found in map(analysis.words, readings) if found]
    if quoted:
        return _term("quoted", chunk, words, [Lookup("words", found) for found in written])
    if prefixes and chunk.endswith("*") and not is_unspaced(words[-1]):
        starts = [(*found[:-1], found[-1][:LONGEST_WORD]) for found in written]
        return _term("prefix", chunk, words, [Lookup("words", found, prefix=True) for found in starts])
    if len(words) == 2 and "".join(words) in analysis.pairs(plain):
        return _term("pair", chunk, words, [Lookup("stems", ("".join(words),))])
    lookups = [lookup for reading in (*readings, *_notations(text, notations)) for lookup in _lookups(reading)]
    return _term("word" if len(words) == 1 else "phrase", chunk, words, lookups)


def _term(
    kind: Literal["word", "pair", "phrase", "quoted", "prefix"],
    text: str,
    words: tuple[str, ...],
    lookups: list[Lookup],
) -> Term:
    return Term(kind, text, words, tuple(dict.fromkeys(lookups))[:MOST_LOOKUPS])


def _notations(text: str, readings: Iterable[str]) -> Iterator[str]:
    if _VERSION_MARK.match(text):
        yield _VERSION_MARK.sub("", text)
    for reading in readings:
        first, *others = analysis.words(reading)
        # `S3` in parts would find `it's 3`.
        if not (first in SMALL_WORDS and others and others[0].isdigit()):
            yield reading


def _lookups(reading: str) -> list[Lookup]:
    words = tuple(analysis.words(reading))
    if len(words) != 1 or is_unspaced(words[0]):
        return [Lookup("words", words)] if words else []
    if analysis.is_hash(words[0]):
        shorter = [Lookup("words", (short,)) for short in analysis.short_hashes(words[0])]
        return [Lookup("words", words, prefix=True), *shorter]
    return [Lookup("stems", (stem,)) for stem in analysis.word_stems(reading, words, in_query=True)[0]]


def in_pairs(term: Term) -> list[Term]:
    """Take a term apart at its unspaced runs, and those into overlapping pairs of characters."""
    text = decode(term.text)
    if term.kind in ("pair", "quoted") or not UNSPACED_RUN.search(text):
        return [term]
    chunks: list[str] = []
    for index, piece in enumerate(UNSPACED_RUN.split(text)):
        chunks += (index % 2 and list(filter(None, analysis.pairs(piece)))) or [piece]
    return list(filter(None, (read_term(chunk, prefixes=term.kind == "prefix") for chunk in chunks)))


def characters(term: Term) -> list[Term]:
    """Return the single characters of a pair, which help to rank. Other terms have none."""
    return list(filter(None, map(read_term, term.words))) if term.kind == "pair" else []


def is_small(term: Term) -> bool:
    return term.kind not in ("prefix", "quoted") and SMALL_WORDS.issuperset(term.words)


def is_identifier(term: Term) -> bool:
    return _IDENTIFIER.search(term.text) is not None


def is_question_run(term: Term) -> bool:
    """Say whether the term is so long a run of Chinese or Japanese that it is a question, not a keyword."""
    return term.kind != "quoted" and _QUESTION_RUN.search(fold(decode(term.text))) is not None


def allows_typos(term: Term) -> bool:
    return (
        term.kind in ("word", "phrase")
        and len(term.words) <= MOST_WORDS_WITH_TYPOS
        and any(map(edits, term.words))
        and not any(character.isdigit() for character in "".join(term.words))
    )


def edits(word: str) -> int:
    """Return how many typos a word may have: letters added, dropped, changed, or swapped with the next."""
    if len(word) > LONGEST_WORD or word[0] == "." or word[-1] in "+#":
        return 0
    return (len(word) >= SHORTEST_WORD_WITH_ONE_EDIT) + (len(word) >= SHORTEST_WORD_WITH_TWO_EDITS)


def with_typos(term: Term) -> Term:
    return term._replace(fuzzy=True)
