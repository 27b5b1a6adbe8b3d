"""Claude.ai's data export."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.model import Session, head, moment, said, voice
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "claude-ai"
LABEL = "Claude.ai export"


class Attachment(Foreign):
    file_name: str | None = None
    extracted_content: str | None = None


class Message(Foreign):
    sender: str | None = None
    text: str | None = None
    content: Any = None
    created_at: Any = None
    attachments: list[Attachment] | None = None


class Conversation(Foreign):
    uuid: str | None = None
    name: str | None = None
    created_at: Any = None
    model: str | None = None
    chat_messages: list[Message] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any("chat_messages" in sample for sample in samples)


def read(source: Source) -> Iterator[Session]:
    for line, conversation in records(source, Conversation):
        at = started_at = moment(conversation.created_at)
        blocks = Blocks(source)
        messages: list[NewMessage] = []
        for message in conversation.chat_messages or ():
            role, name = voice(message.sender or "")
            at = moment(message.created_at) or at
            # `text` has a placeholder wherever `content` has a tool call, but older exports have nothing else.
            messages += blocks.messages(role, message.content, at, name) or said(role, message.text, at, name)
            for attachment in message.attachments or ():
                messages += said(role, attachment.extracted_content, at, attachment.file_name or "attachment")
        described = head(
            NAME, conversation.uuid, messages, title=conversation.name, started_at=started_at, model=conversation.model
        )
        yield Session(described, messages, source.place(line))
