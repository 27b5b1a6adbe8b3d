"""Gemini CLI's chats: one JSON object, or a header line and then a line for each message or its later state."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.logs import Log
from backscroll.importers.model import Broken, Session, answered, as_text, called, charge, moment, said
from backscroll.importers.records import Foreign, convert, records
from backscroll.importers.sources import Source
from service.wire.common import Role
from service.wire.requests import NewMessage

NAME = "gemini-cli"
LABEL = "Gemini CLI log"

_ROLES: dict[str, Role] = {
    "user": "user",
    "gemini": "assistant",
    "info": "system",
    "warning": "system",
    "error": "system",
}


class Message(Foreign):
    type: str
    content: Any = None
    timestamp: Any = None
    model: str | None = None
    thoughts: list[dict[str, Any]] | None = None
    toolCalls: list[dict[str, Any]] | None = None
    tokens: dict[str, int | None] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    def is_reply(message: Any) -> bool:
        return isinstance(message, dict) and message.get("type") == "gemini"

    lists = [sample["messages"] for sample in samples if isinstance(sample.get("messages"), list)]
    return any("projectHash" in sample for sample in samples) or any(is_reply(one) for each in lists for one in each)


def read(source: Source) -> Iterator[Session]:
    """Messages that were rewound stay: they were said, and their tools ran."""
    header: dict[str, Any] = {}
    latest: dict[object, Message] = {}
    for line, record in records(source, dict[str, Any], live=True):
        fields = convert(record.get("$set") or {}, dict[str, Any]) if "$set" in record else record
        is_message = "type" in fields
        header |= {} if is_message else fields
        for state in [fields] if is_message else header.pop("messages", None) or ():
            try:
                message = convert(state, Message)
                latest[as_text(state.get("id")) or len(latest)] = message
            except Broken as error:
                source.broken(line, error)
    log = Log(as_text(header.get("sessionId")) or None, title=as_text(header.get("summary")))
    log.started_at = moment(header.get("startTime"))
    log.model = next((message.model for message in latest.values() if message.model), None)
    log.parent = source.path.parent.name if header.get("kind") == "subagent" else None
    if source.tree.has(root := source.path.parent.parent / ".project_root"):
        log.cwd = next((each.head.strip() for each in source.neighbour(root)), None)
    blocks = Blocks(source)
    yield log.session(NAME, [one for message in latest.values() for one in _messages(message, blocks, source)], source)


def _messages(message: Message, blocks: Blocks, source: Source) -> list[NewMessage]:
    if (role := _ROLES.get(message.type)) is None:
        source.drop("record of type", message.type, message.content)
        return []
    at = moment(message.timestamp)
    thoughts = (as_text(one.get(part)) for one in message.thoughts or () for part in ("subject", "description"))
    messages = said(role, "\n".join(filter(None, thoughts)), at, "thinking")
    # A result stands in its call. A user line that repeats it adds nothing.
    parts = message.content if isinstance(message.content, list) else [message.content]
    messages += [one for one in blocks.parts(role, parts, at) if one.role != "tool"]
    for call in message.toolCalls or ():
        tool, failed = as_text(call.get("name")), call.get("status") == "error"
        output = "\n".join(one.content for one in blocks.parts("tool", call.get("result"), at))
        messages += called(tool, call.get("args"), at) + answered(tool, output, at, failed=failed)
    if tokens := message.tokens:
        charge(messages, tokens.get("input") or 0, (tokens.get("output") or 0) + (tokens.get("thoughts") or 0))
    return messages
