"""Measures Backscroll and prints Markdown. See docs/benchmarks.md.

`imports` is a program of its own, with its own options: `python -m benchmarks imports --help`.
"""

import argparse
import random
import runpy
import signal
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import environment, ours, report
from benchmarks.bench import Bench
from benchmarks.corpus import CORPORA
from benchmarks.measures import (
    commands,
    features,
    first_pages,
    largest,
    loading,
    neighbours,
    paging,
    reading,
    web,
    writing,
)
from benchmarks.peers.service import PEERS

# In the order they run: those that write come last, since they leave the index with other segments.
MEASUREMENTS = {
    "load": loading.load,
    "search": first_pages.latency,
    "clients": first_pages.throughput,
    "pages": paging.later_pages,
    "feed": paging.feed,
    "operators": features.operators,
    "counts": features.counts,
    "meaning": features.meaning,
    "web": web.typing,
    "mcp": reading.mcp,
    "cli": commands.search,
    "export": commands.export,
    "reads": reading.reads,
    "largest": largest.largest,
    "oversized": reading.oversized,
    "publish": writing.publish_steadily,
    "append": writing.append,
    "changes": writing.changes,
    "spans": writing.spans,
    "neighbours": neighbours.neighbours,
    "expiry": neighbours.expiry,
    "maintenance": loading.maintenance,
}


def parse() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<11} {str(run.__doc__).splitlines()[0]}" for name, run in MEASUREMENTS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"measurements:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measurements", nargs="*", metavar="MEASUREMENT", help="all of them unless some are named")
    add("--corpus", choices=["chat", "agent"], default="chat")
    add("--corpora", type=Path, default=CORPORA, metavar="DIR", help="the real conversations to draw from")
    add("--baseline", type=Path, metavar="PYTHON", help="also measure the Backscroll that this interpreter has")
    add("--meaning", action="store_true", help="embed the corpus first, as an installation does by default")
    add("--sessions", type=positive, default=10_000, metavar="N", help="the size of the corpus (10,000)")
    add("--seed", type=int, default=random.randrange(10**6), help="draws the queries (a new one each run)")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="all unless named; none if left empty")
    add("--rounds", type=positive, default=100, metavar="N", help="samples of each case (100)")
    add("--seconds", type=positive, default=10, metavar="S", help="of each warm-up and each steady load (10)")
    add("--rate", type=positive, default=200, metavar="N", help="publications a second in `publish` (200)")
    add("--budget", type=positive, default=60, metavar="S", help="for each slow peer's timed searches (60)")
    add("--load-budget", type=positive, default=600, metavar="S", help="a slow peer not loaded by then is left out")
    add("--workers", type=positive, default=1, metavar="N", help="of the API, and of the peers' service (1)")
    add("--keep", type=Path, metavar="DIR", help="keep the corpus and the loaded systems for later runs")
    add(
        "--reload",
        nargs="+",
        choices=[ours.NAME, ours.BASELINE, *PEERS],
        default=[],
        help="load these again although they are kept",
    )
    add("--drop", action="store_true", help="at the end, drop this corpus's kept databases and indexes")
    options = parser.parse_args()
    if unknown := set(options.measurements) - MEASUREMENTS.keys():
        parser.error(f"there is no measurement {min(unknown)!r}. Choose from {', '.join(MEASUREMENTS)}")
    if not (options.measurements or options.drop):
        options.measurements = list(MEASUREMENTS)
    return options


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def measure(bench: Bench, name: str) -> bool:
    """Return whether it succeeded. A long run goes on after a measurement that fails."""
    started = time.monotonic()
    try:
        MEASUREMENTS[name](bench)
        bench.note_server_peaks(name)
    except Exception:
        traceback.print_exc()
        return False
    report.progress(f"Measured {name} in {time.monotonic() - started:.0f} s")
    return True


def main() -> None:
    if len(sys.argv) > 1 and sys.argv[1] == "imports":
        runpy.run_module(f"benchmarks.{sys.argv.pop(1)}", run_name="__main__")
        return
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(TemporaryDirectory(prefix="backscroll-benchmark-")))
        bench = Bench(options, folder.absolute(), stack)
        failed = [name for name in MEASUREMENTS if name in options.measurements and not measure(bench, name)]
        if options.measurements:
            peaks = [(f"`backscroll {name}`", f"{peak:.0f}", during) for name, (peak, during) in bench.peaks.items()]
            report.table("Peak memory", ["Process", "MB", "Reached in"], peaks, "Target: 300 MB each.")
            environment.describe(bench)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
