"""Loads the peers and runs their processes."""

import asyncio
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from backscroll.stack.loopback import HOST, answers, free_port
from backscroll.stack.process import Process
from benchmarks.connection import Connection
from benchmarks.corpus import Corpus
from benchmarks.kept import Kept
from benchmarks.memory import Cost
from benchmarks.peers import rows
from benchmarks.peers.common import Addresses
from benchmarks.peers.meilisearch import Meilisearch
from benchmarks.peers.service import ADDRESSES_VARIABLE, PEERS
from benchmarks.report import progress
from benchmarks.timing import timed
from tests import harness


class _Service(Process):
    def __init__(self, name: str, folder: Path, addresses: Addresses, workers: int) -> None:
        self.port = free_port()
        command = [
            *(sys.executable, "-m", "uvicorn", "benchmarks.peers.service:app", "--workers", str(workers)),
            *("--host", HOST, "--port", str(self.port), "--loop", "uvloop", "--http", "httptools"),
            *("--no-access-log", "--no-server-header", "--timeout-keep-alive", "75"),
        ]
        env = os.environ | {ADDRESSES_VARIABLE: addresses.model_dump_json()}
        super().__init__(f"{name}-service", command, folder, env=env, cwd=Path(__file__).parents[2])

    def is_ready(self) -> bool:
        return answers(self.port, "/healthz")


class Peers:
    def __init__(self, kept: Kept, opensearch_url: str, corpus: Corpus, workers: int) -> None:
        self._kept, self._corpus = kept, corpus
        self._name = f"{kept.name}_peers"
        self._meilisearch_port = free_port()
        self.addresses = Addresses(
            database=urlsplit(kept.server_url)._replace(path=f"/{self._name}").geturl(),
            opensearch=opensearch_url.split(",")[0],
            index=self._name,
            meilisearch=f"http://{HOST}:{self._meilisearch_port}",
        )
        # A process each: one that served them all would stay warmer than Backscroll's.
        self._services = {name: _Service(name, kept.folder, self.addresses, workers) for name in PEERS}
        self.names: list[str] = []
        """Of those that are loaded and running."""

    @contextmanager
    def running(self, wanted: Sequence[str], load_seconds: float) -> Iterator["Peers"]:
        if not self._kept.has_database(self._name):
            self.drop()
            harness.sql(self._kept.server_url, f"CREATE DATABASE {self._name}")
        with ExitStack() as stack:
            for name in filter(wanted.__contains__, PEERS):
                with ExitStack() as own:
                    if name == "meilisearch":
                        own.enter_context(self._meilisearch())
                    if name in self._kept.loads or self._load(name, load_seconds):
                        self.names.append(name)
                        stack.push(own.pop_all())
            for name in self.names:
                stack.enter_context(self._services[name])
            yield self

    def connect(self, name: str, member: str) -> Connection:
        return Connection(f"http://{HOST}:{self._services[name].port}/{name}", rows.key_of(member))

    def drop(self) -> None:
        self._kept.forget(*PEERS)
        httpx.delete(f"{self.addresses.opensearch}/{self._name}", trust_env=False, timeout=60)
        self._kept.drop_database(self._name)

    def _meilisearch(self) -> Meilisearch:
        folder = self._kept.folder / "meilisearch"
        if "meilisearch" not in self._kept.loads:
            shutil.rmtree(folder, ignore_errors=True)
        return Meilisearch(folder, self._meilisearch_port)

    def _load(self, name: str, seconds: float) -> bool:
        """Return whether it was loaded in time."""
        progress(f"Loading {name}")
        # OpenSearch's load is the yardstick of an import: it includes the COPY, and is never cut short.
        yardstick = name == "opensearch"
        if not yardstick and not self._kept.loads.keys() & PEERS.keys():
            asyncio.run(rows.copy(self.addresses, self._corpus))
        loading = asyncio.wait_for(PEERS[name].load(self.addresses, self._corpus), None if yardstick else seconds)
        try:
            self._kept.remember(name, Cost(timed(lambda: asyncio.run(loading))))
        except TimeoutError:
            print(f"Left out: {name} did not load within {seconds:.0f} s.\n")
            return False
        harness.sql(self.addresses.database, "VACUUM ANALYZE")
        return True
