"""`backscroll export`."""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Annotated, cast

import typer
from typer import Argument, Option

from backscroll.cli import filters
from backscroll.cli.progress import progress
from backscroll.cli.terminal import examples, tell
from backscroll.client import Client
from backscroll.errors import Problem
from backscroll.wording import counted
from service.wire.common import Status

app = typer.Typer()


@app.command(
    epilog=examples(
        "backscroll export -o everything.jsonl.gz",
        "backscroll export connection timeout --after 2w > timeouts.jsonl",
    )
)
def export(
    context: typer.Context,
    words: Annotated[list[str] | None, Argument(metavar="[WORDS]...", help="Export only what these find.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here, compressed if it ends in .gz.")
    ] = None,
    status: Annotated[Status | None, Option(help="Only sessions with this status.")] = None,
    scope: filters.Scope = None,
    match: filters.Match = None,
    exclude: filters.Exclude = None,
    role: filters.Role = None,
    source_type: filters.Source = None,
    started_after: filters.StartedAfter = None,
    started_before: filters.StartedBefore = None,
    owner: filters.Owner = None,
    chat_session_id: filters.ChatSessionId = None,
    model_id: filters.ModelId = None,
    parent_id: filters.ParentId = None,
) -> None:
    """Export sessions in the native format.

    Writes all that you may read, archived sessions too, or the matches of a search. Notes are not exported.
    """
    from backscroll.importers import exporting

    text = " ".join(words) if words else None
    query = filters.query_of(context, q=text, scope=scope or ("transcripts" if words else None))
    ids: list[str] = []
    written = 0
    # A progress bar would be drawn through sessions that go to the same terminal.
    shown = output is not None or not sys.stdout.isatty()
    with _output(output) as stream, progress(lambda: ("Exporting", written, len(ids)), shown=shown):
        with Client.from_environment() as client:
            ids = exporting.list_ids(client, query, [status] if status else ["active", "archived"])
        for was_there in exporting.write_sessions(Client.from_environment, ids, stream):
            written += was_there
    gone = f" {len(ids) - written:,} more became unreadable meanwhile." if written < len(ids) else ""
    tell(f"Exported {counted(written, 'session')}.{gone}")


@contextmanager
def _output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that only its owner can read and that takes its name once it is complete."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(draft.open("wb"))
                if path.suffix == ".gz":
                    stream = cast(IO[bytes], stack.enter_context(gzip.open(stream, "wb", compresslevel=3)))
                yield stream
            draft.replace(path)
    except OSError as error:
        raise Problem(f"Cannot write {path}: {error.strerror}.") from None
