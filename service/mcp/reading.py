"""The tools that read one session, and note on it."""

from typing import Annotated, Literal

from pydantic import Field

from service.errors import Invalid
from service.mcp.results import TOO_LONG, Json
from service.mcp.tools import ROOM_FOR_CURSOR, Cursor, Kind, SessionId, Tool, ToolCall
from service.search.matches import list_matches
from service.sessions import notes, reads
from service.wire import limits
from service.wire.answers import Answer, EventPage
from service.wire.bodies import NewNote, NoteText
from service.wire.common import Input, Name, Role
from service.wire.queries import CommaSeparated, MatchQuery, PageSize, Position, ReadQuery

EVENTS = 50
LONGEST_WINDOW = 30_000

_READ_BYTES = 4 * limits.TOOL_RESULT_LENGTH
"""More stored text than this cannot fit, so no more is loaded."""


class GetArguments(Input):
    kind: Kind
    id: SessionId
    after: Annotated[
        str | None, Field(description="`pageNextAfter` for the next page, or `resumeAfter` for what has arrived since.")
    ] = None
    through: Annotated[
        str | None, Field(description="`snapshotThrough`, together with `pageNextAfter`. Leave it out when polling.")
    ] = None
    limit: Annotated[PageSize | None, Field(description="Events a page. Leave it out for as many as fit well.")] = None
    roles: Annotated[CommaSeparated[Role] | None, Field(description="Leave out the messages of other roles.")] = None
    position: Annotated[
        Position | None, Field(description="Start at this message, counted from 1. Not together with `after`.")
    ] = None


async def get(call: ToolCall, arguments: GetArguments) -> Json:
    """Read a session's events in order: its messages, context changes, redactions and your own private notes.

    Start at the beginning, or at a `position`. While `pageNextAfter` is present there is more: pass it as `after`, with
    `snapshotThrough` as `through`. To follow a live session, pass `resumeAfter` as `after`, with no `through`. Nothing
    is ever truncated: a page that is too long is an error that says what to do.
    """
    limit = arguments.limit or EVENTS
    reading, kept = await _read_some(call, arguments, limit)
    whole = reading.whole

    def first(count: int) -> EventPage:
        """The page that ends just before the first event that is left for the next."""
        page = whole.replace(events=[whole.events[index] for index in kept[:count]])
        return page.replace(page_next_after=reading.next_after(kept[count])) if count < len(kept) else page

    count = min(limit, len(kept))
    if result := call.results.success(first(count), comfortably=arguments.limit is None):
        return result
    fitting = call.results.most_that_fit(count, first)
    if arguments.limit is None and fitting >= min(count, 1) and (result := call.results.success(first(fitting))):
        return result
    if fitting > 0:
        raise Invalid("limit", f"{TOO_LONG}. Call again with limit={fitting}, or with none")
    link = whole.session.link.url
    if fitting < 0:
        raise Invalid("id", f"{TOO_LONG} even without events, so retrying cannot help. A person can read it at {link}")
    position = reading.points[kept[0]].position
    raise Invalid(
        "limit",
        f"{TOO_LONG} with the next event alone, so retrying cannot help. `read_message` reads it in windows, with "
        f'position={position}. To step past it, call again with after="{reading.cursor_after(kept[0] + 1)}" and no '
        f"position. A person can read it at {link}&position={position}",
    )


async def _read_some(call: ToolCall, arguments: GetArguments, limit: int) -> tuple[reads.Reading, list[int]]:
    """Read on until there are events that are not left out, and return their indexes."""
    roles = arguments.roles
    query = ReadQuery(after=arguments.after, through=arguments.through, position=arguments.position)
    query.limit = limits.PAGE_SIZE if roles else limit
    while True:
        reading = await reads.read(call.stores, call.caller, arguments.id, query, call.view, _READ_BYTES)
        page = reading.whole
        kept = [at for at, one in enumerate(page.events) if not roles or one.kind != "message" or one.role in roles]
        if kept or page.page_next_after is None:
            return reading, kept
        query = ReadQuery(after=page.page_next_after, through=page.snapshot_through, limit=query.limit)


class MatchArguments(Input):
    kind: Kind = "session"
    id: SessionId
    query: Annotated[str, Field(description="Words, of which a message needs one, or role:, tool: and is:error.")]
    limit: Annotated[PageSize, Field(description="Messages a page.")] = 20
    cursor: Cursor = None


class _Matches(Answer):
    total: int
    items: list[Json]
    next_cursor: str | None = None


async def matches(call: ToolCall, arguments: MatchArguments) -> Json:
    """List the messages of one session that match a query, in order. It is far cheaper than reading the session.

    Pass a `position` to `get`, or with the `offset` of its first hit to `read_message`.
    """
    query = MatchQuery(q=arguments.query, limit=arguments.limit, cursor=arguments.cursor)
    found = await list_matches(call.stores, call.caller, arguments.id, query)
    items = [
        item.model_dump(include={"position", "role", "name", "preview"}, exclude_none=True)
        | {"offset": item.content_highlights[0][0] if item.content_highlights else 0}
        for item in found.items
    ]
    page = _Matches(**found.model_dump(exclude_unset=True) | {"items": items})
    return call.results.page(page, len(items), lambda few: page.replace(items=items[:few], next_cursor=ROOM_FOR_CURSOR))


class WindowArguments(Input):
    kind: Kind = "session"
    id: SessionId
    position: Annotated[Position, Field(description="The message, counted from 1.")]
    offset: Annotated[int, Field(ge=0, description="In characters.")] = 0
    length: Annotated[int, Field(ge=1, le=LONGEST_WINDOW, description="In characters.")] = 10_000


class _Window(Answer):
    position: int
    role: Role
    name: str | None
    total_length: int
    offset: int
    content: str
    next_offset: int | None = None


async def read_message(call: ToolCall, arguments: WindowArguments) -> Json:
    """Read a window of one long message. While `nextOffset` is present there is more: pass it as `offset`."""
    query = ReadQuery(position=arguments.position, limit=1)
    events = (await reads.read_session(call.stores, call.caller, arguments.id, query, call.view)).events
    if not events or (message := events[0]).kind != "message":
        raise Invalid("position", "the session has no such message")
    start, total = arguments.offset, len(message.content)
    if start > total:
        raise Invalid("offset", f"the message has {total:,} characters")
    fields = {"position": message.position, "role": message.role, "name": message.name, "total_length": total}

    def window(length: int) -> _Window:
        part = _Window(**fields, offset=start, content=message.content[start : start + length])
        return part.replace(next_offset=start + length) if start + length < total else part

    result = call.results.success(window(call.results.most_that_fit(arguments.length, window)))
    assert result is not None
    return result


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


TOOLS = {
    "get": Tool("Read a session", get, GetArguments),
    "matches": Tool("Find in a session", matches, MatchArguments),
    "read_message": Tool("Read part of a long message", read_message, WindowArguments),
    "save_session": Tool("Record a private note", save_session, SaveArguments, read_only=False),
}
