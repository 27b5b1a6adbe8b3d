"""Fills documents' text fields. The words are analyzed here, and the engine only splits them at spaces."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import msgspec
import numpy as np
import pyarrow

from mappings import analysis, columns, fields
from mappings.bags import Bags, count_words
from mappings.columns import Numbers, strings
from mappings.fields import DIALOGUE_WEIGHT, LETTERS, ROLES, SOURCES
from mappings.humps import Found
from mappings.letters import BOUNDARY, fold
from mappings.pieces import Pieces
from mappings.stems import Stems

BYTES_AT_ONCE = 2_500_000
"""Counting takes up to 40 bytes for each, in text that repeats no word."""
_TEXTS_IN_A_RUN = 16

# No query holds these, so a phrase cannot cross the first, and the second adds only length.
_GAP = "|"
_FILLER = "_"
_SOURCE_BY_LETTER = bytes.maketrans("".join(map(LETTERS.__getitem__, SOURCES)).encode(), bytes(range(len(SOURCES))))
_STEMS = Stems()


class Text(msgspec.Struct, frozen=True, gc=False):
    """One document's."""

    messages: bytes = b""
    """A name and a content for each, and a boundary after both."""
    sources: str = ""
    """The letter of each message's source."""
    shortest: int = 0
    """A transcript of fewer words is scored as if it had so many."""

    def plus(self, source: str, content: bytes) -> "Text":
        return Text(b"%s\0%s\0" % (self.messages, content), self.sources + LETTERS[source], self.shortest)


def text_fields(project: int, texts: Iterable[Text]) -> Iterator[memoryview]:
    """Yield each document's fields as JSON, with a comma before each. It pays to give many documents at once."""
    shelf, batch = fields.shelf_of(project), _Batch()
    for run in _runs(texts):
        batch.add(run)
        if batch.size > BYTES_AT_ONCE:
            yield from columns.as_json(batch.fill(shelf))
            batch = _Batch()
    if batch.texts:
        yield from columns.as_json(batch.fill(shelf))


def _runs(texts: Iterable[Text]) -> Iterator[list[Text]]:
    """Take plain texts together, since starting their analysis is most of its cost. Any other would slow them all."""
    for is_plain, group in groupby(texts, lambda text: analysis.is_plain(text.messages)):
        while run := list(islice(group, _TEXTS_IN_A_RUN if is_plain else 1)):
            yield run


class _Batch:
    """Documents that are counted together. There is a bag for each source and document, the first source's first."""

    def __init__(self) -> None:
        self.texts: list[Text] = []
        self._words, self._pairs, self._lines = Pieces(), Pieces(), Pieces()
        self._origins = 0

    @property
    def size(self) -> int:
        return self._words.size + self._pairs.size + self._lines.size

    def add(self, texts: list[Text]) -> None:
        first, self._origins = self._origins, self._origins + 2 * sum([len(text.sources) for text in texts])
        self.texts += texts
        readable = analysis.readable(b"".join([text.messages for text in texts]).decode())
        self._read(analysis.blank_escapes(readable), np.arange(first, self._origins))
        words, lines = analysis.other_readings(readable)
        if words:
            self._read(*_joined(words, first))
        if lines:  # They are for phrases alone: their words have been counted.
            text, origins = _joined(lines, first)
            self._lines.add(analysis.space_out(fold(text)).replace(BOUNDARY, f" {_GAP}{BOUNDARY}"), origins)

    def _read(self, text: str, origins: Numbers) -> None:
        folded = fold(text)
        self._words.add(analysis.space_out(folded), origins)
        if pairs := analysis.pairs(folded):
            self._pairs.add(pairs, origins)

    def fill(self, shelf: fields.Shelf) -> dict[str, list[pyarrow.Array]]:
        """Return each field's text, as columns with an entry for each document, that follow one another."""
        count = len(self.texts)
        letters = "".join([text.sources for text in self.texts]).encode()
        documents = np.arange(count).repeat([len(text.sources) for text in self.texts])
        sources = np.frombuffer(letters.translate(_SOURCE_BY_LETTER), np.uint8).astype(np.int64)
        bags, size = (sources * count + documents).repeat(2), len(SOURCES) * count
        pieces = self._words.by_bag(bags, size)
        in_order = [columns.joined(*self._lines.by_bag(bags, size)), columns.joined(*pieces, f"{_GAP} ")]
        words, named_words = count_words(columns.joined(*pieces)).split(len(ROLES) * count)
        pairs, named_pairs = count_words(columns.joined(*self._pairs.by_bag(bags, size))).split(words.size)

        stems, forms = _STEMS.of(words.vocabulary), words.vocabulary
        if np.diff(columns.uncut(forms)[1]).max(initial=0) > analysis.LONGEST_WORD:
            forms = strings(map(analysis.form, forms.to_pylist()))
        own = [words.new_in(stems).listed(), pairs.listed()]
        named = [_as_dialogue(named_words).spelled(stems).counted(), _as_dialogue(named_pairs).counted()]

        into = np.tile(np.arange(count), len(ROLES))
        weights = np.repeat([fields.weight_of(role) for role in ROLES], count)
        merged, merged_pairs = (one.merged(count, into, weights) for one in (words, pairs))
        lengths = words.lengths().reshape(-1, count).sum(axis=0).tolist()
        fillers = strings(
            f"{_FILLER}|{(text.shortest - length) * DIALOGUE_WEIGHT}" if length < text.shortest else ""
            for text, length in zip(self.texts, lengths, strict=True)
        )
        filled = {
            shelf.stems(): [merged.spelled(stems).counted(), merged_pairs.counted(), fillers],
            shelf.forms(): [merged.spelled(forms).counted(), fillers],
        }
        for place, source in enumerate(SOURCES):
            filled[shelf.words(source)] = [column.slice(place * count, count) for column in in_order]
            stemmed, first = (own, place) if source in ROLES else (named, place - len(ROLES))
            filled[shelf.stems(source)] = [column.slice(first * count, count) for column in stemmed]
        return filled


def _joined(found: list[Found], first: int) -> tuple[str, Numbers]:
    places, texts = zip(*found, strict=True)
    return BOUNDARY.join(texts) + BOUNDARY, np.array(places) + first


def _as_dialogue(bags: Bags) -> Bags:
    return bags._replace(counts=bags.counts * DIALOGUE_WEIGHT)
