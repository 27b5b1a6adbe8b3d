"""Resolve, download and link conda packages, with a progress bar."""

from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler import exceptions
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from backscroll.errors import Problem

# Rattler's errors have no common base.
FAILURES = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidChannelError,
    exceptions.IoError,
    exceptions.SolverError,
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


async def download(name: str, specs: Sequence[str], channel: str, prefix: Path, cache: Path, console: Console) -> None:
    console.print(f"Installing {name} into {prefix} (only this once)", markup=False, highlight=False, soft_wrap=True)
    client = rattler.Client.default_client()
    try:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache / "repodata", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        with Progress(BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=console) as progress:
            await rattler.install(records, prefix, cache / "packages", client=client, reporter=_Bar(progress, records))
    except FAILURES as error:
        raise Problem(
            f"Could not download {name}: {' '.join(str(error).split())}. Check the network and the free disk space "
            "and try again, or name your own servers in BACKSCROLL_DATABASE_URL and BACKSCROLL_OPENSEARCH_URL."
        ) from error
