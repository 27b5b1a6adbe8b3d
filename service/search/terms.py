"""What `q` means: the terms of a query, and the match modes to try. Nothing here does I/O."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import regex

from mappings import analysis
from mappings.letters import CHINESE_OR_JAPANESE, fold
from service.search.small_words import SMALL_WORDS
from service.structs.common import MatchMode

MOST_KEYWORDS = 3
LONGEST_PHRASE = 32
"""A longer phrase is required as overlapping stretches of this many words, each of which fits in a part's lap."""

_QUOTED = regex.compile(r'(?<![0-9A-Za-z])["“„”]([^"“„”]*)["”“]')
_LINE_BREAK = regex.compile("[\n\r\u2028\u2029]")
_POSSESSIVE = regex.compile(r"(?<=\w)['’ʼ][sS](?=\W*$)")
_QUESTION_RUN = regex.compile(f"[{CHINESE_OR_JAPANESE}]{{5}}")
_RUNS_APART = regex.compile(f"({analysis.UNSPACED_RUN.pattern})")

Words = tuple[str, ...]


class Term(NamedTuple):
    kind: Literal["word", "pair", "phrase", "quoted", "prefix"]
    """A word takes any English ending. A pair is two unspaced characters. A prefix may have words before it."""
    readings: tuple[Words, ...]
    """The plain reading, and the others where they differ."""
    text: str = ""
    typos: tuple[Words, ...] = ()
    """For each word of the plain reading, the indexed words that it may stand for, nearest first."""

    @property
    def words(self) -> Words:
        return self.readings[0]


class Match(NamedTuple):
    """What a session must hold to match in one mode."""

    mode: MatchMode
    required: list[Term]
    optional: list[Term]
    """One of these is needed, unless something is required."""
    excluded: list[Term]
    whole: Words = ()
    """The query's words in order. Sessions that hold them so rank higher."""
    hints: tuple[Term, ...] = ()
    """The single characters of pairs, which only rank."""

    def is_met_by(self, held: set[Term]) -> bool:
        enough = held.issuperset(self.required) if self.required else not held.isdisjoint(self.optional)
        return enough and held.isdisjoint(self.excluded)


def read_terms(text: str) -> list[Term]:
    """Operators count only as they were typed, so escapes are decoded after they have been read."""
    if _LINE_BREAK.search(text.strip()):
        return list(_plain_terms(text.split(), prefixes=False))
    terms: list[Term] = []
    for index, stretch in enumerate(_QUOTED.split(text)):
        if index % 2 == 0:
            terms += _plain_terms(stretch.split(), prefixes=True)
        elif readings := _readings(analysis.readable(stretch)):
            terms.append(Term("quoted", readings))
    return terms


class Plan:
    """The matches to try, in order, until one finds something. Most searches end with the first."""

    def __init__(self, q: str, exclude: str, asked: Literal["auto", "all", "any"]) -> None:
        self._terms = terms = read_terms(q)
        excluded = _distinct(read_terms(exclude)) if exclude else []
        self._is_question = len(terms) > MOST_KEYWORDS or any(_QUESTION_RUN.search(fold(one.text)) for one in terms)
        self._falls_back = asked == "auto" and bool(terms) and not self._is_question
        if asked == "any" or (asked == "auto" and self._is_question):
            words = _all_words(q)
            self.first = self._any(excluded, words if len(terms) > 1 or len(words) > 2 else ())
        else:
            self.first = Match("all", _stretches(terms), [], excluded, _all_words(q) if len(terms) > 1 else ())

    def __iter__(self) -> Iterator[Match]:
        yield self.first
        if self._falls_back:  # No session holds all the terms, so none holds the whole text.
            yield self.first._replace(mode="fuzzy", whole=())
            yield self._any(self.first.excluded, ())

    def _any(self, excluded: list[Term], whole: Words) -> Match:
        loose = [piece for term in self._terms if term.kind != "quoted" for piece in _in_pairs(term)]
        if self._is_question:
            loose = [term for term in loose if term.kind == "prefix" or not SMALL_WORDS.issuperset(term.words)] or loose
        quoted = _stretches(term for term in self._terms if term.kind == "quoted")
        characters = dict.fromkeys(word for term in loose if term.kind == "pair" for word in term.words)
        hints = [Term("word", ((character,),)) for character in characters]
        return Match("any", quoted, _distinct(loose), excluded, whole, tuple(hints))


def _all_words(text: str) -> Words:
    return tuple(analysis.plain_words(analysis.readable(text)))


def _plain_terms(chunks: Iterable[str], *, prefixes: bool) -> Iterator[Term]:
    for typed in chunks:
        chunk = analysis.readable(typed)
        if not (readings := _readings(_POSSESSIVE.sub("", chunk))):
            continue
        words = readings[0]
        if prefixes and typed.endswith("*") and not analysis.is_unspaced(words[-1]):
            yield Term("prefix", readings, chunk)
        elif len(words) == 2 and "".join(words) in analysis.UNSPACED_RUN.findall(fold(chunk)):
            yield Term("pair", readings, chunk)
        else:
            yield Term("word" if len(words) == 1 else "phrase", readings, chunk)


def _readings(text: str) -> tuple[Words, ...]:
    readings = [analysis.plain_words(text), analysis.other_words(text)]
    if "%" in text:  # It may be a piece of a URL, without the slash that would show it.
        readings.append(analysis.plain_words(analysis.as_url(text)))
    return tuple(dict.fromkeys(map(tuple, filter(None, readings)))) if readings[0] else ()


def _in_pairs(term: Term) -> Iterator[Term]:
    """Take a term apart at its unspaced runs, and those into pairs of characters."""
    if term.kind == "pair" or not analysis.UNSPACED_RUN.search(term.text):
        yield term
        return
    for index, piece in enumerate(_RUNS_APART.split(term.text)):
        chunks = [piece] if index % 2 == 0 else analysis.pairs(fold(piece).replace(" ", "")).split() or [piece]
        yield from _plain_terms(chunks, prefixes=term.kind == "prefix")


def _stretches(terms: Iterable[Term]) -> list[Term]:
    stretches = []
    for term in terms:
        words = term.words
        if len(words) > LONGEST_PHRASE:
            starts = range(0, len(words) - LONGEST_PHRASE, LONGEST_PHRASE // 2)
            stretches += [Term("quoted", (words[start : start + LONGEST_PHRASE],)) for start in starts]
            term = term._replace(readings=(words[-LONGEST_PHRASE:],))
        stretches.append(term)
    return _distinct(stretches)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    return list({(term.kind, term.readings): term for term in terms}.values())
