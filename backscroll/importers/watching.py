"""Follows files and folders, and imports what is written to them."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import watchfiles

from backscroll.client import ApiError, Client, Unreachable
from backscroll.importers.delivery import Mark
from backscroll.importers.importing import publish
from backscroll.importers.options import Options
from backscroll.importers.reading import read_paths
from backscroll.importers.report import Report
from backscroll.importers.sender import Key
from backscroll.importers.trees import Disk

# Changes are gathered for this long, and a failed round is tried again as often.
_ROUND_MILLISECONDS = 1_000


def watch(
    client: Client,
    paths: list[Path],
    options: Options,
    on_error: Callable[[str], None],
    stop: threading.Event | None = None,
) -> Iterator[Report]:
    """The report of a first import, and then of each round of changes. A server's outage only delays them."""
    marks: dict[Key, Mark] = {}
    told: set[str] = set()

    def tell_once(error: str) -> None:
        """A file is read again whenever it changes, and its broken lines with it."""
        if error not in told:
            told.add(error)
            on_error(error)

    pending, first, disk = set(paths), True, Disk()
    # The first import waits for the watcher's first tick, so that nothing written during it is missed.
    for changes in watchfiles.watch(
        *paths, watch_filter=None, stop_event=stop, rust_timeout=_ROUND_MILLISECONDS, yield_on_timeout=True, step=200
    ):
        for change, name in changes:
            # A folder is "modified" by whatever happens in it, but one that is moved here brings files unannounced.
            path = Path(name.removesuffix("-wal"))  # SQLite writes to this journal first.
            if path.is_file() or (change == watchfiles.Change.added and path.is_dir()):
                pending.add(path)
        if not pending:
            continue
        report, disk.round = Report(tell_once), disk.round + 1
        sessions = read_paths(sorted(filter(Path.exists, pending)), options, report, named=first, disk=disk)
        try:
            publish(client, sessions, options, report, marks)
        except (Unreachable, ApiError) as error:
            if first or (isinstance(error, ApiError) and error.status < 500 and error.status != 429):
                raise
            tell_once(f"{error.message} Trying again.")
            continue
        pending, first = set(), False
        yield report
