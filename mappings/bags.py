"""Counts the words of many texts at once, as arrays, and writes the counts as the engine reads them.

Counted one by one in Python, they would take half as long as the engine takes to index them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

# Arrow's own allocator keeps what it has freed, which would come on top of what NumPy takes next.
pyarrow.set_memory_pool(pyarrow.system_memory_pool())

Numbers = NDArray[np.int64]
_BITS = 21
"""For each of a bag, a word and a count, in a number that sorts by all three."""
_MASK = 2**_BITS - 1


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

    def where(self, kept: NDArray[np.bool_]) -> "Bags":
        at = kept.nonzero()[0]
        return self._replace(bags=self.bags[at], words=self.words[at], counts=self.counts[at])

    def new_in(self, terms: pyarrow.Array) -> "Bags":
        """Spell the words as these terms, and keep those that their bag did not hold as a word already."""
        places = np.asarray(compute.index_in(terms, self.vocabulary).fill_null(_MASK), np.int64)
        changed = self.where((places != np.arange(len(places)))[self.words])
        held, asked = self.bags << _BITS | self.words, changed.bags << _BITS | places[changed.words]
        return changed.where(held.take(held.searchsorted(asked), mode="clip") != asked).spelled(terms)

    def merged(self, size: int, into: Numbers, weights: Numbers) -> "Bags":
        """Pour each bag into another, with its counts multiplied by a weight."""
        packed = np.sort((into[self.bags] << _BITS | self.words) << _BITS | self.counts * weights[self.bags])
        firsts = np.flatnonzero(np.diff(packed >> _BITS, prepend=-1) > 0)
        pairs, counts = packed[firsts] >> _BITS, np.add.reduceat(packed & _MASK, firsts)
        return Bags(size, self.vocabulary, pairs >> _BITS, pairs & _MASK, counts)

    def listed(self) -> list[str]:
        """Write each bag as its words, with a space after each."""
        return self._written([" "], np.zeros_like(self.counts))

    def counted(self) -> list[str]:
        """Write each bag as `word|count ` for each word, which is what `delimited_term_freq` reads."""
        return self._written([f"|{count} " for count in range(self.counts.max(initial=0) + 1)], self.counts)

    def _written(self, suffixes: list[str], chosen: Numbers) -> list[str]:
        in_turn = np.column_stack([self.words, chosen + len(self.vocabulary)]).ravel()
        pieces = pyarrow.concat_arrays([self.vocabulary, strings(suffixes)]).take(in_turn)
        # The pieces lie end to end, so a bag's text is the stretch from its first piece to the next bag's.
        _, offsets, text = pieces.buffers()
        starts = np.frombuffer(offsets, np.int32)[2 * self.bags.searchsorted(np.arange(self.size + 1))]
        written: list[str] = pyarrow.StringArray.from_buffers(self.size, pyarrow.py_buffer(starts), text).to_pylist()
        return written


def count_words(texts: Sequence[str], no_word: str) -> Bags:
    """Return a bag for each text, whose words stand between spaces. `no_word` is left out."""
    split = compute.ascii_split_whitespace(strings(texts))
    encoded = compute.dictionary_encode(split.values)
    bags = np.arange(len(texts)).repeat(np.diff(split.offsets.to_numpy()))
    pairs, counts = np.unique(bags << _BITS | encoded.indices.to_numpy(), return_counts=True)
    is_word = ~compute.is_in(encoded.dictionary, strings(["", no_word])).to_numpy(zero_copy_only=False)
    words = pairs & _MASK
    return Bags(len(texts), encoded.dictionary, pairs >> _BITS, words, counts).where(is_word[words])


def strings(texts: Iterable[str]) -> pyarrow.Array:
    return pyarrow.array(list(texts), pyarrow.string())
