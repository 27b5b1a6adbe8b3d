"""One run: its options, its corpus, and the systems, each started when a measurement first needs it."""

import time
from argparse import Namespace
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks import ours
from benchmarks.corpus import Corpus
from benchmarks.kept import Kept
from benchmarks.memory import peak_megabytes
from benchmarks.ours import Backscroll
from benchmarks.peers.running import Peers
from benchmarks.queries import Queries, draw_pools
from benchmarks.report import progress
from indexer.merge import merge
from tests import harness
from tests.indexer.support import with_stores


class Bench:
    def __init__(self, options: Namespace, folder: Path, stack: ExitStack) -> None:
        self.options, self._stack = options, stack
        server_url, opensearch_url = stack.enter_context(harness.servers(folder / "servers"))
        self.kept = Kept(folder / f"{options.corpus}-{options.sessions}", server_url)
        self.kept.forget(*options.reload)
        self.corpus = Corpus(options.corpus, options.sessions, self.kept.folder / "corpus.jsonl")
        self._backscroll = Backscroll(ours.NAME, self.kept, opensearch_url, self.corpus, options)
        self._baseline = Backscroll(ours.BASELINE, self.kept, opensearch_url, self.corpus, options)
        self._peers = Peers(self.kept, opensearch_url, self.corpus, options.workers)
        self.engine = self._backscroll.engine
        self.peaks: dict[str, tuple[float, str]] = {}
        """For each Python process, its most megabytes and the measurement that reached them."""
        if options.drop or not options.keep:
            stack.callback(self._backscroll.drop)
            stack.callback(self._baseline.drop)
            stack.callback(self._peers.drop)
        if not self.corpus.path.exists():
            progress("Generating the corpus")
            self.corpus.generate(options.corpora)

    @cached_property
    def backscroll(self) -> Backscroll:
        self.settle()
        return self._stack.enter_context(self._backscroll)

    @cached_property
    def baseline(self) -> Backscroll:
        self.merge()
        self.settle()
        running = self._stack.enter_context(self._baseline)
        self.engine.post(f"/{running.generation}/_forcemerge?max_num_segments=1", timeout=3600).raise_for_status()
        return running

    @cached_property
    def peers(self) -> Peers:
        self.merge()
        self.settle()
        return self._stack.enter_context(self._peers.running(self.options.peers, self.options.load_budget))

    def load_all(self) -> list[str]:
        """Return the names of the systems, once each is loaded and at rest."""
        # Backscroll first: if the engine's compiler is still cold, no peer pays for that.
        _, peers = self.backscroll, [self.baseline.system] if self.options.baseline else []
        peers += self.peers.names
        # Ours have been merged, as the indexer does in any quiet minute, so the peer's segments are merged as well.
        if "opensearch" in peers:
            self.engine.post(f"/{self.kept.name}_peers/_forcemerge?max_num_segments=1", timeout=3600).raise_for_status()
        if self.options.meaning:
            progress("Waiting for the embedder")
            connection = self.backscroll.loaded.connect()
            harness.eventually(
                lambda: time.sleep(2) or not ours.search(connection, "").json()["meaning"]["pending"], 10**5
            )
        self.settle()
        return [ours.NAME, *peers]

    def merge(self) -> None:
        """Do now what the indexer would do in the middle of a measurement."""
        with_stores(self.backscroll, lambda stores: merge(stores.engine, self.backscroll.generation))

    def queries(self, *, warm_up: bool = False) -> Queries:
        """A measurement's queries do not depend on those that ran before it."""
        return Queries(self._pools, warm_up=warm_up)

    @cached_property
    def _pools(self) -> dict[str, list[str]]:
        return draw_pools(self.corpus, self.options.seed)

    def settle(self) -> None:
        """Let the work that a load leaves behind end, so that it slows no other system."""

        def merging() -> int:
            totals = self.engine.get(f"/{self.kept.name}*/_stats/merge").json()["_all"]["total"]
            return int(totals["merges"]["current"]) if totals else 0

        harness.eventually(lambda: not merging(), 1800)
        self.engine.post(f"/{self.kept.name}*/_flush")
        self.engine.post(f"/{self.kept.name}*/_refresh")
        harness.sql(self.kept.server_url, "CHECKPOINT")

    def note_peak(self, process: str, megabytes: float, measurement: str) -> None:
        if megabytes > self.peaks.get(process, (0, ""))[0]:
            self.peaks[process] = megabytes, measurement

    def note_server_peaks(self, measurement: str) -> None:
        for name, process in (("serve", self._backscroll.api), ("indexer", self._backscroll.indexer)):
            if process.running:
                self.note_peak(name, peak_megabytes(process.pid), measurement)
