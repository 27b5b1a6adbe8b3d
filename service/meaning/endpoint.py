"""A model behind an OpenAI-compatible embeddings endpoint."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import httpx2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat

from service.errors import Unavailable

_ADVICE = {
    401: "Check BACKSCROLL_EMBEDDING_KEY.",
    403: "Check BACKSCROLL_EMBEDDING_KEY.",
    404: "Check BACKSCROLL_EMBEDDING_MODEL, and that BACKSCROLL_EMBEDDING_URL ends as in http://HOST:11434/v1.",
}
_BAD_INPUT = (400, 413, 422)


class Refused(Unavailable):
    """The endpoint works, but will not take this request."""


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Embedding]


class Endpoint:
    def __init__(self, url: str, model: str, key: str | None) -> None:
        base = urlsplit(url)
        self._url = base._replace(path=base.path.rstrip("/").removesuffix("/embeddings") + "/embeddings").geturl()
        self._model = model
        self._http = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else None)

    def __call__(self, texts: Sequence[str], seconds: float) -> NDArray[np.float32]:
        """No error quotes the URL or the answer, since they may hold a key or a transcript."""
        try:
            response = self._http.post(self._url, json={"model": self._model, "input": list(texts)}, timeout=seconds)
        except httpx2.HTTPError as error:
            raise Unavailable(
                f"The embeddings endpoint did not answer ({type(error).__name__}). "
                "Check that it runs at BACKSCROLL_EMBEDDING_URL."
            ) from None
        if (status := response.status_code) != 200:
            advice = _ADVICE.get(status, "Check its log, and BACKSCROLL_EMBEDDING_MODEL.")
            raise (Refused if status in _BAD_INPUT else Unavailable)(
                f"The embeddings endpoint answered {status}. {advice}"
            )
        try:
            data = sorted(_Answer.model_validate_json(response.content).data, key=lambda one: one.index)
            return np.array([one.embedding for one, _ in zip(data, texts, strict=True)], np.float32)
        except ValueError:
            raise Unavailable(
                "The embeddings endpoint did not answer with one vector for each text. "
                "Check that BACKSCROLL_EMBEDDING_URL is an OpenAI-compatible API."
            ) from None
