"""The descriptive fields of a session: checking them, creating a session from them, and comparing them with one."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec

from service import access, parsing, vocabulary
from service.errors import Invalid
from service.ids import new_session_id
from service.keys import Caller
from service.log import contexts
from service.log.incoming import ABSENT, Messages, NewSession, read_messages
from service.log.rows import Session
from service.log.sequence import Write
from service.structs.common import Context, ParentRef, SourceType, Visibility

_LAST_POSITION = 2**31 - 1


class Checked(NamedTuple):
    sent: NewSession
    key: tuple[str, str]
    """The owner and the source's id."""
    position: int
    messages: Messages


def check(sent: NewSession, caller: Caller, spelling: vocabulary.Vocabulary, path: str, now: int) -> Checked:
    """Refuse what is wrong whatever is retained, and bring the rest to its stored form."""
    messages = Messages() if sent.messages == ABSENT else read_messages(sent.messages, f"{path}messages", now)
    sent.owner = access.choose_owner(caller, sent.owner)
    if sent.source_type is not None:
        sent.source_type = vocabulary.stored_source_type(sent.source_type, spelling, f"{path}sourceType")
        check_access(sent.source_type, sent.visibility, sent.readers, path)
    if sent.parent_ref is not None:
        sent.parent_ref = vocabulary.stored_parent(sent.parent_ref, spelling, f"{path}parentRef.kind")
    if sent.started_at is not None:
        sent.started_at = parsing.read_time(sent.started_at, f"{path}startedAt")
    if (sent.start or 1) + len(messages) > _LAST_POSITION:
        raise Invalid(f"{path}from", f"positions end at {_LAST_POSITION:,}")
    if len(f"{sent.owner}{sent.chat_session_id}".encode()) > 2_000:
        raise Invalid(f"{path}chatSessionId", "it may have 2,000 bytes together with `owner`. Use a shorter one")
    if sent.context != ABSENT:
        context = parsing.decode(memoryview(sent.context), Context, f"{path}context")
        sent.context = contexts.compact(context, f"{path}context")
    return Checked(sent, (sent.owner, sent.chat_session_id), sent.start or 1, messages)


def check_access(
    source_type: SourceType, visibility: Visibility | None, readers: Sequence[str] | None, path: str = ""
) -> None:
    if source_type != "direct" and (visibility == "private" or readers):
        field = "visibility" if visibility == "private" else "readers"
        raise Invalid(path + field, f"only a `direct` session can be private, and this one is `{source_type}`")


def create(write: Write, sent: NewSession, now: int) -> Session:
    """Make the row of a checked session, as a root. The caller stores it."""
    number = write.take_number()
    source_type = sent.source_type or "direct"
    started_at = cast(int, now if sent.started_at is None else sent.started_at)
    return Session(
        project=write.caller.project,
        number=number,
        id=new_session_id(number),
        chat_session_id=sent.chat_session_id,
        owner=cast(str, sent.owner),
        by_publisher=write.caller.publisher,
        state="root",
        shared=source_type != "direct" or sent.visibility == "project",
        readers=distinct(sent.readers),
        status=sent.status or "active",
        source_type=source_type,
        origin=sent.origin,
        synthetic=bool(sent.synthetic),
        lock_reason=sent.lock_reason,
        title=sent.title,
        model_id=sent.model_id,
        parent_ref=_encode_parent(sent.parent_ref),
        parent_ids=_parent_ids(sent.parent_ref) if sent.parent_ref else None,
        started_at=started_at,
        start_stated=sent.started_at is not None,
        last_activity_at=started_at,
        sequence=write.sequence,
    )


def distinct(readers: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(readers or ()))


def asks_for_narrower_access(sent: NewSession, session: Session) -> bool:
    if sent.visibility == "project" or session.source_type != "direct":
        return False
    if session.shared:
        return sent.visibility == "private" or bool(sent.readers)
    return sent.readers is not None and not set(session.readers) <= {*sent.readers, session.owner}


async def find_ignored(write: Write, sent: NewSession, session: Session) -> list[str]:
    """Name the descriptive fields that were sent with another value than the session has."""
    compared = {
        "title": (sent.title, session.title),
        "sourceType": (sent.source_type, session.source_type),
        "origin": (sent.origin, session.origin),
        "status": (sent.status, session.status),
        "synthetic": (sent.synthetic, session.synthetic),
        "lockReason": (sent.lock_reason, session.lock_reason),
        "visibility": (sent.visibility, "project" if session.shared else "private"),
        "readers": (None if sent.readers is None else set(sent.readers), set(session.readers)),
        "startedAt": (sent.started_at, session.started_at),
        "modelId": (sent.model_id, session.model_id),
        "parentRef": (_encode_parent(sent.parent_ref), session.parent_ref),
    }
    ignored = [name for name, (asked, retained) in compared.items() if asked is not None and asked != retained]
    if sent.context != ABSENT and await contexts.differs(write, session, sent.context):
        ignored.append("context")
    return ignored


def _encode_parent(parent: ParentRef | None) -> str | None:
    return None if parent is None else msgspec.json.encode(parent).decode()


def _parent_ids(parent: ParentRef) -> list[str]:
    return [value for name, value in msgspec.structs.asdict(parent).items() if value and name.endswith("_id")]
