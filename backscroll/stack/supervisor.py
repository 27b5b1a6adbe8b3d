"""Keep processes running until we are told to stop, and leave none behind."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import psutil

from backscroll.errors import Problem
from backscroll.stack.process import Process, kill_all

WATCH_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
# A process that lasted this long was healthy, so its restart is immediate.
STEADY_SECONDS = 10


class _Stop(BaseException):
    """Not an `Exception`, so that no handler on the way up mistakes it for a failure."""


@contextmanager
def until_signalled() -> Iterator[None]:
    """Leave the block, wherever it is, on Ctrl-C, SIGTERM or the closing of the terminal."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        # An impatient second Ctrl-C must not cut the cleaning up short.
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise _Stop

    for number in signals:
        signal.signal(number, stop)
    try:
        with suppress(_Stop):
            yield
    finally:
        # The signal may have come between a child's birth and our noting it.
        kill_all(psutil.Process().children(recursive=True))


def keep_running(processes: Sequence[Process], tell: Callable[[str], None]) -> NoReturn:
    """Restart each process that dies, pausing longer each time that it dies again soon."""
    pause = dict.fromkeys(processes, 0.0)
    started = dict.fromkeys(processes, time.monotonic())
    while True:
        time.sleep(WATCH_SECONDS)
        for process in processes:
            age = time.monotonic() - started[process]
            if process.running:
                if age > STEADY_SECONDS:
                    pause[process] = 0
            elif age >= pause[process]:
                tell(f"{process.name} stopped, and is being restarted. See {process.log}")
                pause[process] = min(2 * pause[process] + 1, LONGEST_PAUSE_SECONDS)
                started[process] = time.monotonic()
                try:
                    process.start()
                except (Problem, OSError) as error:
                    tell(f"Could not restart {process.name}: {error}")
