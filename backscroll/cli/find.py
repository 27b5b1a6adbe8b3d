"""The commands `search` and `list`."""

import sys
from itertools import chain
from typing import Annotated

import typer

from backscroll.cli import filters, listing
from backscroll.cli.arguments import TextCommand, text_of
from backscroll.cli.json_output import Json, print_joined
from backscroll.cli.terminal import examples, tell
from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire import limits
from service.wire.answers import SessionPage
from service.wire.requests import SessionQuery

SCREENFUL = 10

Limit = Annotated[
    int | None,
    typer.Option(
        "--limit", "-n", min=1, metavar="N", help=f"How many sessions; {SCREENFUL} on a terminal, otherwise 50."
    ),
]
All = Annotated[bool, typer.Option("--all", help="Fetch every page. --limit is then the size of a page.")]
Cursor = Annotated[str | None, typer.Option(metavar="TEXT", help="Go on from the nextCursor of a --json answer.")]
MinSequence = Annotated[int | None, typer.Option(metavar="N", help="Wait until this sequence is searchable.")]

app = typer.Typer()


@app.command(
    cls=TextCommand,
    epilog=examples(
        "backscroll search connection timeout",
        "backscroll search '\"out of memory\"' --role tool --after 2w",
        "backscroll search 'migrat*' --exclude django --sort recent",
        "backscroll search -- git push --force",
        "backscroll search - < traceback.txt",
        "backscroll search refund --all | cut -f1",
    ),
)
def search(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="WORDS", help='Words, a "phrase", a prefix* or a question; - reads standard input.'),
    ],
    scope: filters.Scope = "transcripts",
    match: filters.Match = None,
    exclude: filters.Exclude = None,
    role: filters.Role = None,
    sort: filters.Sort = None,
    source_type: filters.Source = None,
    status: filters.Status = None,
    started_after: filters.StartedAfter = None,
    started_before: filters.StartedBefore = None,
    owner: filters.Owner = None,
    chat_session_id: filters.ChatSessionId = None,
    model_id: filters.ModelId = None,
    parent_id: filters.ParentId = None,
    min_sequence: MinSequence = None,
    cursor: Cursor = None,
    count: Limit = None,
    every_page: All = False,
    as_json: Json = False,
) -> None:
    """Search sessions, the most relevant first.

    In a pipe, each is a line of tab-separated fields: id, chatSessionId, last activity, messages, title, preview and
    the position of the match. Exits with 1 if nothing matches, except under --json.
    """
    text = text_of(words, limits.QUERY_BYTES)
    if len(text.encode(errors="replace")) > limits.QUERY_BYTES:
        raise Problem(
            f"The query is over {limits.QUERY_BYTES // 1024} KB. Search for a part of it.", ExitCode.BAD_INPUT
        )
    _present(filters.query_of(context, q=text), count, every_page, as_json)


@app.command(
    "list",
    epilog=examples(
        "backscroll list",
        "backscroll list --source eval --after 3d",
        "backscroll list --status archived --all --json",
    ),
)
def list_sessions(
    context: typer.Context,
    source_type: filters.Source = None,
    status: filters.Status = None,
    started_after: filters.StartedAfter = None,
    started_before: filters.StartedBefore = None,
    owner: filters.Owner = None,
    chat_session_id: filters.ChatSessionId = None,
    model_id: filters.ModelId = None,
    parent_id: filters.ParentId = None,
    cursor: Cursor = None,
    count: Limit = None,
    every_page: All = False,
    as_json: Json = False,
) -> None:
    """List sessions, the latest activity first.

    In a pipe, each is a line of tab-separated fields: id, chatSessionId, last activity, messages, title and the
    opening message.
    """
    _present(filters.query_of(context), count, every_page, as_json)


def _present(query: SessionQuery, limit: int | None, every_page: bool, as_json: bool) -> None:
    as_table = sys.stdout.isatty() and not as_json
    wanted = limit or (SCREENFUL if as_table else query.limit)
    with Client.from_environment() as client:
        query = query.replace(limit=min(limit or limits.PAGE_SIZE, limits.PAGE_SIZE))
        pages = client.pages(query, at_most=None if every_page else wanted)
        if as_json:
            print_joined(pages, "items")
            return

        first = next(pages)
        _qualify(first, query)
        if not first.items:
            tell("No sessions found.")
            raise typer.Exit(0 if query.q is None else ExitCode.FAILED)
        write = listing.Table(first.items).write if as_table else listing.write_lines
        shown = 0
        for page in chain([first], pages):
            write(page.items)
            shown += len(page.items)
    _sum_up(page, shown, as_table)


def _qualify(page: SessionPage, query: SessionQuery) -> None:
    """Say when the results are not simply those asked for."""
    if query.q is not None and page.snapshot.pending:
        tell("The latest changes are not searchable yet.")
    if page.items and page.match_mode == "fuzzy":
        tell("Nothing matches as typed, so these allow for typos.")
    if page.items and page.match_mode == "any" and query.match != "any" and sys.stdout.isatty():
        tell("These match any of the words, the best first; --match all requires every one.")


def _sum_up(last: SessionPage, shown: int, as_table: bool) -> None:
    if last.next_cursor is not None:
        amount = f"The latest {shown:,}" if last.total is None else f"{shown:,} of {counted(last.total, 'session')}"
        tell(f"{amount}. Use --limit or --all for more.")
    elif as_table:
        tell(f"{counted(shown, 'session')}.")
