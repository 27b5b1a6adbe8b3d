"""What callers send."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType, field

from service.structs import limits
from service.structs.common import (
    Context,
    Evidence,
    Input,
    Name,
    ParentRef,
    Role,
    Scope,
    SourceType,
    Status,
    Title,
    Usage,
    Visibility,
)

Time = Annotated[int | float | str, Meta(description="Epoch milliseconds or ISO 8601")]
Position = Annotated[int, Meta(ge=1, le=2**31 - 1)]
PageSize = Annotated[int, Meta(ge=1, le=limits.PAGE_SIZE)]
Readers = Annotated[list[Name], Meta(max_length=limits.READERS)]
NoteText = Annotated[str, Meta(min_length=1, max_length=limits.NOTE_LENGTH)]


class NewMessage(Input, gc=False):
    role: Role
    content: str
    name: Annotated[str, Meta(max_length=limits.NAME_LENGTH)] | None = None
    at: Time | None = None
    evidence: Annotated[list[Evidence], Meta(max_length=limits.EVIDENCE_PER_MESSAGE)] | None = None
    usage: Usage | None = None


class Description(Input, kw_only=True):
    """The descriptive fields of a session. They count only when it is created."""

    owner: Name | None = None
    title: Title | None = None
    source_type: SourceType | None = None
    origin: Name | None = None
    status: Status | None = None
    synthetic: bool | None = None
    lock_reason: Title | None = None
    visibility: Visibility | None = None
    readers: Readers | None = None
    started_at: Time | None = None
    model_id: Name | None = None
    parent_ref: ParentRef | None = None
    context: Context | None = None


class NewSession(Description, kw_only=True):
    """A session's messages from position `from`, with its descriptive fields."""

    chat_session_id: Name
    messages: list[NewMessage] | None = None
    start: Position | None = field(default=None, name="from")
    recreate: bool | None = None


class Publication(Input):
    sessions: Annotated[list[NewSession], Meta(min_length=1)]


class History(Input):
    """The complete history of a root."""

    total: Annotated[int, Meta(ge=0)]
    messages: list[NewMessage]


class SessionPatch(Input):
    """The fields to change. Null clears one."""

    title: Title | UnsetType | None = UNSET
    status: Status | UnsetType = UNSET
    visibility: Visibility | UnsetType = UNSET
    readers: Readers | UnsetType | None = UNSET
    lock_reason: Title | UnsetType | None = UNSET
    context: Context | UnsetType | None = UNSET


class NewNote(Input):
    note: NoteText
    client_request_id: Name


class Ticket(Input):
    """The secret of a one-time sign-in link."""

    ticket: Name


class SessionQuery(Input, kw_only=True):
    """The parameters of the feed and of a search. In a URL, lists are comma-separated."""

    q: Annotated[str, Meta(description="What to search for. Absent: the feed")] | None = None
    scope: Scope | None = None
    source_type: Annotated[list[SourceType], Meta(min_length=1)] | None = None
    status: Status = "active"
    limit: PageSize = 50
    cursor: Annotated[str, Meta(description="The previous page's nextCursor")] | None = None
    match: Literal["auto", "all", "any"] | None = None
    exclude: Annotated[str, Meta(description="Words or phrases that a session must not contain")] | None = None
    role: Annotated[list[Role], Meta(min_length=1)] | None = None
    started_after: Time | None = None
    started_before: Time | None = None
    owner: Name | None = None
    chat_session_id: Name | None = None
    model_id: Name | None = None
    parent_id: Name | None = None
    sort: Literal["relevance", "recent"] | None = None
    min_sequence: Annotated[int, Meta(ge=0, le=2**63 - 1, description="Wait until it is searchable")] | None = None


class ReadQuery(Input, kw_only=True):
    """Which events of a session to read."""

    after: Annotated[str, Meta(description="A pageNextAfter, or a resumeAfter to poll")] | None = None
    through: Annotated[str, Meta(description="The snapshotThrough of the prefix being read")] | None = None
    limit: PageSize = 50
    position: Position | None = None
