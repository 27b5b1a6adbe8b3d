"""Stems a whole vocabulary at once. Most of its words were in earlier ones, and never become Python objects."""

import pyarrow
from pyarrow import compute

from mappings import analysis
from mappings.columns import strings

REMEMBERED_BYTES = 400_000
FEW_WORDS = 1_000
"""A look-up hashes all the remembered words again, which takes longer than stemming so few."""


class Stems:
    def __init__(self) -> None:
        self._words = self._stems = strings(())

    def of(self, vocabulary: pyarrow.Array) -> pyarrow.Array:
        if len(vocabulary) <= FEW_WORDS:
            return _stemmed(vocabulary)
        if self._words.nbytes > REMEMBERED_BYTES:
            self._words = self._stems = strings(())
        encoded = compute.dictionary_encode(pyarrow.concat_arrays([self._words, vocabulary]))
        known = len(self._words)
        new_stems = _stemmed(encoded.dictionary[known:])
        self._words, self._stems = encoded.dictionary, pyarrow.concat_arrays([self._stems, new_stems])
        return self._stems.take(encoded.indices[known:])


def _stemmed(words: pyarrow.Array) -> pyarrow.Array:
    return strings(map(analysis.stem, words.to_pylist()))
