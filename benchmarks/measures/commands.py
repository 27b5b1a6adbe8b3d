"""The command line."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.corpus import MEMBERS, OWNER, READER
from benchmarks.memory import run_backscroll
from benchmarks.timing import interleave, timed

YARDSTICK = "import typer, rich.console, urllib.request"
ROUNDS_PER_RUN = 5
LARGEST_EXPORT = 20_000


def search(bench: Bench) -> None:
    """`backscroll search` against starting Python with the usual imports."""
    env, queries = bench.backscroll.loaded.env, bench.queries()

    def run(*command: str | Path) -> float:
        return timed(lambda: subprocess.run(command, env=env, check=True, capture_output=True))

    program = Path(sys.executable).with_name("backscroll")
    cases = {
        f'`python -c "{YARDSTICK}"`': lambda: run(sys.executable, "-c", YARDSTICK),
        "`backscroll search WORD`, into a pipe": lambda: run(program, "search", queries.draw("middling").q),
    }
    samples = interleave(cases, max(3, bench.options.rounds // ROUNDS_PER_RUN))
    report.latencies("The command line", samples, "Target: 2.5× or less.")


def export(bench: Bench) -> None:
    """`backscroll export`: of everything, or of the 1% member's sessions in a large corpus."""
    project = bench.backscroll.loaded
    member = OWNER if bench.corpus.size <= LARGEST_EXPORT else READER
    with TemporaryDirectory(dir=bench.kept.folder) as folder:
        path = Path(folder, "export.jsonl")
        seconds, peak = run_backscroll(project.env | {"BACKSCROLL_KEY": project.keys[member]}, "export", "-o", path)
        with path.open("rb") as lines:
            sessions, size = sum(1 for _ in lines), path.stat().st_size / 1e6
    bench.note_peak("export", peak, "export")
    row = (MEMBERS[member], f"{sessions:,}", f"{size:,.1f}", f"{seconds:.1f}", f"{size / seconds:.1f}")
    report.table("Export", ["Member", "Sessions", "MB", "Seconds", "MB a second"], [row])
