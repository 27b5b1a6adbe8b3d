"""Runs the search tests on three OpenSearch nodes, with three shards and a replica, and kills one node midway."""

import argparse
import os
import secrets
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from backscroll.stack.loopback import HOST, free_port
from backscroll.stack.opensearch import OpenSearch
from backscroll.stack.postgres import Postgres
from tests.faults.ledger import Report
from tests.faults.support import HEAP, kill, scratch_folder
from tests.faults.workload import busy
from tests.harness import Installation

NODES = ("one", "two", "three")
LAYOUT = {"shards": 3, "replicas": 1}
TESTS = ("service", *(f"contract/test_{name}.py" for name in ("access", "listing", "paging", "deep_paging")))
SECONDS_BEFORE, SECONDS_AFTER = 3, 10


def start_nodes(stack, folder):
    ports = {name: free_port() for name in NODES}
    cluster = {
        "discovery.type": "zen",
        "discovery.seed_hosts": [f"{HOST}:{port}" for port in ports.values()],
        "cluster.initial_cluster_manager_nodes": NODES,
    }
    nodes, password = {}, secrets.token_hex()
    for name, port in ports.items():
        settings = cluster | {"node.name": name}
        nodes[name] = OpenSearch(folder / name, transport_port=port, heap=HEAP, password=password, settings=settings)
        stack.callback(nodes[name].stop)
        nodes[name].start()
    for node in nodes.values():
        node.wait_until_ready()
    return nodes


def ask(node, path):
    return httpx.get(f"{node.url}/{path}", timeout=150, trust_env=False).raise_for_status().json()


class Killer:
    """A pytest plugin that kills the node before the middle test, and leaves it dead.

    While the cluster elects a manager and promotes replicas, a search may rightly be a 503, which those tests do not
    expect. So that moment is covered by the writers and pagers of the fault run, whose API asks the dying node first.
    """

    def __init__(self, victim, survivors, database_url, folder):
        self.victim, self.survivors, self.database_url, self.folder = victim, survivors, database_url, folder
        self.report, self.struck = Report(), False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item):
        if item is item.session.items[len(item.session.items) // 2]:
            self.strike()

    def strike(self):
        urls = ",".join(node.url for node in (self.victim, *self.survivors))
        witness = Installation(self.database_url, urls, self.folder / "installation", **LAYOUT)
        witness.engine.base_url = self.survivors[0].url
        with witness, busy(witness, self.report, seed=1):
            ask(self.victim, "_cluster/health?wait_for_status=green&timeout=120s")
            time.sleep(SECONDS_BEFORE)
            before = ask(self.victim, "_cluster/health")
            kill(self.victim)
            after = ask(self.survivors[0], "_cluster/health?wait_for_nodes=2&wait_for_status=yellow&timeout=120s")
            time.sleep(SECONDS_AFTER)
        states = [f"{one['status']}, {one['active_shards']} active shards" for one in (before, after)]
        print(f"\nKilled the cluster's manager with kill -9. Before: {states[0]}. After: {states[1]}.")
        self.struck = True


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.cluster", description=__doc__)
    parser.add_argument("tests", nargs="*", help="other tests to run, in place of the search tests")
    tests = parser.parse_args().tests or [str(Path(__file__).parents[1] / path) for path in TESTS]
    with scratch_folder(seconds=1800) as folder, ExitStack() as stack:
        postgres = stack.enter_context(Postgres(folder / "postgres"))
        nodes = start_nodes(stack, folder)
        ask(nodes["one"], "_cluster/health?wait_for_nodes=3&timeout=120s")
        (manager,) = ask(nodes["one"], "_cat/cluster_manager?format=json")
        victim = nodes.pop(manager["node"])
        # The harness itself talks to the first node named, so that one must survive.
        os.environ["BACKSCROLL_TEST_OPENSEARCH_URL"] = ",".join(node.url for node in (*nodes.values(), victim))
        os.environ["BACKSCROLL_TEST_DATABASE_URL"] = postgres.url
        os.environ |= {f"BACKSCROLL_TEST_{name.upper()}": str(value) for name, value in LAYOUT.items()}
        killer = Killer(victim, list(nodes.values()), postgres.url, folder)
        outcome = pytest.main(["-q", "--tb=short", f"--basetemp={folder / 'tests'}", *tests], plugins=[killer])
        print("\nThe writers and pagers that were busy while the node died:")
        passed = killer.report.show() and killer.struck and outcome == pytest.ExitCode.OK
    print("\nPassed." if passed else "\nFAILED.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
