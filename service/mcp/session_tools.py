"""The three tools. A model reads these docstrings and descriptions, so they say what to do next."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from service.access.keys import Caller
from service.errors import Invalid
from service.mcp.results import Json, Results
from service.search import listing
from service.sessions import notes, reads
from service.sessions.items import View
from service.storage.stores import Stores
from service.wire import limits
from service.wire.bodies import NewNote, NoteText
from service.wire.common import Input, Name, Scope, Status
from service.wire.queries import PageSize, Position, ReadQuery, SessionQuery

_READ_BYTES = 4 * limits.TOOL_RESULT_LENGTH
"""More stored text than this cannot fit, so no more is loaded."""
_ROOM_FOR_CURSOR = "x" * 1_000
_TOO_LONG = f"the result would be over {limits.TOOL_RESULT_LENGTH:,} characters"

Kind = Annotated[Literal["session"], Field(description='Always "session".')]
SessionId = Annotated[str, Field(description="The `id` of a search result (not its `chatSessionId`).")]


class ToolCall(NamedTuple):
    stores: Stores
    caller: Caller
    view: View
    results: Results


class SearchArguments(Input):
    kind: Kind
    query: Annotated[
        str | None,
        Field(
            description="One to three keywords (all must occur), or a whole question or pasted error. The only "
            'operators are "a phrase" and prefix*. Leave it out to list sessions by latest activity.'
        ),
    ] = None
    scope: Annotated[
        Scope | None,
        Field(
            description="Only with a query. transcripts (default): every message. titles: title and opening message."
        ),
    ] = None
    lifecycle: Annotated[Status, Field(description="Archived sessions are searched only when asked for.")] = "active"
    limit: Annotated[PageSize, Field(description="Sessions a page.")] = 10
    cursor: Annotated[str | None, Field(description="The last page's `nextCursor`; repeat the other arguments.")] = None


async def search(call: ToolCall, arguments: SearchArguments) -> Json:
    """Search retained chat and agent sessions, most relevant first, or list them when there is no query.

    Each hit of a transcript search has `matchPreview` and `match.position`. To read the conversation there, call `get`
    with the hit's `id` and that `position`. `matchMode` says how the query was read: `all` terms, `fuzzy` (typos were
    allowed) or `any` term. `nextCursor` is absent on the last page. After a CONFLICT, search again without the cursor.
    """
    query = SessionQuery(
        q=arguments.query,
        scope=arguments.scope or (None if arguments.query is None else "transcripts"),
        status=arguments.lifecycle,
        limit=arguments.limit,
        cursor=arguments.cursor,
    )
    page = await listing.list_sessions(call.stores, call.caller, query, call.view)
    if result := call.results.success(page):
        return result
    fitting = call.results.most_that_fit(
        len(page.items), lambda count: page.replace(items=page.items[:count], next_cursor=_ROOM_FOR_CURSOR)
    )
    raise Invalid("limit", f"{_TOO_LONG}. Call again with limit={max(fitting, 1)}")


class GetArguments(Input):
    kind: Kind
    id: SessionId
    after: Annotated[
        str | None, Field(description="`pageNextAfter` for the next page, or `resumeAfter` for what has arrived since.")
    ] = None
    through: Annotated[
        str | None, Field(description="`snapshotThrough`, together with `pageNextAfter`. Leave it out when polling.")
    ] = None
    limit: Annotated[PageSize, Field(description="Events a page.")] = 50
    position: Annotated[
        Position | None, Field(description="Start at this message, counted from 1. Not together with `after`.")
    ] = None


async def get(call: ToolCall, arguments: GetArguments) -> Json:
    """Read a session's events in order: its messages, its context changes and your own private notes.

    Start at the beginning, or at a `position`. While `pageNextAfter` is present there is more: pass it as `after`, with
    `snapshotThrough` as `through`. To follow a live session, pass `resumeAfter` as `after`, with no `through`. Nothing
    is ever truncated: a page that is too long is an error that names a `limit` that fits.
    """
    query = ReadQuery(
        after=arguments.after, through=arguments.through, limit=arguments.limit, position=arguments.position
    )
    reading = await reads.read(call.stores, call.caller, arguments.id, query, call.view, _READ_BYTES)
    page = reading.whole
    if result := call.results.success(page):
        return result
    fitting = call.results.most_that_fit(
        len(page.events),
        lambda count: page.replace(events=page.events[:count], page_next_after=reading.next_after(count)),
    )
    if fitting > 0:
        raise Invalid("limit", f"{_TOO_LONG}. Call again with limit={fitting}")
    link = page.session.link.url
    if fitting < 0:
        raise Invalid("id", f"{_TOO_LONG} even without events, so retrying cannot help. A person can read it at {link}")
    raise Invalid(
        "limit",
        f"{_TOO_LONG} with the next event alone, so retrying cannot help. To step past it, call again with "
        f'after="{reading.cursor_after(1)}" and no position. A person can read it at '
        f"{link}&position={reading.points[0].position}",
    )


class SaveArguments(Input):
    action: Annotated[Literal["record_note"], Field(description='Always "record_note".')]
    id: SessionId
    note: Annotated[NoteText, Field(description="The note's text.")]
    client_request_id: Annotated[
        Name,
        Field(description="A new unique string, such as a UUID, for each note. Repeat it only to retry that note."),
    ]


async def save_session(call: ToolCall, arguments: SaveArguments) -> Json:
    """Record a private note on a session. Only you can read it, with `get`.

    A note is sent to nobody and changes nothing in the conversation. This tool cannot send messages, approve or
    evaluate. A retry with the same `clientRequestId` and text records nothing new.
    """
    note = NewNote(note=arguments.note, client_request_id=arguments.client_request_id)
    result = call.results.success(await notes.record_note(call.stores, call.caller, arguments.id, note))
    assert result is not None  # The longest note fits, however it is escaped.
    return result


class SessionTool(NamedTuple):
    title: str
    run: Callable[[ToolCall, Any], Awaitable[Json]]
    arguments: type[Input]
    read_only: bool


TOOLS = {
    "search": SessionTool("Search sessions", search, SearchArguments, read_only=True),
    "get": SessionTool("Read a session", get, GetArguments, read_only=True),
    "save_session": SessionTool("Record a private note", save_session, SaveArguments, read_only=False),
}
