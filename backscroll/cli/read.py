"""The commands `show` and `note`."""

import sys
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Annotated

import typer

from backscroll.cli import choosing
from backscroll.cli.arguments import TextCommand, text_of
from backscroll.cli.json_output import Json, print_joined, print_json
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire import limits
from service.wire.answers import EventPage, Item, MatchPage, MessageEvent
from service.wire.requests import MatchQuery, ReadQuery

SessionId = Annotated[str, typer.Argument(metavar="ID", help="The session's id, or its chatSessionId.")]

app = typer.Typer()


@app.command(
    epilog=examples(
        "backscroll show ID | less",
        "backscroll show ID --position 12 --limit 5",
        "backscroll show ID --grep 'timeout role:tool' -C 2",
        "backscroll show ID --follow",
    )
)
def show(
    session: SessionId,
    position: Annotated[
        int | None, typer.Option("--position", "-p", min=1, metavar="N", help="Start at this message.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", min=1, metavar="N", help="Stop after so many events, or so many matches."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing what arrives, until Ctrl-C.")] = False,
    grep: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Print only the messages that match, with their neighbours.")
    ] = None,
    neighbours: Annotated[
        int, typer.Option("--context", "-C", min=0, metavar="N", help="With --grep: how many messages on each side.")
    ] = 1,
    full: Annotated[bool, typer.Option("--full", help="Do not clip a huge message on a terminal.")] = False,
    as_json: Json = False,
) -> None:
    """Print a session: its messages, your notes and changes of context.

    With --follow, --json prints an answer a line.
    """
    if follow and limit:
        raise Problem("--follow has no end, so it takes no --limit. Use --position to start later.", ExitCode.BAD_INPUT)
    if grep is not None and (follow or position):
        raise Problem("--grep goes with neither --follow nor --position.", ExitCode.BAD_INPUT)
    query = ReadQuery(position=position, limit=limits.PAGE_SIZE)
    with Client.from_environment() as client:
        item = choosing.describe(client, session)
        if grep is not None:
            matches = client.match_pages(item.id, MatchQuery(q=grep, limit=limits.PAGE_SIZE), at_most=limit)
            if as_json:
                print_joined(matches, "items")
            else:
                _write_matches(client, item, matches, neighbours, full)
            return
        pages = client.follow(item.id, query) if follow else client.event_pages(item.id, query, at_most=limit)
        if not as_json:
            _write_pages(pages, full)
        elif follow:
            for page in pages:
                print_json(page)
        else:
            print_joined(pages, "events")


def _write_pages(pages: Iterator[EventPage], full: bool) -> None:
    from backscroll.cli.transcript import Transcript

    first = next(pages)
    transcript = Transcript(first.session, full=full)
    for page in chain([first], pages):
        for event in page.events:
            transcript.write(event)
        sys.stdout.flush()


def _write_matches(client: Client, item: Item, pages: Iterator[MatchPage], neighbours: int, full: bool) -> None:
    from backscroll.cli.transcript import Transcript

    first = next(pages)
    if not first.items:
        tell("No message matches.")
        raise typer.Exit(ExitCode.FAILED)
    hits = {match.position: match.content_highlights for page in chain([first], pages) for match in page.items}
    transcript = Transcript(item, full=full)
    for number, run in enumerate(_runs(hits, neighbours)):
        if number:
            transcript.write_gap()
        events = client.events(item.id, ReadQuery(position=run.start, limit=min(len(run), limits.PAGE_SIZE)))
        for message in islice((event for event in events if isinstance(event, MessageEvent)), len(run)):
            transcript.write(message, hits.get(message.position, ()))
    shown = f"The first {len(hits):,} of " if len(hits) < first.total else ""
    positions = ", ".join(f"#{position}" for position in islice(hits, 20)) + (", …" if len(hits) > 20 else "")
    tell(f"{shown}{counted(first.total, 'matching message')}: {positions}")


def _runs(positions: Iterable[int], neighbours: int) -> list[range]:
    """The ranges of messages to print. Those that touch are joined, so that no message comes twice."""
    runs: list[range] = []
    for position in positions:
        start = max(position - neighbours, 1)
        if runs and start <= runs[-1].stop:
            start = runs.pop().start
        runs.append(range(start, position + neighbours + 1))
    return runs


@app.command(
    cls=TextCommand,
    epilog=examples('backscroll note ID "The fix is in message 14"', "backscroll note ID - < findings.txt"),
)
def note(
    session: SessionId,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The note; - reads standard input.")],
    request_id: Annotated[
        str | None,
        typer.Option(
            "--request-id", "--client-request-id", metavar="ID", help="Repeated with the same text, it adds no note."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a note to a session, which only you can read."""
    text = text_of(words, limits.NOTE_LENGTH)
    with Client.from_environment() as client:
        noted = choosing.by_either_id(
            client, session, lambda id: client.note(id, text, request_id or str(uuid.uuid4()))
        )
    if as_json:
        print_json(noted)
    else:
        print(one_line(f"{'Already noted' if noted.reused else 'Noted'} on {session}."))
