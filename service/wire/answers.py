"""What the API answers. Times are epoch milliseconds. A field with a default is sent only where it was set."""

from typing import Annotated, Any, Literal

from pydantic import Field

from service.wire.common import (
    Context,
    Evidence,
    MatchMode,
    Model,
    ParentRef,
    Role,
    Scope,
    SourceType,
    Status,
    Usage,
    Visibility,
)

Highlight = tuple[int, int]
"""The [start, end) of a match, in code points."""


class Answer(Model):
    """Something that the API sends. Later releases may add fields."""

    def to_json(self) -> str:
        return self.model_dump_json(exclude_unset=True)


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


class Members(Answer):
    items: list[str]


class Identity(Answer):
    """Whom a key names, and what it may do."""

    project_id: str
    member: str
    publisher: bool
    session_tools: bool
    impersonated_by: str | None


class SignIn(Answer):
    key: str


class SignedOut(Answer):
    """Only a key that a sign-in link made is revoked. Any other may be in use elsewhere too."""

    revoked: bool


class Link(Answer):
    path: str
    url: str


class Match(Answer):
    """Where a preview comes from, and the highlights in it."""

    position: int
    role: Role
    highlights: list[Highlight]


class Item(Answer):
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
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, str] = Field(default_factory=dict)
    cumulative_user_message_count: int | None = None
    cumulative_tool_call_count: int | None = None
    cumulative_input_tokens: int | None = None
    cumulative_output_tokens: int | None = None
    match_preview: str | None = None
    match: Match | None = None
    title_highlights: list[Highlight] | None = None
    first_message_highlights: list[Highlight] | None = None
    readers: list[str] | None = None
    resume_command: str | None = Field(None, description="The shell command that takes up a coding agent's session")


class Snapshot(Answer):
    ceiling: int
    pending: bool
    set_hash: str | None = None


class Correction(Answer):
    typed: str
    used: str


class Meaning(Answer):
    """Whether meaning helped to order the answer, and whether the project has text that awaits embedding."""

    used: bool
    pending: bool


class SessionPage(Answer):
    items: list[Item]
    snapshot: Snapshot
    next_cursor: str | None = None
    scope: Scope | None = None
    total: int | None = None
    match_mode: MatchMode | None = None
    total_with_all: int | None = Field(None, description="How many of the total hold every content term")
    corrections: list[Correction] | None = None
    hints: list[str] | None = Field(None, description="Remarks on how the query was read, for a person")
    meaning: Meaning | None = None


class Group(Answer):
    value: str | None = Field(description="Null for the sessions that have none. A period is its first date")
    count: int


class Counts(Answer):
    total: int
    groups: list[Group]
    remainder: int = Field(description="The sum of the counts of the groups that `limit` left out")
    snapshot: Snapshot


class MessageMatch(Answer):
    position: int
    role: Role
    name: str | None
    preview: str
    highlights: list[Highlight] = Field(description="In the preview")
    content_highlights: list[Highlight] = Field(description="The first 200 in the message's content")


class MatchPage(Answer):
    total: int
    items: list[MessageMatch]
    next_cursor: str | None = None


class _Event(Answer):
    id: str
    sequence: int
    at: int


class MessageEvent(_Event):
    kind: Literal["message"]
    position: int
    role: Role
    name: str | None
    content: str
    evidence: list[Evidence]
    usage: Usage | None
    is_tool_call: bool = False
    is_error: bool = False


class NoteEvent(_Event):
    kind: Literal["note"]
    note: str
    author: str
    delivery: None


class ContextEvent(_Event):
    kind: Literal["context"]
    context: Context


class RedactionEvent(_Event):
    """Text was redacted. Read these messages again, and the session's other fields."""

    kind: Literal["redaction"]
    positions: list[int]


Event = Annotated[MessageEvent | NoteEvent | ContextEvent | RedactionEvent, Field(discriminator="kind")]


class Capabilities(Answer):
    record_note: bool


class Permissions(Answer):
    """What PATCH and DELETE would allow: `change` is title, status, redaction and deletion, `share` is access."""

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


class Skipped(Answer):
    id: str
    code: str
    message: str


class BulkChanged(Answer):
    """`changed` counts the sessions that were not already so. Those in `skipped` could not be changed."""

    sequence: int
    changed: int
    skipped: list[Skipped]


class Redacted(Answer):
    sequence: int
    replaced: int


class Noted(Answer):
    note: NoteEvent
    reused: bool
