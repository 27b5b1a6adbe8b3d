"""Reads an export as spans, by the GenAI convention, by its older form with an event a message, or by OpenInference."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2
from pydantic import TypeAdapter, ValidationError

from service.otel import contents, otlp
from service.otel.contents import as_name, as_text
from service.otel.otlp import Attributes, Encoded, Malformed, Signal
from service.otel.spans import Event, Span, merge_into
from service.wire import limits
from service.wire.bodies import Description
from service.wire.common import MetadataKey, Role

# Of each list of attributes, the first that is present counts.
_CONVERSATION = ("gen_ai.conversation.id", "session.id")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_TOOL = ("gen_ai.tool.call.id", "tool.id", "gen_ai.tool.name", "tool.name")
_METADATA = {
    "service": ("service.name",),
    "user": ("user.id", "enduser.id"),
    "environment": ("deployment.environment.name", "deployment.environment"),
}
_OWN_METADATA = "backscroll.meta."

_CALL_OPERATIONS = ("chat", "text_completion", "generate_content")
_CONTENT = ("gen_ai.input.messages", "gen_ai.output.messages")
_CHOICE = "gen_ai.choice"
_EVENT_ROLES: dict[str, Role] = {
    "gen_ai.system.message": "system",
    "gen_ai.developer.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
    _CHOICE: "assistant",
}
_METADATA_KEY = TypeAdapter[str](MetadataKey)
# Postgres indexes a conversation's id together with its owner, in 2,000 bytes.
_CONVERSATION_BYTES = 400


@dataclass
class Export:
    spans: dict[str, Span] = field(default_factory=dict)
    rejections: list[str] = field(default_factory=list)
    """The cause for each record that could not be read."""


def read(request: Encoded, signal: Signal) -> Export:
    """Raises `Malformed` only if the request as a whole is."""
    export = Export()
    for batch in otlp.batches(request, signal):
        try:
            reader = _Reader(otlp.resource_attributes(batch.resource))
        except Malformed as error:
            export.rejections += [f"A resource was refused: {error}"] * len(batch.records)
            continue
        for encoded in batch.records:
            try:
                if signal is otlp.TRACES:
                    spans = list(reader.span(otlp.parse(encoded, trace_pb2.Span)))
                else:
                    spans = list(reader.log_record(otlp.parse(encoded, LogRecord)))
            except Malformed as error:
                export.rejections.append(f"A record was refused: {error}")
            else:
                merge_into(export.spans, spans)
    return export


def capture_advice(is_openinference: bool) -> str:
    """Say what makes an application's calls arrive with their content."""
    if is_openinference:
        return "Unset the OPENINFERENCE_HIDE_* settings in the application."
    return (
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only in the application. "
        "With an older instrumentation, set it to true, and export logs as well as traces."
    )


class _Reader:
    """Reads the records of one resource."""

    def __init__(self, resource: Attributes) -> None:
        self._resource = resource
        self._access = _access(resource)
        self._events_seen: Counter[str] = Counter()
        self._untraced_call = ""

    def span(self, record: trace_pb2.Span) -> Iterator[Span]:
        if (len(record.trace_id), len(record.span_id)) != (16, 8) or not (any(record.trace_id) and any(record.span_id)):
            raise Malformed("a span needs a trace id of 16 bytes and a span id of 8")
        own = otlp.attributes_of(record.attributes)
        span = self._describe(record.trace_id.hex(), record.span_id.hex(), record.start_time_unix_nano, own)
        span.ended = max(_time(record.end_time_unix_nano), span.started)
        span.exported, span.has_parent = True, any(record.parent_span_id)
        if record.status.code == trace_pb2.Status.STATUS_CODE_ERROR:
            span.error = _error(own, record.status.message)

        kind, operation = own.get("openinference.span.kind"), own.get("gen_ai.operation.name")
        if kind == "TOOL" or operation == "execute_tool":
            span.is_call, span.failed_tool = False, span.error and as_name(_first(own, _TOOL))
        elif operation or kind:
            span.is_call = operation in _CALL_OPERATIONS or kind == "LLM"
        else:
            span.is_call = any(name in own for name in (*_CONTENT, "gen_ai.request.model"))
        if not span.is_call:
            if span.failed_tool or _first(own, (*_CONVERSATION, *_METADATA["user"])):
                yield span
            return

        _read_content(span, own)
        if kind and not span.has_content:
            span.is_openinference = True
            span.inputs = contents.openinference_messages(own, "input", "user")
            span.outputs = contents.openinference_messages(own, "output", "assistant")
        yield span
        for event in record.events:
            attributes = otlp.attributes_of(event.attributes)
            yield from self._event(span.trace, span.id, event.name, event.time_unix_nano, attributes, attributes)

    def log_record(self, record: LogRecord) -> Iterator[Span]:
        attributes = otlp.attributes_of(record.attributes)
        name = record.event_name or as_text(attributes.get("event.name"))
        at = record.time_unix_nano or record.observed_time_unix_nano
        body = otlp.value_of(record.body)
        trace, id = record.trace_id.hex(), record.span_id.hex()
        if not any(record.span_id):
            # With no span to point to, the events up to a reply are one call. Its first one's time tells it apart.
            trace = id = self._untraced_call or _digest(at or time.time_ns(), _first(attributes, _CONVERSATION))
            if name in _EVENT_ROLES:
                self._untraced_call = "" if name == _CHOICE else id
        elif (len(record.trace_id), len(record.span_id)) != (16, 8):
            raise Malformed("a log record has a trace id of 16 bytes and a span id of 8, or none")
        return self._event(trace, id, name, at, attributes, body)

    def _event(self, trace: str, id: str, name: str, at: int, attributes: Attributes, body: Any) -> Iterator[Span]:
        body = contents.as_object(body) if name.startswith("gen_ai.") else {}
        if name in _EVENT_ROLES:
            span = self._describe(trace, id, at, attributes)
            message = contents.as_object(body.get("message", body))
            event = Event(span.started, name == _CHOICE, contents.event_messages(message, _EVENT_ROLES[name]))
            # Under a coarse clock, one call may have two events that are the same in every way.
            self._events_seen[digest := _digest(id, at, name, event.messages)] += 1
            span.events[f"{digest}{self._events_seen[digest]}"] = event
            yield span
        elif any(content in attributes or content in body for content in _CONTENT):
            attributes = body | attributes
            if attributes.get("gen_ai.operation.name", "chat") in _CALL_OPERATIONS:
                span = self._describe(trace, id, at, attributes)
                _read_content(span, attributes)
                yield span

    def _describe(self, trace: str, id: str, at: int, own: Attributes) -> Span:
        attributes = self._resource | own
        at = _time(at) or time.time_ns()
        return Span(
            trace,
            id,
            started=at,
            ended=at,
            conversation=_conversation(as_text(_first(attributes, _CONVERSATION))),
            metadata=_metadata(attributes),
            owner=self._access.owner,
            visibility=self._access.visibility,
            readers=self._access.readers,
            model=as_name(_first(own, _MODEL)),
            input_tokens=_tokens(_first(own, _INPUT_TOKENS)),
            output_tokens=_tokens(_first(own, _OUTPUT_TOKENS)),
            error=_error(own, "") if "error.type" in own else None,
        )


def _read_content(span: Span, attributes: Attributes) -> None:
    instructions = contents.genai_instructions(attributes)
    history = contents.genai_messages(attributes, "gen_ai.input.messages", "user")
    span.inputs = [one for one in instructions if one not in history[: len(instructions)]] + history
    span.outputs = contents.genai_messages(attributes, "gen_ai.output.messages", "assistant")


def _access(resource: Attributes) -> Description:
    owner, visibility, readers = (resource.get(f"backscroll.{name}") for name in ("owner", "visibility", "readers"))
    if isinstance(readers, str):
        readers = [reader.strip() for reader in readers.split(",") if reader.strip()]
    if isinstance(readers, list):
        readers = [as_text(reader) for reader in readers]
    try:
        return Description(owner=as_text(owner) or None, visibility=visibility, readers=readers)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Malformed(f"backscroll.{fault['loc'][0]}: {fault['msg']}") from None


def _metadata(attributes: Attributes) -> dict[str, str]:
    found = {key: _first(attributes, names) for key, names in _METADATA.items()}
    for name, value in attributes.items():
        if name.startswith(_OWN_METADATA) and len(found) < limits.METADATA_KEYS:
            with suppress(ValidationError):
                found[_METADATA_KEY.validate_python(name.removeprefix(_OWN_METADATA))] = value
    return {key: as_text(value)[: limits.METADATA_VALUE_LENGTH] for key, value in found.items() if value is not None}


def _first(attributes: Attributes, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := attributes.get(name)) not in (None, ""):
            return value
    return None


def _conversation(id: str) -> str | None:
    return _digest(id) if len(id.encode()) > _CONVERSATION_BYTES else id or None


def _time(nanoseconds: int) -> int:
    if nanoseconds >= 2**63:
        raise Malformed("its time is not in nanoseconds since 1970")
    return nanoseconds


def _tokens(count: Any) -> int | None:
    with suppress(TypeError, ValueError, OverflowError):
        return min(max(int(count), 0), 2**31 - 1)
    return None


def _error(attributes: Attributes, description: str) -> str:
    kind = as_text(attributes.get("error.type"))
    text = description if kind in description else f"{kind}: {description}".rstrip(": ")
    return as_text(text)[: limits.NOTE_LENGTH] or "The call failed."


def _digest(*values: object) -> str:
    return hashlib.blake2b(repr(values).encode(), digest_size=16).hexdigest()
