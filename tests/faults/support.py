"""What the two commands share: a scratch folder that outlives no run, and kill -9."""

import json
import re
import signal
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil

from backscroll.stack.process import kill_all

HEAP = "512m"


@contextmanager
def scratch_folder(seconds):
    """Yield a temporary folder. SIGTERM, or the time running out, unwinds the block just as Ctrl-C does."""

    def stop(number, frame):
        signal.alarm(0)
        print(f"Stopping after {seconds} s." if number == signal.SIGALRM else "Stopping.", file=sys.stderr)
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, stop)
    signal.signal(signal.SIGTERM, stop)
    signal.alarm(seconds)
    try:
        with tempfile.TemporaryDirectory(prefix="backscroll-faults-") as folder:
            try:
                yield Path(folder)
            finally:
                _show_errors(Path(folder))
    except KeyboardInterrupt:
        sys.exit("The run did not finish.")


def kill(server):
    """Send SIGKILL to a server that this run started and to its children, as a crash of their machine would."""
    process = psutil.Process(server.pid)
    process.suspend()  # So that it starts no further child.
    kill_all([process, *process.children(recursive=True)])


def _show_errors(folder):
    """The logs go with the folder, so show what the API and the indexers took for errors of their own."""
    for log in sorted(folder.glob("installation/*.log")):
        entries = [json.loads(line) for line in log.read_text().splitlines() if re.search('"level":"error".*}$', line)]
        for (event, error, *places), times in Counter(map(_summary, entries)).most_common(5):
            print(f"{log.name}, {times} times: {event}: {error}", *places, sep="\n    ", file=sys.stderr)


def _summary(entry):
    ours = [place for place in entry.get("traceback", ()) if "site-packages" not in place]
    return entry["event"], entry.get("error"), *ours[-4:]
