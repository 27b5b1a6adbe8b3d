"""The descriptive fields of a session: checking them, creating a session from them, and comparing them with one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from service.access import rules
from service.access.keys import Caller
from service.errors import Invalid
from service.sessions import contexts, messages
from service.sessions.ids import new_session_id
from service.sessions.messages import Slice
from service.sessions.vocabulary import Vocabulary, stored_parent, stored_source_type
from service.sessions.writes import Session, SourceId, Write
from service.wire import limits
from service.wire.bodies import NewMessage, NewSession
from service.wire.common import SourceType, Visibility
from service.wire.redacted import REDACTED
from service.wire.times import now_millis

_LAST_POSITION = 2**31 - 1
_SOURCE_ID_BYTES = 2_000


class Checked(NamedTuple):
    """A session as it was sent, with the stored form of the fields that have another."""

    sent: NewSession
    path: str
    """Starts the names of its fields in an error, as in `sessions[2].`."""
    source_id: SourceId
    position: int
    messages: Sequence[NewMessage]
    source_type: SourceType | None
    parent_ref: str | None
    parent_ids: list[str] | None
    started_at: int | None
    active_at: int | None
    context: str | None

    def slice_of(self, session: Session) -> Slice:
        return Slice(session, self.position, self.messages, self.active_at)


def check(sent: NewSession, caller: Caller, vocabulary: Vocabulary, path: str, now: int) -> Checked:
    """Refuse what is wrong whatever is retained."""

    def read_time(value: float | str | None, field: str) -> int | None:
        return None if value is None else messages.read_time(value, path + field)

    position, added = sent.start or 1, sent.messages or []
    messages.check(added, f"{path}messages", now)
    if position + len(added) > _LAST_POSITION:
        raise Invalid(f"{path}from", f"positions end at {_LAST_POSITION:,}")
    source_id = SourceId(rules.choose_owner(caller, sent.owner), sent.chat_session_id)
    if len("".join(source_id).encode()) > _SOURCE_ID_BYTES:
        raise Invalid(f"{path}chatSessionId", "it may have 2,000 bytes together with `owner`. Use a shorter one")
    source_type = sent.source_type and stored_source_type(sent.source_type, vocabulary, f"{path}sourceType")
    check_access(source_type or "direct", sent.visibility, sent.readers, path)
    parent = sent.parent_ref and stored_parent(sent.parent_ref, vocabulary, f"{path}parentRef.kind")
    return Checked(
        *(sent, path, source_id, position, added, source_type),
        parent_ref=parent.model_dump_json() if parent else None,
        parent_ids=[value for name, value in parent if value and name.endswith("_id")] if parent else None,
        started_at=read_time(sent.started_at, "startedAt"),
        active_at=read_time(sent.last_activity_at, "lastActivityAt"),
        context=None if sent.context is None else contexts.check(sent.context, f"{path}context"),
    )


def check_access(
    source_type: SourceType, visibility: Visibility | None, readers: Sequence[str] | None, path: str = ""
) -> None:
    if source_type != "direct" and (visibility == "private" or readers):
        field = "visibility" if visibility == "private" else "readers"
        raise Invalid(path + field, f"only a `direct` session can be private, and this one is `{source_type}`")


def distinct(names: Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys(names or ()))


def create(write: Write, caller: Caller, checked: Checked, deleted: Session | None) -> Session:
    """Stage a new session, as a root. It takes over the source id of a deleted one."""
    if deleted is not None:
        write.change(deleted, replace(deleted, state="recreated"))
    sent, number, now = checked.sent, write.take_number(), now_millis()
    source_type = checked.source_type or "direct"
    session = Session(
        project=write.project,
        number=number,
        id=new_session_id(number),
        chat_session_id=sent.chat_session_id,
        owner=checked.source_id.owner,
        by_publisher=caller.publisher,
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
        parent_ref=checked.parent_ref,
        parent_ids=checked.parent_ids,
        tags=distinct(sent.tags),
        metadata=sent.metadata or {},
        started_at=now if checked.started_at is None else checked.started_at,
        start_stated=checked.started_at is not None,
        last_activity_at=now,
        sequence=write.sequence,
    )
    write.add(session)
    if checked.context is not None:
        write.set_context(session, checked.context)
    return session


def asks_for_narrower_access(sent: NewSession, session: Session) -> bool:
    if sent.visibility == "project" or session.source_type != "direct":
        return False
    if session.shared:
        return sent.visibility == "private" or bool(sent.readers)
    return sent.readers is not None and not set(session.readers) <= {*sent.readers, session.owner}


def added_metadata(sent: NewSession, session: Session) -> dict[str, str]:
    """Return the pairs that a retained session gains. After a redaction it gains none: they may be what was removed."""
    if not sent.add_metadata or session.redacted:
        return {}
    lacking = [(key, value) for key, value in (sent.metadata or {}).items() if key not in session.metadata]
    return dict(lacking[: limits.METADATA_KEYS - len(session.metadata)])


def find_ignored(checked: Checked, session: Session) -> list[str]:
    """Name the descriptive fields that were sent with another value than the session has.

    A redacted field is left out, so that a source which corrects what differs does not put the text back.
    """
    sent = checked.sent
    metadata = (
        {key: session.metadata.get(key) for key in sent.metadata or ()} if sent.add_metadata else session.metadata
    )
    compared = {
        "title": (sent.title, session.title),
        "sourceType": (checked.source_type, session.source_type),
        "origin": (sent.origin, session.origin),
        "status": (sent.status, session.status),
        "synthetic": (sent.synthetic, session.synthetic),
        "lockReason": (sent.lock_reason, session.lock_reason),
        "visibility": (sent.visibility, "project" if session.shared else "private"),
        "readers": (None if sent.readers is None else set(sent.readers), set(session.readers)),
        "startedAt": (checked.started_at, session.started_at),
        "modelId": (sent.model_id, session.model_id),
        "parentRef": (checked.parent_ref, session.parent_ref),
        "metadata": (sent.metadata, metadata),
        "tags": (None if sent.tags is None else set(sent.tags), set(session.tags)),
    }
    if checked.context is not None:
        compared["context"] = contexts.canonical(checked.context), contexts.canonical(session.context)
    return [
        name
        for name, (asked, retained) in compared.items()
        if asked is not None and asked != retained and not (session.redacted and REDACTED in str(retained))
    ]
