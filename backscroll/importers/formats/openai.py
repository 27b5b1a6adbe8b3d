"""OpenAI's fine-tuning files, and logs of requests to its chat and Responses APIs."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.model import Broken, Session, as_text, charge, head, moment, said, voice
from backscroll.importers.records import Foreign, convert, records
from backscroll.importers.requests import Request, RequestLog
from backscroll.importers.sources import Source, holds_words
from service.wire.requests import NewMessage

NAME = "openai"
LABEL = "OpenAI messages"

_ITEM_TYPES = ("message", "reasoning", "function_call", "function_call_output")


class Function(Foreign):
    name: str | None = None
    arguments: Any = None
    input: Any = None


class ToolCall(Function):
    id: Any = None
    function: Function | None = None
    custom: Function | None = None


class Message(Foreign, extra="allow"):
    role: str
    content: Any = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: ToolCall | None = None
    tool_call_id: Any = None
    is_error: Any = None
    timestamp: Any = None


class Choice(Foreign):
    message: Message | None = None
    text: str | None = None


class Response(Foreign):
    """The reply is in `choices` (the chat API), `output` (the Responses API) or `content` (Anthropic)."""

    id: str | int | None = None
    model: str | None = None
    created: Any = None
    created_at: Any = None
    choices: list[Choice] | None = None
    output: Any = None
    content: Any = None
    usage: Any = None


class Line(Response, extra="allow"):
    """A conversation or a request. A log puts the response beside the request's fields, or under `response`."""

    messages: list[Message] | None = None
    input: Any = None
    title: str | None = None
    system: Any = None
    instructions: Any = None
    previous_response_id: str | None = None
    response: Any = None
    timestamp: Any = None
    metadata: Any = None
    tags: Any = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    samples = list(map(unwrapped, samples))
    return any("role" in message for message in sampled_messages(samples)) or any(map(_has_items, samples))


def _has_items(sample: dict[str, Any]) -> bool:
    reply = sample["response"] if isinstance(sample.get("response"), dict) else sample
    lists = [items for items in (sample.get("input"), reply.get("output")) if isinstance(items, list)]
    items = [item for items in lists for item in items if isinstance(item, dict)]
    return any("role" in item or item.get("type") in _ITEM_TYPES for item in items)


def sampled_messages(samples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    lists = [sample["messages"] for sample in samples if isinstance(sample.get("messages"), list)]
    return [message for messages in lists for message in messages if isinstance(message, dict)]


def unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """Lift a request or response out of the `request` or `body` that proxies and the Batch API put around it."""
    for wrapper in ("request", "body"):
        if isinstance(inner := record.get(wrapper), dict) and "messages" not in record:
            record = inner | {key: value for key, value in record.items() if key != wrapper}
    return record


def read(source: Source, origin: str = NAME) -> Iterator[Session]:
    with closing(RequestLog()) as log:
        for number, record in records(source, dict[str, Any]):
            try:
                line = convert(unwrapped(record), Line)
                request = _read_line(line, number, origin, source)
            except Broken as error:
                source.broken(number, error)
                continue
            # A training example is whole, even if another begins as it does.
            unanswered = line.id is None and request.asked and request.asked[-1].role != "assistant"
            if request.reply or line.input or "response" in line.model_fields_set or (line.model and unanswered):
                log.add(request)
            else:
                yield Session(request.head, request.asked, request.place)
        yield from log.sessions()


def _read_line(line: Line, number: int, origin: str, source: Source) -> Request:
    if line.messages is None and line.input is None and not isinstance(line.output, list):
        raise Broken("the record has neither `messages` nor `input`")
    _count_unknown(line, "field", source)
    blocks = Blocks(source)
    asked = blocks.messages("system", line.system or (line.instructions if line.messages is None else None))
    if line.messages is None:
        asked += _items("user", line.input, blocks)
    for message in line.messages or ():
        asked += _messages(message, blocks, source)

    response = convert(unwrapped(line.response), Response, "response") if isinstance(line.response, dict) else line
    if response.choices:
        first = response.choices[0]
        reply = _messages(first.message, blocks, source) if first.message else said("assistant", first.text)
    elif response is line:
        reply = _items("assistant", line.response or line.output, blocks)
    elif isinstance(line.response.get("message"), dict):
        reply = _messages(convert(line.response["message"], Message, "response", "message"), blocks, source)
    else:
        reply = _items("assistant", response.output, blocks) or blocks.messages("assistant", response.content)
        if not reply and "error" not in line.response and holds_words(line.response):
            source.broken(
                number, "the `response` has no `choices`, `output` or `content`, so its text was not imported"
            )
    match response.usage:
        case {"prompt_tokens": int(i), "completion_tokens": int(o)} | {"input_tokens": int(i), "output_tokens": int(o)}:
            charge(reply or asked, i, o)

    described = head(
        origin,
        line.id,
        asked,
        title=line.title,
        started_at=moment(line.timestamp or response.created or response.created_at or line.created_at),
        model=line.model or response.model,
        metadata=line.metadata if isinstance(line.metadata, dict) else None,
        tags=line.tags if isinstance(line.tags, list) else (),
    )
    return Request(described, asked, reply, source.place(number), as_text(response.id), line.previous_response_id)


def _items(speaker: str, items: Any, blocks: Blocks) -> list[NewMessage]:
    """The messages for the Responses API's `input` or `output`, which is a list of items or one speaker's text."""
    listed = items if isinstance(items, list) else [items]
    whole = (item if isinstance(item, dict) else {"role": speaker, "content": item} for item in listed)
    return [message for item in whole for message in blocks.item(item)]


def _count_unknown(record: Foreign, kind: str, source: Source) -> None:
    for name, value in (record.model_extra or {}).items():
        if value is not None:
            source.leave_out(f"{kind} {name}")


def _messages(message: Message, blocks: Blocks, source: Source) -> list[NewMessage]:
    role, name = voice(message.role, message.name)
    at = moment(message.timestamp)
    if extra := message.model_extra:
        _count_unknown(message, "message field", source)
        is_empty = "content" not in message.model_fields_set and not (message.tool_calls or message.function_call)
        if is_empty and (field := next((field for field in extra if holds_words(extra[field])), None)):
            source.broken(source.line, f"a message has no `content`, and its {field[:40]!r} was not imported")
    if role == "tool":
        return blocks.result(message.tool_call_id, message.content, at, name, failed=message.is_error is True)
    messages = said(role, message.reasoning_content, at, "thinking")
    messages += blocks.messages(role, message.content or message.refusal, at, name)
    for call in message.tool_calls or filter(None, [message.function_call]):
        function = call.function or call.custom or call
        messages += blocks.call(call.id, function.name, function.arguments or as_text(function.input), at)
    return messages
