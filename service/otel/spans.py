"""What is known of one span, from the span itself and from the log events that point to it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from service.wire.common import Role, Visibility


class Message(NamedTuple):
    role: Role
    content: str
    name: str | None = None
    is_tool_call: bool = False
    is_error: bool = False
    tool_call_id: str | None = None


class Event(NamedTuple):
    """A log event of the older GenAI convention, which sends each message by itself."""

    at: int
    is_output: bool
    messages: list[Message]


@dataclass(slots=True)
class Span:
    """A call to a model, or another span that says something about the calls in its trace. Times are nanoseconds."""

    trace: str
    id: str
    started: int
    ended: int
    is_call: bool = True
    exported: bool = False
    """The span itself has arrived, and not only events of it."""
    has_parent: bool = False

    conversation: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    owner: str | None = None
    visibility: Visibility | None = None
    readers: list[str] | None = None

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None
    failed_tool: str | None = None
    """The id of the tool call that this span ran without success, or else the tool's name."""
    is_openinference: bool = False

    inputs: list[Message] = field(default_factory=list)
    outputs: list[Message] = field(default_factory=list)
    events: dict[str, Event] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.trace + self.id

    @property
    def call_key(self) -> bytes:
        """What is kept to recognize the span if it comes again. One owner's spans never stand for another's."""
        return hashlib.blake2b(f"{self.key}{self.owner}".encode(), digest_size=16).digest()

    @property
    def history(self) -> list[Message]:
        """What the model was given."""
        told = self._from_events(is_output=False)
        return self.inputs if any(one.role != "system" for one in self.inputs) or not told else self.inputs + told

    @property
    def reply(self) -> list[Message]:
        return self.outputs or self._from_events(is_output=True)

    @property
    def is_answered(self) -> bool:
        return bool(self.error or self.reply)

    @property
    def has_content(self) -> bool:
        """With capture off, events still name the tools that were called."""
        return any(not (one.is_tool_call and one.content.endswith("()")) for one in (*self.history, *self.reply))

    def _from_events(self, *, is_output: bool) -> list[Message]:
        events = sorted((one for one in self.events.values() if one.is_output == is_output), key=lambda one: one.at)
        return [message for event in events for message in event.messages]

    def merge(self, other: "Span") -> None:
        """Add what another record says of the same span. Where they differ, the span itself outranks its events."""
        outranks = other.exported and not self.exported
        joined = self.events | other.events, self.metadata | other.metadata, self.is_call or other.is_call
        if not (self.exported or other.exported):
            self.started, self.ended = min(self.started, other.started), max(self.ended, other.ended)
        for name in _FIELDS:
            if (value := getattr(other, name)) and (outranks or not getattr(self, name)):
                setattr(self, name, value)
        self.events, self.metadata, self.is_call = joined


_FIELDS = [one.name for one in fields(Span)]


def merge_into(known: dict[str, Span], spans: Iterable[Span]) -> None:
    for span in spans:
        if (first := known.setdefault(span.key, span)) is not span:
            first.merge(span)
