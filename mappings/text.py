"""Fills documents' text fields. The words are analyzed here, and the engine only splits them at spaces."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from mappings import analysis, fields
from mappings.bags import Bags, count_words, strings
from mappings.fields import DIALOGUE_WEIGHT
from mappings.letters import BOUNDARY, fold

CHARACTERS_AT_ONCE = 1_500_000
"""Counting takes up to 40 bytes for each, in text that repeats no word."""

# No query holds these, so a phrase cannot cross the first, and the second adds only length.
_GAP = "|"
_FILLER = "_"


class Text(NamedTuple):
    """One document's."""

    by_source: Mapping[str, str]
    """With a boundary between messages."""
    shortest: int = 0
    """A transcript of fewer words is scored as if it had so many."""


class _Source(NamedTuple):
    document: int
    name: str
    words: str
    """In order, in the plain reading and then the other."""
    pairs: str
    """Of unspaced characters. They count as stems."""


def text_fields(project: int, texts: Iterable[Text]) -> Iterator[dict[str, str]]:
    """Yield the fields of each document. Many are counted at once, so it pays to give many."""
    shelf = fields.shelf_of(project)
    sources: list[_Source] = []
    shortest: list[int] = []
    size = 0
    for text in texts:
        for name, content in text.by_source.items():
            sources.append(source := _analyze(len(shortest), name, content))
            size += len(source.words) + len(source.pairs)
        shortest.append(text.shortest)
        if size > CHARACTERS_AT_ONCE:
            yield from _fill(shelf, sources, shortest)
            sources, shortest, size = [], [], 0
    if shortest:
        yield from _fill(shelf, sources, shortest)


def _fill(shelf: fields.Shelf, sources: Sequence[_Source], shortest: Sequence[int]) -> list[dict[str, str]]:
    roles = [source for source in sources if source.name in fields.ROLES]
    others = [source for source in sources if source.name not in fields.ROLES]
    own_stems, merged_stems, merged_forms = _of_roles(roles, shortest)
    documents = [
        {shelf.stems(): stems, shelf.forms(): forms} for stems, forms in zip(merged_stems, merged_forms, strict=True)
    ]
    for source, stems in zip(roles + others, own_stems + _of_others(others), strict=True):
        documents[source.document] |= {shelf.words(source.name): source.words, shelf.stems(source.name): stems}
    return documents


def _analyze(document: int, name: str, text: str) -> _Source:
    text = analysis.readable(text)
    folded = fold(analysis.blank_escapes(text))
    if others := analysis.other_readings(text):
        folded = f"{folded}{BOUNDARY}{fold(others)}"
    return _Source(document, name, analysis.space_out(folded).replace(BOUNDARY, f" {_GAP} "), analysis.pairs(folded))


def _of_roles(sources: Sequence[_Source], shortest: Sequence[int]) -> tuple[list[str], list[str], list[str]]:
    """Return each source's stems that are not among its words, and each document's merged stems and forms."""
    words, pairs = _count(sources)
    vocabulary = words.vocabulary.to_pylist()
    stems, forms = strings(map(analysis.stem, vocabulary)), words.vocabulary
    if max(map(len, vocabulary), default=0) > analysis.LONGEST_WORD:
        forms = strings(map(analysis.form, vocabulary))
    own_stems = list(map(add, words.new_in(stems).listed(), pairs.listed()))

    documents = np.array([source.document for source in sources], np.int64)
    weights = np.array([fields.weight_of(source.name) for source in sources], np.int64)
    merged, merged_pairs = (bags.merged(len(shortest), documents, weights) for bags in (words, pairs))
    lengths = np.bincount(documents[words.bags], words.counts, len(shortest)).astype(int).tolist()
    fillers = [
        f"{_FILLER}|{(least - length) * DIALOGUE_WEIGHT}" if length < least else ""
        for least, length in zip(shortest, lengths, strict=True)
    ]
    merged_stems = map(add, merged.spelled(stems).counted(), merged_pairs.counted())
    return own_stems, list(map(add, merged_stems, fillers)), list(map(add, merged.spelled(forms).counted(), fillers))


def _of_others(sources: Sequence[_Source]) -> list[str]:
    """Return the stems of titles and opening messages."""
    words, pairs = (bags._replace(counts=bags.counts * DIALOGUE_WEIGHT) for bags in _count(sources))
    stems = strings(map(analysis.stem, words.vocabulary.to_pylist()))
    return list(map(add, words.spelled(stems).counted(), pairs.counted()))


def _count(sources: Sequence[_Source]) -> tuple[Bags, Bags]:
    words, pairs = [source.words for source in sources], [source.pairs for source in sources]
    return count_words(words, _GAP), count_words(pairs, _GAP)
