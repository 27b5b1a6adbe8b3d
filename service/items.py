"""Presents a session's row as an item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from service.keys import Caller
from service.structs.answers import Item, Link
from service.structs.common import ParentRef
from service.vocabulary import Vocabulary, spelled_parent, spelled_source_type

_NAMES = (
    "id", "chat_session_id", "owner", "source_type", "origin", "status", "synthetic", "lock_reason", "title",
    "opening_preview", "shared", "started_at", "last_activity_at", "model_id", "message_count", "parent_ref",
    "user_messages", "tool_calls", "input_tokens", "output_tokens",
)  # fmt: skip
COLUMNS = ", ".join(f"s.{name}" for name in _NAMES)

_PARENT: msgspec.json.Decoder[ParentRef] = msgspec.json.Decoder(ParentRef)


class View(NamedTuple):
    """How a caller sees the service: the address that links start with, and the spelling."""

    base_url: str = ""
    vocabulary: Vocabulary = 1


def to_item(row: Sequence[Any], caller: Caller, view: View) -> Item:
    """Present a row that starts with `COLUMNS`. Positional access makes this several times faster."""
    (
        session_id, chat_session_id, owner, source_type, origin, status, synthetic, lock_reason, title, opening, shared,
        started_at, last_activity_at, model_id, message_count, parent, user_messages, tool_calls, tokens_in, tokens_out,
    ) = row[: len(_NAMES)]  # fmt: skip
    path = f"/sessions/{session_id}?project={caller.project_id}"
    return Item(
        session_id,
        chat_session_id,
        caller.project_id,
        owner,
        spelled_source_type(source_type, view.vocabulary),
        origin,
        status,
        synthetic,
        lock_reason,
        title,
        opening,
        None if source_type != "direct" else "project" if shared else "private",
        owner == caller.member,
        started_at,
        last_activity_at,
        model_id,
        message_count,
        parent and spelled_parent(_PARENT.decode(parent), view.vocabulary),
        Link(path, view.base_url + path),
        user_messages or None,
        tool_calls or None,
        tokens_in,
        tokens_out,
    )
