"""The model that the settings name, ready to embed."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from service.errors import Unavailable
from service.meaning.endpoint import Endpoint
from service.meaning.language import is_english_only
from service.settings import Settings

Vectors = NDArray[np.float32]
"""One vector of length 1, or a row for each of several."""

RECIPE = 1
"""Raise it when the passages or the tables change. Everything is then embedded again."""
ENDPOINT_SECONDS = 60
MOST_DIMENSIONS = 4000
"""The most that pgvector indexes."""

_UNRELATED = (
    "Our invoice was charged twice last month.",
    "Simmer lentils until they turn soft.",
    "That compiler rejects recursive generic types.",
    "She scored in extra time on Saturday.",
    "Glaciers carved these valleys long ago.",
    "My dentist moved his appointment again.",
)
_CHANGED = "The embeddings endpoint now serves another model. Restart the indexer, which embeds all text again."
_HIGHEST_BASELINE = 0.8
_SAME_MODEL_DISTANCE = 0.25  # Processors round a quantized model's sums differently.


class Model:
    """Making one may download it or call its endpoint, and so may block."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._run = settings, _open(settings)
        self.name = repr(
            (RECIPE, settings.embedding_model, settings.embedding_passage_prefix, is_english_only(settings))
        )
        probes = self._embed(settings.embedding_passage_prefix, _UNRELATED, ENDPOINT_SECONDS)
        self.probe: bytes = probes[0].tobytes()
        """The vector of a fixed text. It shows when other weights have come under the same name."""
        self.baseline = min(float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean()), _HIGHEST_BASELINE)
        """The cosine of unrelated texts."""
        self.dimensions: int = probes.shape[1]
        if self.dimensions > MOST_DIMENSIONS:
            raise Unavailable(
                f"The model has {self.dimensions} dimensions, and pgvector indexes {MOST_DIMENSIONS} at most. "
                "Set BACKSCROLL_EMBEDDING_MODEL to a smaller one."
            )

    def is_same(self, name: str | None, probe: bytes) -> bool:
        if name != self.name or len(probe) != len(self.probe):
            return False
        difference = np.frombuffer(probe, np.float32) - np.frombuffer(self.probe, np.float32)
        return bool(np.linalg.norm(difference) < _SAME_MODEL_DISTANCE)

    def embed_passages(self, texts: Sequence[str], seconds: float = ENDPOINT_SECONDS) -> Vectors:
        vectors = self._embed(self._settings.embedding_passage_prefix, [_UNRELATED[0], *texts], seconds)
        if not self.is_same(self.name, vectors[0].tobytes()):
            raise Unavailable(_CHANGED)
        return vectors[1:]

    def embed_query(self, text: str, seconds: float) -> Vectors:
        vector: Vectors = self._embed(self._settings.embedding_query_prefix, [text], seconds)[0]
        if len(vector) != self.dimensions:
            raise Unavailable(_CHANGED)
        return vector

    def _embed(self, prefix: str, texts: Sequence[str], seconds: float) -> Vectors:
        return normalized(self._run([prefix + text for text in texts], seconds))


def _open(settings: Settings) -> Callable[[Sequence[str], float], Vectors]:
    if settings.embedding_url:
        return Endpoint(settings.embedding_url, settings.embedding_model, settings.embedding_key)
    from service.meaning.local import LocalModel  # Its libraries take 40 MB, which other processes need not pay.

    return LocalModel(settings.embedding_model)


def normalized(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit
