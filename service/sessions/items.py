"""Presents a session's row as an item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from service.access.keys import Caller
from service.sessions.resume import resume_command
from service.sessions.vocabulary import Vocabulary, spelled_parent, spelled_source_type
from service.storage.tables import sessions
from service.wire.answers import Item
from service.wire.common import ParentRef

COLUMNS = tuple(
    sessions.c[
        "id", "chat_session_id", "owner", "source_type", "origin", "status", "synthetic", "lock_reason", "title",
        "opening_preview", "shared", "started_at", "last_activity_at", "model_id", "message_count", "parent_ref",
        "tags", "metadata", "user_messages", "tool_calls", "input_tokens", "output_tokens",
    ]
)  # fmt: skip

PARENT: TypeAdapter[ParentRef] = TypeAdapter(ParentRef)


class View(NamedTuple):
    """How a caller sees the service: the address that links start with, and the spelling."""

    base_url: str = ""
    vocabulary: Vocabulary = 1


def to_item(row: Sequence[Any], caller: Caller, view: View, **more: object) -> Item:
    """Present a row that starts with `COLUMNS`, with any further fields of the item."""
    (
        session_id, chat_session_id, owner, source_type, origin, status, synthetic, lock_reason, title, opening, shared,
        started_at, last_activity_at, model_id, message_count, parent, tags, metadata,
        user_messages, tool_calls, input_tokens, output_tokens,
    ) = row[: len(COLUMNS)]  # fmt: skip
    path = f"/sessions/{session_id}?project={caller.project_id}"
    fields = {
        "id": session_id,
        "chatSessionId": chat_session_id,
        "projectId": caller.project_id,
        "owner": owner,
        "sourceType": spelled_source_type(source_type, view.vocabulary),
        "origin": origin,
        "status": status,
        "synthetic": synthetic,
        "lockReason": lock_reason,
        "title": title,
        "firstMessagePreview": opening,
        "visibility": None if source_type != "direct" else "project" if shared else "private",
        "ownedByViewer": owner == caller.member,
        "startedAt": started_at,
        "lastActivityAt": last_activity_at,
        "modelId": model_id,
        "messageCount": message_count,
        "parentRef": parent and spelled_parent(PARENT.validate_json(parent), view.vocabulary),
        "link": {"path": path, "url": view.base_url + path},
        "tags": tags,
        "metadata": metadata,
    }
    counters = {
        "cumulativeUserMessageCount": user_messages or None,
        "cumulativeToolCallCount": tool_calls or None,
        "cumulativeInputTokens": input_tokens,
        "cumulativeOutputTokens": output_tokens,
    }
    item = Item.model_validate(fields | {name: count for name, count in counters.items() if count is not None} | more)
    if origin and (command := resume_command(item)):
        item.resume_command = command
    return item
