"""LibreChat's JSON export of a conversation, whose messages are a list or are nested under their parents."""

from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from backscroll.importers.blocks import Blocks
from backscroll.importers.branches import linked, visible_branch
from backscroll.importers.model import Broken, Session, answered, as_text, called, head, moment, said
from backscroll.importers.records import Foreign, convert, records
from backscroll.importers.sources import Source
from service.wire.common import Role
from service.wire.requests import NewMessage

NAME = "librechat"
LABEL = "LibreChat export"


class Message(Foreign, alias_generator=to_camel):
    message_id: str | None = None
    parent_message_id: str | None = None
    is_created_by_user: bool | None = None
    text: str | None = None
    content: list[Any] | None = None
    created_at: Any = None
    model: str | None = None
    children: list[Any] | None = None


class Conversation(Foreign, alias_generator=to_camel):
    conversation_id: str | None = None
    title: str | None = None
    options: dict[str, Any] | None = None
    messages: list[Any] | None = None
    messages_tree: list[Any] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return '"isCreatedByUser"' in head and any(sample.keys() & {"messages", "messagesTree"} for sample in samples)


def read(source: Source) -> Iterator[Session]:
    for line, conversation in records(source, Conversation):
        try:
            branch = _visible_branch(conversation)
        except Broken as error:
            source.broken(line, error)
            continue
        blocks = Blocks(source)
        messages = [one for message in branch for one in _messages(message, blocks)]
        model = next((one.model for one in branch if one.model), as_text((conversation.options or {}).get("model")))
        described = head(NAME, conversation.conversation_id, messages, title=conversation.title, model=model)
        yield Session(described, messages, source.place(line))


def _visible_branch(conversation: Conversation) -> list[Message]:
    tree: dict[str, Message] = {}
    waiting = list(reversed(conversation.messages_tree or conversation.messages or ()))
    while waiting:
        message = convert(waiting.pop(), Message)
        tree[message.message_id or str(len(tree))] = message
        waiting += reversed(message.children or ())
    parents = linked([(id, message.parent_message_id) for id, message in tree.items()])
    return [tree[id] for id in visible_branch(parents, None, lambda id: moment(tree[id].created_at))]


def _messages(message: Message, blocks: Blocks) -> list[NewMessage]:
    role: Role = "user" if message.is_created_by_user else "assistant"
    at = moment(message.created_at)
    messages: list[NewMessage] = []
    for part in message.content or ():
        match part:
            case {"type": "think", "think": thought}:
                messages += said(role, blocks.words(thought), at, "thinking")
            case {"type": "tool_call", "tool_call": dict(call)}:
                tool = as_text(call.get("name"))
                messages += called(tool, call.get("args"), at) + answered(tool, blocks.text(call.get("output")), at)
            case {"type": "error"}:
                messages += said("system", as_text(part.get("error") or part.get("text")), at)
            case {"type": "text", "text": {"value": str(text)}}:
                messages += said(role, text, at)
            case _:
                messages += said(role, blocks.words(part), at)
    return messages or said(role, message.text, at)
