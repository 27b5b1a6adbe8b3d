"""`backup`, `restore` and `scrub`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, cast

import typer

from backscroll.cli.progress import progress
from backscroll.cli.servers import with_stores
from backscroll.cli.terminal import examples, tell
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted

app = typer.Typer()

STANDARD_STREAM = Path("-")


class _Steps:
    """The work reports to it, and the progress bar reads it."""

    def __init__(self) -> None:
        self.state = "", 0, 0

    def report(self, label: str, done: int, total: int) -> None:
        self.state = label, done, total


@app.command(
    epilog=examples("backscroll backup monday.sql.gz", "backscroll backup - | ssh vault 'cat > monday.sql.gz'")
)
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it; - for standard output.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write all that is retained to one file, while the service goes on."""
    from backscroll.maintenance.backup import back_up, private_file
    from backscroll.stack.servers import database_in_use

    if file == STANDARD_STREAM:
        if sys.stdout.isatty():
            raise Problem("A backup is not for a terminal. Name a file, or redirect the output.", ExitCode.BAD_INPUT)
    elif file.exists() and not (overwrite and file.is_file()):
        remedy = "Choose another name, or add --overwrite." if file.is_file() else "Name a file."
        raise Problem(f"{file} exists. {remedy}", ExitCode.CONFLICT)
    steps = _Steps()
    with (
        database_in_use(create=False) as url,
        _naming(file, "write"),
        nullcontext(sys.stdout.buffer) if file == STANDARD_STREAM else private_file(file.resolve()) as out,
        progress(lambda: steps.state),
    ):
        sessions = back_up(url, out, steps.report)
    tell(f"Backed up {counted(sessions, 'session')}.")


@app.command(epilog=examples("backscroll restore monday.sql.gz", "backscroll restore --overwrite older.dump"))
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup or a pg_dump; - for standard input.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the data that is there now.")] = False,
) -> None:
    """Bring back a backup, of this release or an earlier one. If that fails, nothing changes."""
    from backscroll.maintenance import restore as restoring
    from backscroll.stack.owner import renew_if_refused
    from backscroll.stack.servers import database_in_use

    with _naming(file, "read"):
        stream = cast(io.BufferedReader, sys.stdin.buffer) if file == STANDARD_STREAM else file.open("rb")
    size = os.fstat(stream.fileno()).st_size

    def state() -> tuple[str, int, int]:
        return "Restoring", os.lseek(stream.fileno(), 0, os.SEEK_CUR) if stream.seekable() else 0, size

    with stream, database_in_use(create=True) as url, _naming(file, "read"), progress(state):
        restored = restoring.restore(url, stream, overwrite=overwrite)
    if restored.left_out:
        tell(f"Left out tables that are not Backscroll's: {', '.join(restored.left_out)}.")
    tell(f"Restored {counted(restored.sessions, 'session')}. Searches work once the indexer has rebuilt the index.")
    renew_if_refused()


@app.command()
def scrub() -> None:
    """Remove deleted and redacted text from the disks of Postgres and OpenSearch.

    It rewrites the index and every table, so it needs free disk for a copy of them. Requests that need a table wait
    while that one is rewritten.
    """
    from backscroll.maintenance.scrub import scrub_postgres, scrub_stores
    from backscroll.stack.addresses import server_settings

    steps = _Steps()
    with progress(lambda: steps.state):
        with_stores(lambda stores: scrub_stores(stores, steps.report))
        scrub_postgres(server_settings().database_url, steps.report)
    tell("Scrubbed. Backups, archives and snapshots that were made earlier still hold what they held.")


@contextmanager
def _naming(file: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(f"Cannot {verb} {file}: {error.strerror}.") from None
