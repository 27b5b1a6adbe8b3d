"""ChatGPT's data export: conversations as trees of messages, of which one branch is visible."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.branches import visible_branch
from backscroll.importers.model import Session, answered, as_text, called, head, moment, role_of, said
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "chatgpt"
LABEL = "ChatGPT export"

_NOT_CONVERSATION = ("user_editable_context", "model_editable_context")
# Where content without `parts` keeps its text: code, its output, and what browsing found.
_TEXT_FIELDS = ("title", "url", "text", "result", "summary", "content")


class Author(Foreign):
    role: str | None = None
    name: str | None = None


class Metadata(Foreign):
    is_visually_hidden_from_conversation: bool | None = None
    model_slug: str | None = None
    attachments: list[dict[str, Any]] | None = None
    aggregate_result: dict[str, Any] | None = None


class Message(Foreign):
    author: Author | None = None
    create_time: Any = None
    content: dict[str, Any] | None = None
    metadata: Metadata | None = None
    recipient: str | None = None


class Node(Foreign):
    parent: str | None = None
    message: Message | None = None


class Conversation(Foreign):
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Any = None
    current_node: str | None = None
    is_archived: bool | None = None
    default_model_slug: str | None = None
    mapping: dict[str, Node | None] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any("current_node" in sample or {"mapping", "title"} <= sample.keys() or _tree(sample) for sample in samples)


def _tree(sample: dict[str, Any]) -> bool:
    nodes = sample.get("mapping")
    return isinstance(nodes, dict) and any(isinstance(node, dict) and "message" in node for node in nodes.values())


def read(source: Source) -> Iterator[Session]:
    for line, conversation in records(source, Conversation):
        at = started_at = moment(conversation.create_time)
        model = conversation.default_model_slug
        messages: list[NewMessage] = []
        for message in _visible_branch(conversation):
            at = moment(message.create_time) or at
            model = (message.metadata and message.metadata.model_slug) or model
            messages += _messages(message, at, source)
        described = head(
            NAME,
            conversation.conversation_id or conversation.id,
            messages,
            title=conversation.title,
            started_at=started_at,
            model=model,
            archived=bool(conversation.is_archived),
        )
        yield Session(described, messages, source.place(line))


def _visible_branch(conversation: Conversation) -> list[Message]:
    nodes = {id: node for id, node in (conversation.mapping or {}).items() if node}
    messages = {id: node.message for id, node in nodes.items() if node.message}
    parents = {id: node.parent for id, node in nodes.items()}
    branch = visible_branch(
        parents, conversation.current_node, lambda id: moment(id in messages and messages[id].create_time)
    )
    return [messages[id] for id in branch if id in messages]


def _messages(message: Message, at: int | None, source: Source) -> list[NewMessage]:
    author, metadata, content = message.author or Author(), message.metadata or Metadata(), message.content or {}
    kind, role = content.get("content_type"), role_of(author.role or "")
    if metadata.is_visually_hidden_from_conversation or kind in _NOT_CONVERSATION:
        source.leave_out("hidden message")
        return []
    if role is None:
        source.drop("message of role", author.role, content)
        return []
    text = _text(content, source)
    if kind == "thoughts":
        return said(role, text, at, "thinking")
    if role == "assistant" and text and message.recipient not in (None, "all"):
        return called(message.recipient, text, at)
    if role == "tool" and (kind == "system_error" or (metadata.aggregate_result or {}).get("in_kernel_exception")):
        return answered(author.name, text, at, failed=True)
    # The export has the names of attached files, but not their text.
    files = "\n".join(as_text(file.get("name")) for file in metadata.attachments or ())
    return said(role, text, at, author.name) + said(role, files, at, "attachments")


def _text(content: Any, source: Source) -> str:
    if not isinstance(content, dict):
        return as_text(content)
    parts = content.get("parts", content.get("thoughts"))
    if not isinstance(parts, list):
        parts = [content[field] for field in _TEXT_FIELDS if isinstance(content.get(field), str)]
        if not parts and content:
            source.drop("block of type", content.get("content_type"), content)
    return "\n".join(filter(None, [_text(part, source) for part in parts]))
