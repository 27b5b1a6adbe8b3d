"""The bodies of requests."""

from typing import Annotated

from pydantic import Field, Strict, StrictBool, StrictFloat, StrictInt
from pydantic.dataclasses import dataclass

from service.wire import limits
from service.wire.common import (
    CLOSED,
    Context,
    Evidence,
    Input,
    Metadata,
    Name,
    ParentRef,
    Role,
    SourceType,
    Status,
    Tags,
    Title,
    Usage,
    Visibility,
)

Time = Annotated[StrictInt | StrictFloat | str, Field(description="Epoch milliseconds or ISO 8601")]
Position = Annotated[int, Strict(), Field(ge=1, le=2**31 - 1)]
Readers = Annotated[list[Name], Field(max_length=limits.READERS, fail_fast=True)]
NoteText = Annotated[str, Field(min_length=1, max_length=limits.NOTE_LENGTH)]


class Body(Input):
    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


# An import makes millions of these, and a class with slots takes a fifth of a model's memory.
@dataclass(slots=True, config=CLOSED)
class NewMessage:
    role: Role
    content: str
    name: Annotated[str, Field(max_length=limits.NAME_LENGTH)] | None = None
    at: Time | None = None
    evidence: Annotated[list[Evidence], Field(max_length=limits.EVIDENCE_PER_MESSAGE, fail_fast=True)] | None = None
    usage: Usage | None = None
    is_tool_call: StrictBool | None = None
    is_error: StrictBool | None = None


# Validation stops at the first fault: a large body could hold millions.
Messages = Annotated[list[NewMessage], Field(fail_fast=True)]


class Description(Body):
    """The descriptive fields of a session. They count only when it is created."""

    owner: Name | None = None
    title: Title | None = None
    source_type: SourceType | None = None
    origin: Name | None = None
    status: Status | None = None
    synthetic: StrictBool | None = None
    lock_reason: Title | None = None
    visibility: Visibility | None = None
    readers: Readers | None = None
    started_at: Time | None = None
    model_id: Name | None = None
    parent_ref: ParentRef | None = None
    context: Context | None = None
    metadata: Metadata | None = None
    tags: Tags | None = None


class NewSession(Description):
    """A session's messages from position `from`, with its descriptive fields."""

    chat_session_id: Name
    messages: Messages | None = None
    start: Position | None = Field(None, validation_alias="from", serialization_alias="from")
    recreate: StrictBool | None = None
    add_metadata: StrictBool | None = Field(None, description="Give a retained session the metadata keys that it lacks")
    last_activity_at: Time | None = Field(None, description="The last message's time, if later requests will bring it")


class Publication(Body):
    sessions: Annotated[list[NewSession], Field(min_length=1, max_length=limits.SESSIONS_PER_REQUEST, fail_fast=True)]


class History(Body):
    """The complete history of a root."""

    total: Annotated[StrictInt, Field(ge=0)]
    messages: Messages


class SessionPatch(Body):
    """The fields to change. Null clears one that can be empty."""

    title: Title | None = None
    status: Status = "active"
    visibility: Visibility = "private"
    readers: Readers | None = None
    lock_reason: Title | None = None
    context: Context | None = None
    metadata: Metadata | None = None

    def to_json(self) -> str:
        """Only the fields that were given count, whatever their values."""
        return self.model_dump_json(exclude_unset=True)


class Change(Body):
    title: Title | None = None
    status: Status | None = None
    visibility: Visibility | None = None
    add_readers: Readers | None = None
    remove_readers: Readers | None = None
    add_tags: Tags | None = None
    remove_tags: Tags | None = None
    delete: StrictBool | None = None


class BulkChange(Change):
    """One change to many sessions. Repeating it changes nothing more."""

    ids: Annotated[list[Name], Field(min_length=1, max_length=limits.SESSIONS_PER_REQUEST, fail_fast=True)]


class NewRedaction(Body):
    """A text to redact everywhere in a session, or the position of a message to redact whole."""

    text: Annotated[str, Field(min_length=1, max_length=limits.REDACTION_LENGTH)] | None = None
    position: Position | None = None


class NewNote(Body):
    note: NoteText
    client_request_id: Name


class Ticket(Body):
    """The secret of a one-time sign-in link."""

    ticket: Name
