"""Builds what an instrumented application exports, as OTLP JSON, in each of the three conventions."""

import base64
import json
import re
import secrets
import time
from dataclasses import dataclass, field

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SECOND = 10**9
START = time.time_ns() - 100_000 * SECOND


def value(plain):
    match plain:
        case str():
            return {"stringValue": plain}
        case int():
            return {"intValue": str(plain)}
        case list():
            return {"arrayValue": {"values": [value(one) for one in plain]}}
    return {"kvlistValue": {"values": pairs(plain)}}


def pairs(attributes):
    return [{"key": key, "value": value(one)} for key, one in attributes.items() if one is not None]


@dataclass
class Call:
    """`history` has the text of each message. One that starts with `S` is the system's, and with `A` a reply."""

    second: float
    history: list
    reply: str | None
    conversation: str | None = "chat"
    attributes: dict = field(default_factory=dict)
    error: str | None = None
    trace: str = field(default_factory=lambda: secrets.token_hex(16))
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def started(self):
        return START + round(self.second * SECOND)

    def span(self, attributes):
        span = {"traceId": self.trace, "spanId": self.id, "attributes": pairs(attributes | self.attributes)}
        span |= {"startTimeUnixNano": str(self.started), "endTimeUnixNano": str(self.started + SECOND // 10)}
        return span | ({"status": {"code": 2, "message": self.error}} if self.error else {})

    def event(self, offset, name, **fields):
        at = str(self.started + offset)
        return {"traceId": self.trace, "spanId": self.id, "eventName": name, "timeUnixNano": at} | fields


def role_of(text):
    return {"S": "system", "A": "assistant"}.get(text[0], "user")


def _described(call):
    tokens = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 3}
    described = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": call.conversation}
    return described | {"gen_ai.request.model": "m1"} | (tokens if call.reply else {})


def _content(call):
    def message(text):
        return {"role": role_of(text), "parts": [{"type": "text", "content": text}]}

    return {
        "gen_ai.system_instructions": [{"type": "text", "content": one} for one in call.history if one[0] == "S"][:1],
        "gen_ai.input.messages": [message(one) for one in call.history[call.history[0][0] == "S" :]],
        "gen_ai.output.messages": [message(call.reply)] if call.reply else [],
    }


def without_content(call):
    return [call.span(_described(call))]


def genai_on_span(call):
    return [call.span(_described(call) | {name: json.dumps(one) for name, one in _content(call).items()})]


def genai_in_event(call):
    details = call.event(1, "gen_ai.client.inference.operation.details", attributes=pairs(_content(call)))
    return [details, *without_content(call)]


def genai_event_a_message(call):
    events = [
        call.event(index, f"gen_ai.{role_of(text)}.message", body=value({"content": text}))
        for index, text in enumerate(call.history)
    ]
    if call.reply:
        events.append(call.event(len(events), "gen_ai.choice", body=value({"message": {"content": call.reply}})))
    return events + without_content(call)


def openinference(call):
    attributes = {"openinference.span.kind": "LLM", "session.id": call.conversation, "llm.model_name": "m1"}
    attributes |= {"llm.token_count.prompt": 10, "llm.token_count.completion": 3} if call.reply else {}
    for side, texts in (("input", call.history), ("output", filter(None, [call.reply]))):
        for index, text in enumerate(texts):
            attributes[f"llm.{side}_messages.{index}.message.role"] = role_of(text)
            attributes[f"llm.{side}_messages.{index}.message.content"] = text
    return [call.span(attributes)]


CONVENTIONS = (genai_on_span, genai_in_event, genai_event_a_message, openinference)


def conversation(turns, *, window=None, **fields):
    """Return the calls of a conversation with these prompts and replies. Each sends the last `window` messages."""
    return [
        Call(index, ["S be kind", *turns[:index][-(window or index) :]], turns[index], **fields)
        for index in range(1, len(turns), 2)
    ]


def requests(records, **resource):
    """Return the path and the body of a request for the spans among these records, and of one for the others."""
    resource = {"attributes": pairs({"service.name": "shop"} | resource)}
    spans, events = ([one for one in records if ("eventName" in one) == is_event] for is_event in (False, True))
    traces = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    logs = {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": events}]}]}
    return [("/v1/traces", traces)] * bool(spans) + [("/v1/logs", logs)] * bool(events)


def as_protobuf(body):
    def in_base64(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    text = re.sub(r'("(?:trace|span|parentSpan)Id": )"(\w*)"', in_base64, json.dumps(body))
    kind = ExportTraceServiceRequest if "resourceSpans" in body else ExportLogsServiceRequest
    return json_format.Parse(text, kind()).SerializeToString()
