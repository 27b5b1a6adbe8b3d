"""The three tools. A model reads these docstrings and descriptions, so they say what to do next."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from service import listing, reads
from service.errors import Invalid
from service.items import View
from service.keys import Caller
from service.log import notes
from service.stores import Stores
from service.structs import limits
from service.structs.common import Input, Name, Scope, Status
from service.structs.requests import NewNote, NoteText, PageSize, Position, ReadQuery, SessionQuery
from service.tools.results import Json, Results

_READ_BYTES = 4 * limits.TOOL_RESULT_LENGTH
"""More stored text than this cannot fit, so no more is loaded."""
_ROOM_FOR_CURSOR = "x" * 1_000
_TOO_LONG = f"the result would be over {limits.TOOL_RESULT_LENGTH:,} characters"

Kind = Annotated[Literal["session"], Meta(description='Always "session".')]
SessionId = Annotated[str, Meta(description="The `id` of a search result (not its `chatSessionId`).")]


class ToolCall(NamedTuple):
    stores: Stores
    caller: Caller
    view: View
    results: Results


class SearchArguments(Input):
    kind: Kind
    query: Annotated[
        str | None,
        Meta(
            description="One to three keywords (all must occur), or a whole question or pasted error. The only "
            'operators are "a phrase" and prefix*. Leave it out to list sessions by latest activity.'
        ),
    ] = None
    scope: Annotated[
        Scope | None,
        Meta(description="Only with a query. transcripts (default): every message. titles: title and opening message."),
    ] = None
    lifecycle: Annotated[Status, Meta(description="Archived sessions are searched only when asked for.")] = "active"
    limit: Annotated[PageSize, Meta(description="Sessions a page.")] = 10
    cursor: Annotated[str | None, Meta(description="The last page's `nextCursor`; repeat the other arguments.")] = None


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
        len(page.items), lambda count: replace(page, items=page.items[:count], next_cursor=_ROOM_FOR_CURSOR)
    )
    raise Invalid("limit", f"{_TOO_LONG}. Call again with limit={max(fitting, 1)}")


class GetArguments(Input):
    kind: Kind
    id: SessionId
    after: Annotated[
        str | None, Meta(description="`pageNextAfter` for the next page, or `resumeAfter` for what has arrived since.")
    ] = None
    through: Annotated[
        str | None, Meta(description="`snapshotThrough`, together with `pageNextAfter`. Leave it out when polling.")
    ] = None
    limit: Annotated[PageSize, Meta(description="Events a page.")] = 50
    position: Annotated[
        Position | None, Meta(description="Start at this message, counted from 1. Not together with `after`.")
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
        lambda count: replace(page, events=page.events[:count], page_next_after=reading.next_after(count)),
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
    action: Annotated[Literal["record_note"], Meta(description='Always "record_note".')]
    id: SessionId
    note: Annotated[NoteText, Meta(description="The note's text.")]
    client_request_id: Annotated[
        Name, Meta(description="A new unique string, such as a UUID, for each note. Repeat it only to retry that note.")
    ]


async def save_session(call: ToolCall, arguments: SaveArguments) -> Json:
    """Record a private note on a session. Only you can read it, with `get`.

    A note is sent to nobody and changes nothing in the conversation. This tool cannot send messages, approve or
    evaluate. A retry with the same `clientRequestId` and text records nothing new.
    """
    note = NewNote(arguments.note, arguments.client_request_id)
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
