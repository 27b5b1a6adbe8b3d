"""States what a run was made on."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import httpx
import psutil

from benchmarks import report
from benchmarks.bench import Bench
from tests import harness

PACKAGES = ("fastapi", "pydantic", "sqlalchemy", "psycopg", "opensearch-py", "uvicorn", "mcp")


def describe(bench: Bench) -> None:
    options = bench.options
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    git = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(git, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()
    node, *_ = bench.engine.get("/_cat/nodes?format=json&h=version,heap.max,jdk").json()
    ((postgres, buffers),) = harness.sql(
        bench.kept.server_url, "SELECT current_setting('server_version') AS version, current_setting('shared_buffers')"
    )
    rows = {
        "Machine": f"{processor[1] if processor else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Linux {platform.release()}",
        "Corpus": f"{options.corpus}, {options.sessions:,} sessions, {bench.corpus.path.stat().st_size / 1e6:,.0f} MB",
        "Queries": f"seed {options.seed}",
        "Backscroll": f"{version('backscroll')} {commit}; API workers, as for the peers: {options.workers}",
        "OpenSearch": f"{node['version']}, JDK {node['jdk']}, heap {node['heap.max']}",
        "Postgres": f"{postgres}, shared buffers {buffers}",
        "Python": ", ".join([platform.python_version(), *(f"{name} {version(name)}" for name in PACKAGES)]),
    }
    if "peers" in vars(bench) and "meilisearch" in bench.peers.names:
        answer = httpx.get(f"{bench.peers.addresses.meilisearch}/version", trust_env=False)
        rows["Meilisearch"] = answer.json()["pkgVersion"]
    report.table("Measured on", ["What", "Which"], rows.items())
