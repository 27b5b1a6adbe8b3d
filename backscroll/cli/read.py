"""The commands `show` and `note`."""

import uuid
from collections.abc import Callable
from typing import Annotated, TypeVar

import typer

from backscroll.cli.arguments import TextCommand, text_of
from backscroll.cli.json_output import Json, print_joined, print_json
from backscroll.cli.terminal import examples, one_line
from backscroll.client import ApiError, Client
from backscroll.errors import ExitCode, Problem
from service.wire import limits
from service.wire.requests import ReadQuery, SessionQuery

T = TypeVar("T")

SessionId = Annotated[str, typer.Argument(metavar="ID", help="The session's id, or its chatSessionId.")]

app = typer.Typer()


@app.command(
    epilog=examples(
        "backscroll show ID | less",
        "backscroll show ID --position 12 --limit 5",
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
        typer.Option("--limit", "-n", min=1, metavar="N", help="Stop after so many events."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing what arrives, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Print a session: its messages, your notes and changes of context.

    With --follow, --json prints an answer a line.
    """
    if follow and limit:
        raise Problem("--follow has no end, so it takes no --limit. Use --position to start later.", ExitCode.BAD_INPUT)
    query = ReadQuery(position=position, limit=limits.PAGE_SIZE)
    with Client.from_environment() as client:
        id = _by_either_id(client, session, lambda id: client.read(id, ReadQuery(limit=1))).session.id
        pages = client.follow(id, query) if follow else client.event_pages(id, query, at_most=limit)
        if not as_json:
            from backscroll.cli.transcript import write_transcript

            write_transcript(pages)
        elif follow:
            for page in pages:
                print_json(page)
        else:
            print_joined(pages, "events")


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
        noted = _by_either_id(client, session, lambda id: client.note(id, text, request_id or str(uuid.uuid4())))
    if as_json:
        print_json(noted)
    else:
        print(one_line(f"{'Already noted' if noted.reused else 'Noted'} on {session}."))


def _by_either_id(client: Client, name: str, call: Callable[[str], T]) -> T:
    """Make the call with `name` as our id or else, since people know it better, as the source's."""
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise Problem("That is not a session's id. `backscroll list` shows them.", ExitCode.BAD_INPUT)
    try:
        return call(name)
    except ApiError as error:
        if error.status != 404:
            raise
        queries = (SessionQuery(chat_session_id=name), SessionQuery(chat_session_id=name, status="archived"))
        ids = [item.id for query in queries for item in client.sessions(query).items]
    if not ids:
        raise Problem(f"There is no session {name} that you can read. See `backscroll list`.", ExitCode.NOT_FOUND)
    if len(ids) > 1:
        raise Problem(f"Several owners have a session {name}. Use one of: {', '.join(ids)}", ExitCode.BAD_INPUT)
    return call(ids[0])
