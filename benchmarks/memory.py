"""Peak resident memory, as Linux keeps it for each process."""

import re
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

POLL_SECONDS = 0.02


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


def peak_megabytes(pid: int) -> float:
    """Of the largest among a server and its workers."""
    return max(map(_own_peak, [pid, *(child.pid for child in psutil.Process(pid).children())]))


def _own_peak(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 / 1e6 if peak else 0  # A process that has ended has none.


def run_backscroll(env: Mapping[str, str], *arguments: object, python: str = sys.executable) -> Cost:
    """Run a `backscroll` command to its end."""
    command = [python, "-P", "-m", "backscroll", *map(str, arguments)]
    started, peak = time.perf_counter(), 0.0
    with TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=errors) as process:
            while process.poll() is None:
                peak = max(peak, _own_peak(process.pid))
                time.sleep(POLL_SECONDS)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"`backscroll {arguments[0]}` failed: {errors.read()[-1000:]}")
    return Cost(time.perf_counter() - started, peak)
