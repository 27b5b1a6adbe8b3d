"""The commands that bring sessions in and take them out."""

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, cast

import typer
from typer import Argument, Option

from backscroll.cli import filters
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.credentials import data_folder
from backscroll.errors import ExitCode, Problem
from backscroll.importers.options import DateOrder, Options, Sharing
from backscroll.importers.report import Report
from backscroll.wording import counted
from service.wire.common import Status

app = typer.Typer()

_ERRORS_SHOWN = 1_000


@app.command(
    "import",
    epilog=examples(
        "backscroll import ~/.claude/projects ~/Downloads/chatgpt-export.zip",
        "backscroll import --watch ~/.claude/projects ~/.codex/sessions",
        "backscroll import --visibility project --date-order dmy support.csv",
    ),
)
def import_(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders and zips, or - for standard input.")],
    visibility: Annotated[
        Sharing | None,
        Option(help="Who may read new sessions; private unless told. file: as each session of a native file says."),
    ] = None,
    owner: Annotated[
        str | None, Option(metavar="MEMBER", help="Own the sessions, whoever a native file names.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Keep importing what is written there, until Ctrl-C.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Read and check the files, and send nothing.")] = False,
    recheck: Annotated[bool, Option("--recheck", help="Also read files unchanged since the last import.")] = False,
    format: Annotated[str | None, Option(metavar="NAME", help="Read files as this format, such as openai.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The encoding of files that are not Unicode.")] = None,
    date_order: Annotated[DateOrder | None, Option(help="How to read a date such as 01/02/2026 in a CSV file.")] = None,
) -> None:
    """Import conversations from files, folders and zips.

    Reads ChatGPT and Claude.ai exports, Claude Code and Codex logs, OpenAI and Anthropic messages, ShareGPT, CSV
    and the native format. Importing again adds only what is new. Returns once the sessions are searchable.
    """
    # The formats are loaded only when wanted, since listing the commands loads this module too.
    from backscroll.importers import importing
    from backscroll.importers.ledger import Ledger

    options = Options(visibility, owner, format, encoding, date_order)
    _check(paths, options, watch=watch, dry_run=dry_run)
    if watch:
        _watch(paths, options)
        return

    def on_error(error: str) -> None:
        if report.errors <= _ERRORS_SHOWN:
            tell(error)
        elif report.errors == _ERRORS_SHOWN + 1:
            tell("Further errors are only counted.")

    def progress() -> tuple[str, int, int]:
        return f"{report.stage} {counted(report.found, 'session')}", report.bytes_read, report.bytes_total

    report = Report(on_error)
    try:
        with _progress(progress):
            if dry_run:
                importing.rehearse(paths, options, report)
            else:
                with Client.from_environment() as client:
                    ledger = Ledger(data_folder() / "imports", client, options, fresh=recheck)
                    importing.import_paths(client, paths, options, report, ledger)
    except (Problem, KeyboardInterrupt):
        if report.found and not dry_run:
            _print_summary(report)
            tell("The import stopped early. Run it again to continue.")
        raise
    _print_summary(report, dry_run=dry_run)
    if report.failed:
        raise typer.Exit(ExitCode.FAILED)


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
    with _output(output) as stream, _progress(lambda: ("Exporting", written, len(ids)), shown=shown):
        with Client.from_environment() as client:
            ids = exporting.list_ids(client, query, [status] if status else ["active", "archived"])
        for was_there in exporting.write_sessions(Client.from_environment, ids, stream):
            written += was_there
    gone = f" {len(ids) - written:,} more became unreadable meanwhile." if written < len(ids) else ""
    tell(f"Exported {counted(written, 'session')}.{gone}")


def _check(paths: list[Path], options: Options, *, watch: bool, dry_run: bool) -> None:
    from backscroll.importers.formats import BY_NAME
    from backscroll.importers.sources import STANDARD_INPUT

    if options.format not in (None, *BY_NAME):
        raise Problem(f"--format must be one of {', '.join(BY_NAME)}.", ExitCode.BAD_INPUT)
    try:
        " ".encode(options.encoding or "utf-8")
    except LookupError:
        raise Problem(f"{options.encoding} is no known encoding. Try cp1252.", ExitCode.BAD_INPUT) from None
    if watch and (dry_run or STANDARD_INPUT in paths):
        raise Problem("--watch goes with neither --dry-run nor standard input.", ExitCode.BAD_INPUT)
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise Problem(f"{path}: no such file or folder. Nothing was imported.", ExitCode.BAD_INPUT)


def _watch(paths: list[Path], options: Options) -> None:
    from backscroll.importers.watching import watch

    with Client.from_environment() as client, suppress(KeyboardInterrupt):
        rounds = watch(client, paths, options, tell)
        _print_summary(next(rounds))
        tell("Watching for changes. Press Ctrl-C to stop.")
        for report in rounds:
            if report.messages:
                print(report.summary()[0], flush=True)


def _print_summary(report: Report, *, dry_run: bool = False) -> None:
    for line in report.summary(dry_run=dry_run):
        print(one_line(line))


@contextmanager
def _progress(state: Callable[[], tuple[str, int, int]], *, shown: bool = True) -> Iterator[None]:
    """On a terminal, show a label and how much of a total is done. The display asks, so the work pays nothing."""
    if not (shown and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def render() -> Table:
        label, done, total = state()
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total or None, done, width=30), f"{min(done / total, 1):4.0%}" if total else "", label)
        return row

    with Live(get_renderable=render, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield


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
