"""Claude.ai's data export."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.blocks import Blocks
from backscroll.importers.branches import linked, visible_branch
from backscroll.importers.model import Broken, Session, head, moment, said, voice
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "claude-ai"
LABEL = "Claude.ai export"


class Attachment(Foreign):
    file_name: str | None = None
    extracted_content: str | None = None


class Message(Foreign):
    uuid: str | None = None
    parent_message_uuid: str | None = None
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
    current_leaf_message_uuid: str | None = None
    # Only the manifest of an export in several zips has these.
    data_files: list[Any] | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any("chat_messages" in sample or _is_manifest(sample) for sample in samples)


def _is_manifest(sample: dict[str, Any]) -> bool:
    return isinstance(files := sample.get("data_files"), list) and "export_url" in str(files)


def read(source: Source) -> Iterator[Session]:
    for line, conversation in records(source, Conversation):
        if conversation.data_files:
            if source.named or not any(file.suffix == ".zip" for file in source.tree.files(source.path.parent)):
                raise Broken("is a manifest, which only links the export's zips. Download them, and import those")
            source.may_be_empty = True
            continue
        at = started_at = moment(conversation.created_at)
        blocks = Blocks(source)
        messages: list[NewMessage] = []
        discarded: list[NewMessage] = []
        for message, visible in _turns(conversation):
            role, name = voice(message.sender or "")
            at = moment(message.created_at) or at
            if not visible:
                source.leave_out("discarded retry")
            kept = messages if visible else discarded
            # `text` has a placeholder wherever `content` has a tool call, but older exports have nothing else.
            kept += blocks.messages(role, message.content, at, name) or said(role, message.text, at, name)
            for attachment in message.attachments or ():
                kept += said(role, attachment.extracted_content, at, attachment.file_name or "attachment")
        described = head(
            NAME, conversation.uuid, messages, title=conversation.name, started_at=started_at, model=conversation.model
        )
        yield Session(described, messages, source.place(line), set_aside=discarded)


def _turns(conversation: Conversation) -> list[tuple[Message, bool]]:
    """Each message, and whether it is on the visible branch."""
    turns = {message.uuid or str(index): message for index, message in enumerate(conversation.chat_messages or ())}
    if not any(message.parent_message_uuid for message in turns.values()):
        return [(message, True) for message in conversation.chat_messages or ()]
    parents = linked([(id, message.parent_message_uuid) for id, message in turns.items()])
    visible = set(
        visible_branch(parents, conversation.current_leaf_message_uuid, lambda id: moment(turns[id].created_at))
    )
    return [(message, id in visible) for id, message in turns.items()]
