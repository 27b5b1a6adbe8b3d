"""Says which terms a text holds, and where, as the engine would from the same tokens."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mappings import analysis
from mappings.decoding import Span, decode, undecoded_spans
from mappings.letters import fold, is_unspaced
from mappings.tokens import MESSAGE_START, tokenize
from service.search.terms import Lookup, Term, edits

OTHER_FORM_WEIGHT = 0.75


class Occurrence(NamedTuple):
    start: int
    end: int
    weight: float


class Reading:
    """The words of one reading of a text, with where they lie."""

    def __init__(self, reading: str) -> None:
        self.words, self.spans = analysis.words(reading), analysis.word_spans(reading)
        self.indexes: dict[str, list[int]] = {}
        self._by_stem: dict[str, set[str]] = {}
        for index, word in enumerate(self.words):
            self.indexes.setdefault(word, []).append(index)
        for word, stems in zip(self.words, analysis.word_stems(reading, self.words), strict=True):
            for stem in stems:
                self._by_stem.setdefault(stem, set()).add(word)

    def choices(self, lookup: Lookup) -> list[set[str]]:
        """Return, for each position that the lookup covers, the words that satisfy it there."""
        *first, last = lookup.tokens
        if lookup.field == "stems":
            return [{half} for half in last] if is_unspaced(last) else [self._by_stem.get(last, set())]
        ends = {word for word in self.indexes if word.startswith(last)} if lookup.prefix else {last}
        return [*({token} for token in first), ends]


def held(terms: Iterable[Term], text: bytes) -> list[set[Term]]:
    """Return the terms that each message holds. `text` is laid out as in an `Excerpt`."""
    messages = text.count(b"\0") // 2
    tokens = tokenize(text.decode(), [""] * messages)
    fields = {"words": f"{tokens.words} ", "stems": f"{tokens.stems} "}
    by_message = {name: field.split(MESSAGE_START)[1:] for name, field in fields.items()}
    found: list[set[Term]] = [set() for _ in range(messages)]
    for term in terms:
        for lookup in term.lookups:
            wanted = " " + " ".join(lookup.tokens) + ("" if lookup.prefix else " ")
            if wanted in fields[lookup.field]:
                for in_message, field in zip(found, by_message[lookup.field], strict=True):
                    if wanted in field:
                        in_message.add(term)
        if term.fuzzy:
            near = _near_spellings(term, tokens.words.split())
            for in_message, field in zip(found, by_message["words"], strict=True):
                if any(True for _ in _runs(near, field.split())):
                    in_message.add(term)
    return found


def spellings(term: Term, texts: Sequence[bytes]) -> list[Counter[str]]:
    """Count, for each word of a fuzzy term, the spellings by which these texts match it."""
    # The plain reading nearly always has them, in a few messages that its vocabulary points to.
    messages = list(map(fold, analysis.plain_reading(decode(b"".join(texts).decode())).split("\0")))
    near = _near_spellings(term, analysis.words(" ".join({*" ".join(messages).split()})))[0]
    holding = [message for message in messages if any(map(message.__contains__, near))]
    counts = _count_spellings(term, list(chain.from_iterable(map(analysis.words, holding))))
    for text in texts:  # Other readings take a whole analysis, so the first text that has them decides.
        if all(counts):
            break
        counts = _count_spellings(term, tokenize(text.decode(), [""] * (text.count(0) // 2)).words.split())
    return counts


def _count_spellings(term: Term, words: list[str]) -> list[Counter[str]]:
    runs = list(_runs(_near_spellings(term, words), words))
    return [Counter(words[first + offset] for first in runs) for offset in range(len(term.words))]


def highlights(text: str, terms: Iterable[Term]) -> list[Span]:
    """Return where the terms occur in text as it is stored, in order, with those that touch joined."""
    decoded = decode(text)
    found = spans(decoded, terms)
    return found if decoded == text or not found else undecoded_spans(text, found)


def spans(decoded: str, terms: Iterable[Term]) -> list[Span]:
    readings = read(decoded)
    return merged(found[:2] for term in terms for found in occurrences(term, readings))


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def read(decoded: str) -> list[Reading]:
    """Return every reading of decoded text, the plain one first."""
    plain, in_lines, notations = analysis.readings(decoded)
    return list(map(Reading, dict.fromkeys([plain, *in_lines, *notations])))


def occurrences(term: Term, readings: list[Reading]) -> list[Occurrence]:
    """Return the term's occurrences in order. Of those that start together, the earliest reading's is kept."""
    by_start: dict[int, Occurrence] = {}
    for reading in readings:
        ways = [reading.choices(lookup) for lookup in term.lookups]
        for choices in [*ways, _near_spellings(term, reading.indexes)] if term.fuzzy else ways:
            for first in chain.from_iterable(reading.indexes.get(word, ()) for word in choices[0]):
                words = reading.words[first : first + len(choices)]
                if len(words) == len(choices) and all(map(set.__contains__, choices, words)):
                    start, end = reading.spans[first][0], reading.spans[first + len(choices) - 1][1]
                    is_typed = term.kind == "prefix" or tuple(words) == term.words
                    by_start.setdefault(start, Occurrence(start, end, 1 if is_typed else OTHER_FORM_WEIGHT))
    return sorted(by_start.values())


def _near_spellings(term: Term, words: Iterable[str]) -> list[set[str]]:
    vocabulary = list(set(words))
    near = (
        process.extract_iter(word, vocabulary, scorer=OSA.distance, score_cutoff=edits(word)) for word in term.words
    )
    return [{spelling for spelling, _, _ in found} for found in near]


def _runs(choices: list[set[str]], words: list[str]) -> Iterator[int]:
    """Yield each index from which consecutive words are among consecutive choices."""
    for first in compress(range(len(words) - len(choices) + 1), map(choices[0].__contains__, words)):
        if all(map(set.__contains__, choices, words[first : first + len(choices)])):
            yield first
