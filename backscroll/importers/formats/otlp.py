"""What the OpenTelemetry collector's file exporter writes: a line of OTLP JSON for each export, of traces or logs."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.model import Broken, Session, head
from backscroll.importers.records import records
from backscroll.importers.sources import Source

NAME = "opentelemetry"
LABEL = "OpenTelemetry"


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any(key in sample for sample in samples for key in ("resourceSpans", "resourceLogs"))


def read(source: Source) -> Iterator[Session]:
    # Imported here, so that the other formats do not wait for protobuf.
    from service.otel import conventions, otlp
    from service.otel.assembly import Assembly
    from service.otel.calls import calls_in
    from service.otel.spans import Message, Span, merge_into

    spans: dict[str, Span] = {}
    distinct: dict[Message, Message] = {}
    for line, request in records(source, dict[str, Any], live=True):
        for signal in (otlp.TRACES, otlp.LOGS):
            try:
                export = conventions.read(request, signal)
            except otlp.Malformed as error:
                source.broken(line, error)
                continue
            for cause in export.rejections:
                source.broken(line, cause)
            for span in export.spans.values():
                # The whole file is held, to put its calls in order. Their histories share one copy of each message.
                span.inputs = [distinct.setdefault(message, message) for message in span.inputs]
            merge_into(spans, export.spans.values())

    assembly = Assembly()
    assembly.take(calls_in(spans.values()))
    empty = [span for span in spans.values() if span.is_call and not span.has_content]
    if empty and not assembly.transcripts:
        raise Broken(f"its calls have no content. {conventions.capture_advice(empty[0].is_openinference)}")
    for _ in empty:
        source.leave_out("call with no content")
    for transcript in assembly.transcripts.values():
        described = head(NAME, transcript.source_id, transcript.messages, model=transcript.model)
        yield Session(described.replace(metadata=transcript.metadata), transcript.messages, source.name)
