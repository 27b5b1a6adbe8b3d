"""One run at a time uses a data folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from backscroll.errors import Problem
from backscroll.stack.folders import PASSABLE, own_folder, run_folder
from backscroll.stack.process import end_leftover

# Long enough to outlast another command's `is_claimed`.
PATIENCE_SECONDS = 0.5


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the data folder, having ended whatever a killed run left behind in it."""
    if not folder.exists():
        own_folder(folder, PASSABLE)
    if folder.stat().st_uid not in (os.geteuid(), 0):
        raise Problem(f"The data folder {folder} belongs to another user. Name one of yours in BACKSCROLL_DATA.")
    own_folder(run_folder(folder))
    try:
        held = _lock(folder).acquire(PATIENCE_SECONDS)
    except Timeout:
        raise Problem(
            f"Backscroll is already running on {folder}. Stop it first, or name another folder in BACKSCROLL_DATA."
        ) from None
    with held:
        for record in run_folder(folder).glob("*.pid"):
            end_leftover(record)
        yield


def is_claimed(folder: Path) -> bool:
    try:
        with _lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock(folder: Path) -> FileLock:
    return FileLock(run_folder(folder) / "lock", mode=0o600)
