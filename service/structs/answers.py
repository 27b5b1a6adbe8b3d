"""What the API answers. Times are epoch milliseconds, and a field left at a default here is omitted."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from service.structs.common import (
    Context,
    Evidence,
    MatchMode,
    ParentRef,
    Role,
    Scope,
    SourceType,
    Status,
    Usage,
    Visibility,
)


class Answer(Struct, rename="camel", omit_defaults=True):
    """Something that the API sends. Later releases may add fields."""


class Failure(Answer):
    code: str
    message: str
    details: dict[str, Any]


class Project(Answer):
    id: str
    name: str
    created_at: int
    updated_at: int


class Projects(Answer):
    items: list[Project]


class Identity(Answer):
    """Whom a key names, and what it may do."""

    project_id: str
    member: str
    publisher: bool
    session_tools: bool
    impersonated_by: str | None


class SignIn(Answer):
    key: str


class Link(Answer, gc=False):
    path: str
    url: str


class Match(Answer, gc=False):
    """Where a preview comes from. Highlights are [start, end) code-point offsets into it."""

    position: int
    role: Role
    highlights: list[tuple[int, int]]


class Item(Answer, gc=False):
    """A session, as the feed and searches show it."""

    id: str
    chat_session_id: str
    project_id: str
    owner: str
    source_type: SourceType
    origin: str | None
    status: Status
    synthetic: bool
    lock_reason: str | None
    title: str | None
    first_message_preview: str
    visibility: Visibility | None
    owned_by_viewer: bool
    started_at: int
    last_activity_at: int
    model_id: str | None
    message_count: int
    parent_ref: ParentRef | None
    link: Link
    cumulative_user_message_count: int | None = None
    cumulative_tool_call_count: int | None = None
    cumulative_input_tokens: int | None = None
    cumulative_output_tokens: int | None = None
    match_preview: str | UnsetType | None = UNSET
    match: Match | UnsetType | None = UNSET
    readers: list[str] | None = None


class Snapshot(Answer):
    ceiling: int
    pending: bool
    set_hash: str | None = None


class SessionPage(Answer):
    items: list[Item]
    snapshot: Snapshot
    next_cursor: str | None = None
    scope: Scope | None = None
    total: int | None = None
    match_mode: MatchMode | None = None


class _Event(Answer, tag_field="kind"):
    id: str
    sequence: int
    at: int


class MessageEvent(_Event, tag="message"):
    position: int
    role: Role
    name: str | None
    content: str
    evidence: list[Evidence]
    usage: Usage | None


class NoteEvent(_Event, tag="note"):
    note: str
    author: str
    delivery: None


class ContextEvent(_Event, tag="context"):
    context: Context


Event = MessageEvent | NoteEvent | ContextEvent


class Capabilities(Answer):
    record_note: bool


class Permissions(Answer):
    """What PATCH and DELETE would allow: `change` is title, status and deletion, `share` is access."""

    change: bool
    share: bool


class EventPage(Answer):
    session: Item
    events: list[Event]
    context: Context
    capabilities: Capabilities
    permissions: Permissions
    snapshot_through: str
    resume_after: str
    page_next_after: str | None = None


class Retained(Answer):
    """One session of a publication. `added` counts the messages that were new."""

    id: str
    chat_session_id: str
    message_count: int
    ignored: list[str]
    added: int


class Refused(Answer):
    chat_session_id: str
    reason: str


class Published(Answer):
    sequence: int
    sessions: list[Retained]


class Registered(Answer):
    id: str


class Committed(Answer):
    sequence: int


class Noted(Answer):
    note: NoteEvent
    reused: bool
