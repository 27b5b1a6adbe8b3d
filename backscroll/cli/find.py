"""The commands `search` and `list`."""

import sys
from itertools import chain
from typing import Annotated, Literal

import typer

from backscroll.cli import listing, remarks, selection
from backscroll.cli.arguments import TextCommand
from backscroll.cli.json_output import Json, print_joined, print_json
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

app = typer.Typer()


@app.command(
    cls=TextCommand,
    epilog=examples(
        "backscroll search connection timeout",
        "backscroll search '\"out of memory\"' role:tool after:2w",
        "backscroll search frustrated OR upset without:refund",
        "backscroll search --match meaning the plot lost its theme",
        "backscroll search -- git push --force",
        "backscroll search - < traceback.txt",
        "backscroll search is:error repo:shop --follow",
    ),
)
@selection.options()
def search(
    words: selection.Words = None,
    sort: Annotated[
        Literal["relevance", "recent"] | None, typer.Option(help="The order; relevance unless told.")
    ] = None,
    count: Limit = None,
    every_page: All = False,
    cursor: Cursor = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print each session that comes to match from now on, until Ctrl-C.")
    ] = False,
    min_sequence: Annotated[
        int | None, typer.Option(metavar="N", help="Wait until this sequence is searchable.")
    ] = None,
    as_json: Json = False,
    *,
    query: SessionQuery,
) -> None:
    """Search sessions, the most relevant first.

    Besides words, a query takes "a phrase", prefix*, a OR b, without:word, role:, tool:, is:error, within:message,
    tag:, model:, owner:, origin:, repo:, branch:, meta.KEY:, after: and before:.

    In a pipe, each is a line of tab-separated fields: id, chatSessionId, last activity, messages, title, preview and
    the position of the match. Exits with 1 if nothing matches, except under --json.
    """
    if not (words or query.model_fields_set):
        raise Problem("Give words to search for, or a filter. `backscroll list` shows the latest.", ExitCode.BAD_INPUT)
    query = selection.with_words(query, selection.text_from(words)).replace(sort=sort, min_sequence=min_sequence)
    if not follow:
        _present(query.replace(cursor=cursor), count, every_page, as_json)
    elif count or every_page or cursor or sort:
        raise Problem(
            "--follow has no end or order, so it takes no --limit, --all, --cursor or --sort.", ExitCode.BAD_INPUT
        )
    else:
        _follow(query, as_json)


@app.command(
    "list",
    epilog=examples(
        "backscroll list",
        "backscroll list --tag triage --meta customer=acme --after 3d",
        "backscroll list --status archived --all --json",
    ),
)
@selection.options(words=False)
def list_sessions(
    count: Limit = None, every_page: All = False, cursor: Cursor = None, as_json: Json = False, *, query: SessionQuery
) -> None:
    """List sessions, the latest activity first.

    In a pipe, each is a line of tab-separated fields: id, chatSessionId, last activity, messages, title and the
    opening message.
    """
    _present(query.replace(cursor=cursor), count, every_page, as_json)


def _present(query: SessionQuery, limit: int | None, every_page: bool, as_json: bool) -> None:
    as_table = sys.stdout.isatty() and not as_json
    wanted = limit or (SCREENFUL if as_table else query.limit)
    with Client.from_environment() as client:
        query = query.replace(limit=min(limit or limits.PAGE_SIZE, limits.PAGE_SIZE))
        pages = client.pages(query, at_most=None if every_page else wanted)
        first = next(pages)
        remarks.explain(first)
        if as_json:
            print_joined(chain([first], pages), "items")
            return
        if not first.items:
            tell("No sessions found.")
            raise typer.Exit(ExitCode.FAILED if query.q or query.similar_to else 0)
        write = listing.Table(first.items).write if as_table else listing.write_lines
        shown = 0
        for page in chain([first], pages):
            write(page.items)
            shown += len(page.items)
    _sum_up(page, shown, as_table)


def _sum_up(last: SessionPage, shown: int, as_table: bool) -> None:
    if last.next_cursor is not None:
        amount = f"The latest {shown:,}" if last.total is None else f"{shown:,} of {counted(last.total, 'session')}"
        tell(f"{amount}. Use --limit or --all for more.")
    elif as_table:
        tell(f"{counted(shown, 'session')}.")


def _follow(query: SessionQuery, as_json: bool) -> None:
    table = None
    with Client.from_environment() as client:
        remarks.explain_exact(client, query)
        arrivals = client.new_matches(query, on_outage=lambda error: tell(f"{error.message} Still trying."))
        tell("Waiting for new matches. Press Ctrl-C to stop.")
        for item in arrivals:
            if as_json:
                print_json(item)
            elif sys.stdout.isatty():
                table = table or listing.Table([item])
                table.write([item])
            else:
                listing.write_lines([item])
            sys.stdout.flush()
