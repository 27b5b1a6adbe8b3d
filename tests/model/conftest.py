import asyncio
from contextlib import suppress

import pytest
from anyio.from_thread import start_blocking_portal

from indexer import leader, rebuild
from service.errors import Conflict
from service.storage.stores import open_stores
from tests.harness import Installation, eventually


class Indexer:
    """The real indexer, run in this process, where pausing it and rebuilding cost no start of an interpreter."""

    def __init__(self, portal, stores):
        self._portal, self._stores = portal, stores
        self._task = None

    @property
    def paused(self):
        return self._task is None

    def resume(self):
        async def start():
            self._task = asyncio.create_task(leader.run(self._stores))

        if self.paused:
            self._portal.call(start)

    def pause(self):
        if not self.paused:
            self._portal.call(self._task.cancel)
            self._portal.call(asyncio.wait, [self._task])
            self._task = None

    def reindex(self):
        def attempt():
            with suppress(Conflict):  # The indexer takes the same lock for a moment, to look for abandoned builds.
                return self._portal.call(rebuild.rebuild, self._stores)

        eventually(attempt)


@pytest.fixture(scope="module")
def own_installation(servers, tmp_path_factory):
    with Installation(*servers, tmp_path_factory.mktemp("model")) as installation:
        installation.indexer.stop()
        yield installation


@pytest.fixture(scope="module")
def indexer(own_installation):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_stores(own_installation.settings)) as stores,
    ):
        running = Indexer(portal, stores)
        yield running
        running.pause()
