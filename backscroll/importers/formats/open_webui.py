"""Open WebUI's export of chats."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.branches import visible_branch
from backscroll.importers.model import Session, charge, head, moment, voice
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "open-webui"
LABEL = "Open WebUI export"


class Message(Foreign):
    parentId: str | None = None
    role: str = "user"
    content: Any = None
    timestamp: Any = None
    model: str | None = None
    usage: Any = None


class History(Foreign):
    messages: dict[str, Message] | None = None
    currentId: str | None = None


class Chat(Foreign):
    """An export has the chat under `chat`. The oldest ones have it bare."""

    id: str | None = None
    title: str | None = None
    chat: "Chat | None" = None
    history: History | None = None
    messages: list[Message] | None = None
    created_at: Any = None
    archived: bool | None = None
    meta: dict[str, Any] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    wrapped = [sample["chat"] for sample in samples if isinstance(sample.get("chat"), dict)]
    return any(chat.keys() & {"history", "messages"} for chat in wrapped) or any(
        isinstance(history := sample.get("history"), dict) and "messages" in history for sample in samples
    )


def read(source: Source) -> Iterator[Session]:
    for line, record in records(source, Chat):
        chat, blocks = record.chat or record, Blocks(source)
        branch = _visible_branch(chat)
        messages: list[NewMessage] = []
        for message in branch:
            role, name = voice(message.role)
            messages += blocks.messages(role, message.content, moment(message.timestamp), name)
            match message.usage:
                case {"prompt_tokens": int(read), "completion_tokens": int(written)}:
                    charge(messages, read, written)
        described = head(
            NAME,
            record.id or chat.id,
            messages,
            title=record.title or chat.title,
            started_at=moment(record.created_at),
            model=next((message.model for message in branch if message.model), None),
            archived=bool(record.archived),
            tags=tags if isinstance(tags := (record.meta or {}).get("tags"), list) else (),
        )
        yield Session(described, messages, source.place(line))


def _visible_branch(chat: Chat) -> list[Message]:
    if not (chat.history and (tree := chat.history.messages)):
        return chat.messages or []
    parents = {id: message.parentId for id, message in tree.items()}
    return [tree[id] for id in visible_branch(parents, chat.history.currentId, lambda id: moment(tree[id].timestamp))]
