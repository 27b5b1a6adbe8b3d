"""The program behind `install`: `python -m backscroll.stack.download PREFIX SPEC...`.

Progress goes to stderr, and the cause of a failure to stdout.
"""

import asyncio
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler
from filelock import FileLock, Timeout
from rattler import exceptions
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from backscroll.stack.install import FINISHED
from backscroll.stack.settings import StackSettings

SILENCE_SECONDS = 90

# Rattler's errors have no common base.
FAILURES = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidChannelError,
    exceptions.IoError,
    exceptions.SolverError,
    OSError,
)


class _Bar(InstallerReporter):
    """One bar for the bytes of all packages. Rattler calls it from several threads."""

    def __init__(self, progress: Progress, records: Sequence[rattler.RepoDataRecord]) -> None:
        self._progress = progress
        self._names = [record.name.normalized for record in records]
        self._sizes = [record.size or 0 for record in records]
        self._received = [0] * len(records)
        self._task = progress.add_task("", total=sum(self._sizes))

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return self._names.index(package_name)

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received))

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self.on_download_progress(cache_entry, self._sizes[cache_entry], None)


async def download(prefix: Path, specs: Sequence[str]) -> None:
    cache = prefix.parent / "downloads"
    client = rattler.Client.default_client()
    async with asyncio.timeout(SILENCE_SECONDS):
        records = await rattler.solve(
            [StackSettings().conda_channel],
            specs,
            gateway=rattler.Gateway(cache / "repodata", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    with Progress(BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=Console(stderr=True)) as progress:
        bar = _Bar(progress, records)  # type: ignore[abstract]  # the other callbacks do nothing by default
        task = asyncio.create_task(rattler.install(records, prefix, cache / "packages", client=client, reporter=bar))
        # The client's own timeout is for a whole request, so it would end a slow download as well as a dead one.
        while not task.done():
            received = progress.tasks[0].completed
            await asyncio.wait([task], timeout=SILENCE_SECONDS)
            if not (task.done() or progress.finished) and progress.tasks[0].completed == received:
                raise TimeoutError
        task.result()


def download_once(prefix: Path, specs: Sequence[str]) -> None:
    lock = FileLock(prefix.with_name("install.lock"), mode=0o600)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another Backscroll to finish its download", file=sys.stderr)
        held = lock.acquire()
    with held:
        if not (prefix / FINISHED).exists():
            print(f"Installing {', '.join(specs)} into {prefix} (only this once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(download(prefix, specs))
            (prefix / FINISHED).touch()


if __name__ == "__main__":
    try:
        download_once(Path(sys.argv[1]), sys.argv[2:])
    except FAILURES as error:
        print(f"no answer for {SILENCE_SECONDS} s" if isinstance(error, TimeoutError) else error)
        sys.exit(1)
