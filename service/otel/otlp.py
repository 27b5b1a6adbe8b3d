"""OTLP's two encodings. Each span or log record is parsed by itself, so that a malformed one costs no other."""

import base64
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

Encoded = bytes | dict[str, Any]
"""A message in protobuf's wire format, or as a JSON object."""
Attributes = dict[str, Any]
AnyMessage = TypeVar("AnyMessage", bound=Message)


class Malformed(ValueError):
    """Its message names the cause and quotes none of the input."""


class _Field(NamedTuple):
    number: int
    name: str


class Signal(NamedTuple):
    """Traces or logs. A request holds resources, which hold scopes, which hold records."""

    resources: _Field
    scopes: _Field
    records: _Field
    record: type[Span] | type[LogRecord]
    response: Callable[..., Message]
    rejected: str


TRACES = Signal(
    _Field(1, "resourceSpans"),
    _Field(2, "scopeSpans"),
    _Field(2, "spans"),
    Span,
    ExportTraceServiceResponse,
    "rejected_spans",
)
LOGS = Signal(
    _Field(1, "resourceLogs"),
    _Field(2, "scopeLogs"),
    _Field(2, "logRecords"),
    LogRecord,
    ExportLogsServiceResponse,
    "rejected_log_records",
)
_RESOURCE = _Field(1, "resource")


class Batch(NamedTuple):
    """The records of one resource, still encoded."""

    resource: Encoded
    records: list[Encoded]


def batches(request: Encoded, signal: Signal) -> Iterator[Batch]:
    for holder in _children(request, signal.resources):
        scopes = _children(holder, signal.scopes)
        records = [record for scope in scopes for record in _children(scope, signal.records)]
        yield Batch(next(iter(_children(holder, _RESOURCE)), b""), records)


def _children(parent: Encoded, field: _Field) -> list[Any]:
    if isinstance(parent, dict):
        found = parent.get(field.name) or []
        return found if isinstance(found, list) else [found]
    try:
        # To a message type with no fields, every field is unknown, and so stays as its bytes.
        fields: Any = UnknownFieldSet(Empty.FromString(parent))
        return [one.data for one in fields if one.field_number == field.number]
    except (DecodeError, TypeError):
        raise Malformed(f"it is not OTLP: its {field.name} cannot be read") from None


def parse(encoded: Encoded, kind: type[AnyMessage]) -> AnyMessage:
    try:
        if isinstance(encoded, bytes):
            return kind.FromString(encoded)
        # OTLP writes ids in hexadecimal, where protobuf's JSON has base64.
        ids = {name: _base64(encoded[name]) for name in ("traceId", "spanId", "parentSpanId") if encoded.get(name)}
        return json_format.ParseDict(encoded | ids, kind(), ignore_unknown_fields=True)
    except (DecodeError, json_format.ParseError, ValueError, TypeError, AttributeError):
        raise Malformed(f"it is not an OTLP {kind.__name__}") from None


def _base64(hexadecimal: str) -> str:
    return base64.b64encode(bytes.fromhex(hexadecimal)).decode()


def resource_attributes(resource: Encoded) -> Attributes:
    return attributes_of(parse(resource, Resource).attributes)


def attributes_of(pairs: Iterable[KeyValue]) -> Attributes:
    return {pair.key: value_of(pair.value) for pair in pairs}


def value_of(value: AnyValue) -> Any:
    """Return it as JSON would have it. Bytes hold no words, so they are dropped."""
    match value.WhichOneof("value"):
        case "string_value":
            return value.string_value
        case "kvlist_value":
            return attributes_of(value.kvlist_value.values)
        case "array_value":
            return [value_of(one) for one in value.array_value.values]
        case None | "bytes_value":
            return None
        case number_or_boolean:
            return getattr(value, number_or_boolean)


def response(signal: Signal, rejections: list[str]) -> Message:
    """Answer an export, given the cause for each record that was rejected."""
    if not rejections:
        return signal.response()
    causes = "; ".join(dict.fromkeys(rejections))
    return signal.response(partial_success={signal.rejected: len(rejections), "error_message": causes})
