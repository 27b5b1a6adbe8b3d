"""`backscroll import`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from backscroll.cli.asking import Yes, confirm
from backscroll.cli.progress import progress
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.credentials import data_folder
from backscroll.errors import ExitCode, Problem
from backscroll.importers.discovery import agent_folders
from backscroll.importers.options import DateOrder, Options, Sharing
from backscroll.importers.report import Report
from backscroll.wording import counted

app = typer.Typer()

_ERRORS_SHOWN = 1_000


@app.command(
    "import",
    epilog=examples(
        "backscroll import",
        "backscroll import ~/.claude/projects ~/Downloads/chatgpt-export.zip",
        "backscroll import --watch ~/.claude/projects ~/.codex/sessions",
        "backscroll import --visibility project --date-order dmy support.csv",
    ),
)
def import_(
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]...", help="Files, folders and zips, or - for standard input. None: your agents' logs."
        ),
    ] = None,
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
    yes: Yes = False,
) -> None:
    """Import conversations from files, folders and zips.

    Reads the logs of Claude Code, Codex, Gemini CLI, OpenCode, Copilot CLI, Cursor and Aider; exports of ChatGPT,
    Claude.ai, Open WebUI and LibreChat; OpenAI and Anthropic messages, OpenTelemetry files, ShareGPT, CSV and the
    native format. Importing again adds only what is new. Returns once the sessions are searchable.
    """
    # The formats are loaded only when wanted, since listing the commands loads this module too.
    from backscroll.importers import importing
    from backscroll.importers.ledger import Ledger
    from service.memory import collect_seldom

    collect_seldom()

    options = Options(visibility, owner, format, encoding, date_order)
    _check(paths or [], options, watch=watch, dry_run=dry_run)
    paths = paths or _agents_logs(ask=not (yes or dry_run))
    if watch:
        _watch(paths, options)
        return

    def on_error(error: str) -> None:
        if report.errors <= _ERRORS_SHOWN:
            tell(error)
        elif report.errors == _ERRORS_SHOWN + 1:
            tell("Further errors are only counted.")

    def state() -> tuple[str, int, int]:
        return f"{report.stage} {counted(report.found, 'session')}", report.bytes_read, report.bytes_total

    report = Report(on_error)
    try:
        with progress(state):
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


def _agents_logs(*, ask: bool) -> list[Path]:
    if not (folders := agent_folders()):
        raise Problem("No coding agent's logs are in their usual places. Name a file or folder.", ExitCode.BAD_INPUT)
    for folder, agent in folders.items():
        tell(f"{agent}: {folder}")
    if ask:
        confirm("Import these?")
    return list(folders)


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
