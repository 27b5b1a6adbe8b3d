"""Counts the words of many texts at once, as arrays, and writes the counts as the engine reads them.

Counted one by one in Python, they would take half as long as the engine takes to index them.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

from mappings import columns
from mappings.columns import Numbers, strings

_BITS = 21
"""For each of a bag, a word and a count, in a number that sorts by all three."""
_MASK = 2**_BITS - 1
_SPACE = ord(" ")


class Bags(NamedTuple):
    """How often each of `size` bags holds each word. The arrays have an entry for each such pair, in order."""

    size: int
    vocabulary: pyarrow.Array
    bags: Numbers
    words: Numbers
    """Places in the vocabulary."""
    counts: Numbers

    def spelled(self, terms: pyarrow.Array) -> "Bags":
        """Write each word of the vocabulary as another term."""
        return self._replace(vocabulary=terms)

    def split(self, size: int) -> tuple["Bags", "Bags"]:
        """Return the first so many bags, and the rest."""
        at = self.bags.searchsorted(size)
        return (
            Bags(size, self.vocabulary, self.bags[:at], self.words[:at], self.counts[:at]),
            Bags(self.size - size, self.vocabulary, self.bags[at:] - size, self.words[at:], self.counts[at:]),
        )

    def where(self, kept: NDArray[np.bool_]) -> "Bags":
        at = kept.nonzero()[0]
        return self._replace(bags=self.bags[at], words=self.words[at], counts=self.counts[at])

    def new_in(self, terms: pyarrow.Array) -> "Bags":
        """Spell the words as these terms. Leave out a term that its bag holds as a word whose term it is."""
        places = np.asarray(compute.index_in(terms, self.vocabulary).fill_null(_MASK), np.int64)
        is_changed = places != np.arange(len(places))
        places = np.where(is_changed.take(places, mode="clip"), _MASK, places)
        changed = self.where(is_changed[self.words])
        held, asked = self.bags << _BITS | self.words, changed.bags << _BITS | places[changed.words]
        return changed.where(held.take(held.searchsorted(asked), mode="clip") != asked).spelled(terms)

    def merged(self, size: int, into: Numbers, weights: Numbers) -> "Bags":
        """Pour each bag into another, with its counts multiplied by a weight."""
        packed = np.sort((into[self.bags] << _BITS | self.words) << _BITS | self.counts * weights[self.bags])
        pairs, firsts = _runs(packed >> _BITS)
        return Bags(size, self.vocabulary, pairs >> _BITS, pairs & _MASK, _sums(packed & _MASK, firsts))

    def lengths(self) -> Numbers:
        return _sums(self.counts, self._firsts())

    def _firsts(self) -> Numbers:
        """Return where each bag's entries start, and the last one's end."""
        return self.bags.searchsorted(np.arange(self.size + 1))

    def listed(self) -> pyarrow.Array:
        """Write each bag as its words, with a space after each."""
        return self._written([" "], np.zeros_like(self.counts))

    def counted(self) -> pyarrow.Array:
        """Write each bag as `word|count ` for each word, which is what `delimited_term_freq` reads."""
        return self._written([f"|{count} " for count in range(self.counts.max(initial=0) + 1)], self.counts)

    def _written(self, suffixes: list[str], chosen: Numbers) -> pyarrow.Array:
        in_turn = np.empty(2 * len(chosen), np.int32)
        in_turn[::2], in_turn[1::2] = self.words, chosen + len(self.vocabulary)
        pieces = compute.take(pyarrow.concat_arrays([self.vocabulary, strings(suffixes)]), in_turn, boundscheck=False)
        return columns.joined(pieces, 2 * self._firsts())


def count_words(texts: pyarrow.Array) -> Bags:
    """Return a bag for each text, in which spaces follow every word."""
    text, offsets = columns.uncut(texts)
    is_space = np.ones(offsets[-1] + 2, bool)
    np.equal(text[: offsets[-1]], _SPACE, out=is_space[1:-1])
    is_space[-1] = False
    edges = (is_space[:-1] > is_space[1:]).nonzero()[0]
    # Cut with the spaces that follow them, words need not be copied, and only the distinct ones need trimming.
    spaced = compute.dictionary_encode(columns.cut(text, edges))
    trimmed = compute.dictionary_encode(compute.ascii_rtrim(spaced.dictionary, " "))
    bits = len(trimmed.dictionary).bit_length()
    # Narrow numbers sort in half the time.
    narrow: type[np.signedinteger[Any]] = np.int32 if len(texts) << bits < 2**31 else np.int64
    pairs = (np.arange(len(texts)) << bits).astype(narrow).repeat(np.diff(edges.searchsorted(offsets)))
    pairs |= compute.take(trimmed.indices, spaced.indices, boundscheck=False).to_numpy()
    pairs.sort()
    distinct, firsts = _runs(pairs)
    distinct = distinct.astype(np.int64)
    return Bags(len(texts), trimmed.dictionary, distinct >> bits, distinct & 2**bits - 1, np.diff(firsts))


def _runs(ordered: Numbers) -> tuple[Numbers, Numbers]:
    """Return the distinct numbers, and where each starts and the last ends."""
    differs = np.ones(len(ordered) + 1, bool)
    differs[1:-1] = ordered[1:] != ordered[:-1]
    firsts = differs.nonzero()[0]
    return ordered[firsts[:-1]], firsts


def _sums(numbers: Numbers, firsts: Numbers) -> Numbers:
    """Add up the numbers from each of `firsts` to the next."""
    totals = np.zeros(len(numbers) + 1, np.int64)
    numbers.cumsum(out=totals[1:])
    return np.diff(totals[firsts])
