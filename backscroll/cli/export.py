"""The command `export`."""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Annotated, Literal, cast

import typer
from typer import Option

from backscroll.cli import choosing, selection
from backscroll.cli.arguments import TextCommand
from backscroll.cli.progress import progress
from backscroll.cli.terminal import examples, tell
from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire.requests import SessionQuery

app = typer.Typer()


@app.command(
    cls=TextCommand,
    epilog=examples(
        "backscroll export -o everything.jsonl.gz",
        "backscroll export connection timeout --after 2w > timeouts.jsonl",
        "backscroll export tag:golden --format openai -o training.jsonl",
        "backscroll export --id ID --format markdown",
    ),
)
@selection.options()
def export(
    words: selection.Words = None,
    names: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="In place of a search: this session; - reads ids from standard input."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here, compressed if it ends in .gz.")
    ] = None,
    format: Annotated[
        Literal["native", "openai", "markdown"], Option(help="Only the native format imports again without loss.")
    ] = "native",
    limit: Annotated[
        int | None, Option("--limit", "-n", min=1, metavar="N", help="Only the most relevant N, or the latest N.")
    ] = None,
    *,
    query: SessionQuery,
) -> None:
    """Export sessions, in the native format, as OpenAI's messages or as Markdown.

    Writes all that you may read, archived sessions too, or those that hold all the words. Notes are not exported.
    """
    from backscroll.importers import exporting

    if words and not names and all(map(choosing.SESSION_ID.fullmatch, words)):
        names, words = words, None
    query = selection.with_words(query, selection.text_from(words))
    written = 0
    with _output(output) as stream:
        with Client.from_environment() as client:
            if names:
                ids = choosing.named(client, names, query)[:limit]
            else:
                ids = choosing.matching(client, selection.with_status(query, "all"), at_most=limit)
        # A progress bar would be drawn through sessions that go to the same terminal.
        with progress(lambda: ("Exporting", written, len(ids)), shown=output is not None or not sys.stdout.isatty()):
            missing = []
            for id, was_there in zip(
                ids, exporting.write_sessions(Client.from_environment, ids, stream, format), strict=True
            ):
                written += was_there
                missing += [] if was_there else [id]
        if names and missing:
            raise Problem(
                f"There is no session {missing[0]} that you can read. See `backscroll list`.", ExitCode.NOT_FOUND
            )
    gone = f" {len(missing):,} more became unreadable meanwhile." if missing else ""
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
