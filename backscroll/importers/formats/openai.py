"""Messages as OpenAI's chat API and its fine-tuning files have them."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.model import Broken, Session, as_text, head, moment, said, voice
from backscroll.importers.records import Foreign, convert, records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "openai"
LABEL = "OpenAI messages"


class Function(Foreign):
    name: str | None = None
    arguments: Any = None
    input: Any = None


class ToolCall(Function):
    id: Any = None
    function: Function | None = None
    custom: Function | None = None


class Message(Foreign):
    role: str
    content: Any = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: ToolCall | None = None
    tool_call_id: Any = None
    timestamp: Any = None


class Conversation(Foreign):
    messages: list[Message]
    id: str | int | None = None
    title: str | None = None
    model: str | None = None
    system: Any = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any("role" in message for message in sampled_messages(samples))


def sampled_messages(samples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    lists = [sample["messages"] for sample in samples if isinstance(sample.get("messages"), list)]
    return [message for messages in lists for message in messages if isinstance(message, dict)]


def read(source: Source, origin: str = NAME) -> Iterator[Session]:
    for line, record in records(source, dict[str, Any]):
        try:
            conversation = convert(record, Conversation)
        except Broken as error:
            source.broken(line, error)
            continue
        _count_unknown([record], Conversation, "field", source)
        _count_unknown(record["messages"], Message, "message field", source)
        blocks = Blocks(source)
        messages = blocks.messages("system", conversation.system)
        for message in conversation.messages:
            messages += _messages(message, blocks)
        described = head(origin, conversation.id, messages, title=conversation.title, model=conversation.model)
        yield Session(described, messages, source.place(line))


def _count_unknown(objects: list[dict[str, Any]], shape: type[Foreign], kind: str, source: Source) -> None:
    known = shape.model_fields
    for fields in objects:
        for name, value in fields.items():
            if name not in known and value is not None:
                source.leave_out(f"{kind} {name}")


def _messages(message: Message, blocks: Blocks) -> list[NewMessage]:
    role, name = voice(message.role, message.name)
    at = moment(message.timestamp)
    if role == "tool":
        return blocks.result(message.tool_call_id, message.content, at, name)
    messages = said(role, message.reasoning_content, at, "thinking")
    messages += blocks.messages(role, message.content or message.refusal, at, name)
    for call in message.tool_calls or filter(None, [message.function_call]):
        function = call.function or call.custom or call
        messages += blocks.call(call.id, function.name, function.arguments or as_text(function.input), at)
    return messages
