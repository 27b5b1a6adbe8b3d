"""An API worker's model, for queries. It loads in the background, and a question never waits for a failed one."""

import asyncio
import threading
import time
from collections.abc import Callable
from functools import cache

from service.errors import Unavailable
from service.logs import log
from service.meaning.endpoint import Refused
from service.meaning.model import Model, Vectors
from service.meaning.status import State
from service.settings import Settings

RETRY_SECONDS = 5
_POLL_SECONDS = 0.02


class Starting(Unavailable):
    """Search by meaning is not ready yet, and nothing is known to be wrong."""

    def __init__(self) -> None:
        super().__init__(
            "The embedding model is still being downloaded or loaded. Try again shortly.", reason="starting"
        )


class Encoder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model: Model | None = None
        self._loading: threading.Thread | None = None
        self._problem: str | None = None
        self._retry_at = 0.0

    def start(self) -> None:
        if self._settings.meaning and self._model is None and not self._is_loading:
            self._loading = threading.Thread(target=self._load, daemon=True)  # No download holds up a shutdown.
            self._loading.start()

    async def run(self, state: State, work: Callable[[Model], Vectors], seconds: float, *, wait: bool) -> Vectors:
        """Embed with the model that made the stored vectors. `wait` says whether to wait for it to load."""
        if wait or time.monotonic() >= self._retry_at:
            self.start()
        deadline = time.monotonic() + seconds
        while wait and self._is_loading and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        if (model := self._model) is None:
            raise Unavailable(self._problem) if self._problem else Starting()
        try:
            if not model.is_same(state.model, state.probe):
                raise Unavailable(
                    state.problem
                    or "The stored vectors are another model's. Give the API and the indexer the same "
                    "BACKSCROLL_EMBEDDING_* settings, and restart them."
                )
            return await asyncio.wait_for(asyncio.to_thread(work, model), deadline - time.monotonic())
        except Refused:
            raise
        except (Unavailable, TimeoutError) as error:
            problem = str(error) or f"The embedding model did not answer within {seconds:g} s. Try again shortly."
            if self._settings.embedding_url:  # Loading it again shows when it is back, and what it serves now.
                self._fail(problem)
            raise Unavailable(problem) from None

    @property
    def _is_loading(self) -> bool:
        return self._loading is not None and self._loading.is_alive()

    def _load(self) -> None:
        try:
            self._model, self._problem = Model(self._settings), None
        except Unavailable as error:
            self._fail(str(error))

    def _fail(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("queries cannot be embedded", problem=problem)
        self._model, self._problem, self._retry_at = None, problem, time.monotonic() + RETRY_SECONDS


@cache
def encoder_for(settings: Settings) -> Encoder:
    return Encoder(settings)
