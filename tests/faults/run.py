"""Kills and freezes the servers of a private installation under load, and checks that nothing was lost or shown."""

import argparse
import random
import sys
import time
from contextlib import ExitStack
from itertools import cycle, islice

import psutil

from backscroll.stack.opensearch import OpenSearch
from backscroll.stack.postgres import Postgres
from indexer.locks import Lock
from tests.faults.ledger import Report
from tests.faults.support import HEAP, kill, scratch_folder
from tests.faults.workload import busy
from tests.harness import Installation, eventually

# Dealt again and again, then shuffled. The two that take ten seconds or more come less often.
FAULTS = ("API", "indexer", "Postgres", "OpenSearch", "freeze", *("API", "indexer", "Postgres") * 2, "OpenSearch")
OVERLAP = 0.3
"""The share of kills after which the next fault strikes without waiting for recovery."""
QUIET_SECONDS = (0.2, 1.5)

_LEADER_PORT = """
SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND objid = $1 AND granted
"""
_HEADS = "SELECT project, head FROM projects"
_WATERMARKS = "SELECT project, watermark FROM watermarks JOIN generations USING (generation) WHERE serving"


class Deployment:
    """An installation with a standby indexer, on servers of its own."""

    def __init__(self, stack, folder):
        self.postgres = stack.enter_context(Postgres(folder / "postgres"))
        self.opensearch = stack.enter_context(OpenSearch(folder / "engine", heap=HEAP))
        self.installation = Installation(self.postgres.url, self.opensearch.url, folder / "installation")
        self.indexers = [self.installation.indexer, self.installation.process("standby", "indexer")]
        stack.enter_context(self.installation)
        stack.callback(self.await_stores)  # The installation needs both to take itself down.
        stack.callback(self.indexers[1].stop)
        self.indexers[1].start()

    def strike(self, fault):
        if fault == "freeze":
            self.freeze_leader()
            return
        servers = {"API": self.installation.api, "Postgres": self.postgres, "OpenSearch": self.opensearch}
        server = servers.get(fault) or eventually(self.leader)
        try:
            kill(server)
        finally:
            server.start()

    def freeze_leader(self):
        """It wakes in the middle of its work, after the standby has indexed newer writes."""
        self.await_recovery()
        frozen = eventually(self.leader)
        process = psutil.Process(frozen.pid)
        process.suspend()
        try:
            eventually(lambda: self.leader() not in (None, frozen))
            self.await_recovery()
        finally:
            process.resume()

    def leader(self):
        """Return the indexer whose connection holds the lock."""
        self.postgres.wait_until_ready()
        ports = {port for (port,) in self.installation.sql(_LEADER_PORT, Lock.LEAD)}
        for indexer in self.indexers:
            assert indexer.running.poll() is None, "an indexer has stopped by itself"
            # Connections to different servers may have the same local port.
            connections = (one for one in psutil.Process(indexer.pid).net_connections() if one.raddr)
            if any(one.laddr.port in ports and one.raddr.port == self.postgres.port for one in connections):
                return indexer
        return None

    def await_stores(self):
        self.postgres.wait_until_ready()
        self.opensearch.wait_until_ready()

    def await_recovery(self):
        """Wait until the API serves and the index has reached all that is committed by then."""
        self.await_stores()
        self.installation.wait_until_ready()
        heads = self.installation.sql(_HEADS)

        def caught_up():
            watermarks = dict(self.installation.sql(_WATERMARKS))
            return all(watermarks.get(project, 0) >= head for project, head in heads)

        eventually(caught_up)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.run", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="how many (default: 100)")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the writers' choices (default: 1)")
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    chance, report, started = random.Random(options.seed), Report(), time.monotonic()
    faults = chance.sample(list(islice(cycle(FAULTS), options.faults)), options.faults)
    with scratch_folder(seconds=300 + 20 * options.faults) as folder, ExitStack() as stack:
        deployment = Deployment(stack, folder)
        try:
            with busy(deployment.installation, report, options.seed):
                for number, fault in enumerate(faults, 1):
                    time.sleep(chance.uniform(*QUIET_SECONDS))
                    name = "freeze of the leading indexer" if fault == "freeze" else f"kill -9 of {fault}"
                    print(f"{time.monotonic() - started:5.0f} s  {number}/{len(faults)}  {name}", flush=True)
                    deployment.strike(fault)
                    report.count(f"faults: {name}")
                    if chance.random() >= OVERLAP or number == len(faults):
                        deployment.await_recovery()
        finally:
            held = report.show()
    print(f"\n{'Passed' if held else 'FAILED'} in {time.monotonic() - started:.0f} s, with seed {options.seed}.")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
