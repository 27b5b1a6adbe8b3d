"""Publications: batches of messages, each session retained whole or refused."""

from dataclasses import dataclass, field

from msgspec import Raw

from service import outlines
from service.errors import Conflict, Invalid
from service.keys import Caller
from service.log import contexts, descriptions, messages, rows
from service.log.descriptions import Checked
from service.log.incoming import ABSENT, NewSession, Publication
from service.log.messages import Slice
from service.log.rows import Session
from service.log.sequence import Write, writing
from service.stores import Stores
from service.structs.answers import Published, Refused, Retained
from service.structs.times import now_millis
from service.vocabulary import Vocabulary

REMEDIES = {
    "position_conflict": "another message is retained at one of its positions. Publish the branch as a new session",
    "position_gap": "`from` skips a position. Send the missing messages first",
    "history_required": "its start is not retained. Publish from position 1, or import the history of its root",
    "deleted": 'it was deleted. To retain it anew, say "recreate": true',
    "access_mismatch": "it asks for narrower access than the session has. PATCH the session first",
}


@dataclass
class Batch:
    """The rows that a write adds and changes."""

    created: list[Session] = field(default_factory=list)
    changed: list[Session] = field(default_factory=list)
    contexts: list[tuple[Session, int, Raw]] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)

    def create(self, write: Write, sent: NewSession, deleted: Session | None, now: int) -> Session:
        if deleted is not None:
            deleted.state = "recreated"
            self.changed.append(deleted)
        session = descriptions.create(write, sent, now)
        self.created.append(session)
        if sent.context != ABSENT:
            self.contexts.append((session, 0, sent.context))
        return session

    async def store(self, write: Write) -> None:
        if not (self.created or self.changed):
            return
        size = await messages.append(write, self.slices) if self.slices else 0
        await rows.update(write, self.changed)
        await rows.insert(write, self.created)
        await contexts.record(write, self.contexts)
        await write.advance([one.session.number for one in self.slices if one.session.admitted], size)


async def publish(stores: Stores, caller: Caller, publication: Publication, vocabulary: Vocabulary) -> Published:
    now = now_millis()
    checked_by_key = _check(caller, publication, vocabulary, now)
    batch = Batch()
    retained, refused = [], []
    async with writing(stores.db, caller) as write:
        known = await rows.access_by_source_id(write, list(checked_by_key))
        conflicts = await messages.find_conflicts(
            write,
            [_slice(checked_by_key[key], session) for key, session in known.items() if session.state == "admitted"],
        )
        for index, (key, checked) in enumerate(checked_by_key.items()):
            sent, session = checked.sent, known.get(key)
            if reason := _refusal(checked, session, conflicts, f"sessions[{index}]."):
                refused.append(Refused(sent.chat_session_id, reason))
                continue
            ignored = []
            if session is None or session.state == "deleted":
                session = batch.create(write, sent, session, now)
                session.state, session.admitted = "admitted", write.sequence
            else:
                ignored = await descriptions.find_ignored(write, sent, session)
            added = _slice(checked, session)
            if count := added.new:
                batch.slices.append(added)
                if session.message_count:
                    batch.changed.append(session)
            retained.append(Retained(session.id, sent.chat_session_id, session.message_count + count, ignored, count))
        await batch.store(write)
    if refused:
        first = refused[0]
        raise Conflict(
            first.reason,
            f"{len(refused)} of {len(checked_by_key)} sessions were refused, and the others retained. "
            f"The first is {first.chat_session_id!r}: {REMEDIES[first.reason]}.",
            refused=refused,
            sequence=write.head,
            sessions=retained,
        )
    return Published(write.head, retained)


def _check(
    caller: Caller, publication: Publication, vocabulary: Vocabulary, now: int
) -> dict[tuple[str, str], Checked]:
    outlines.check_count(len(publication.sessions))
    checked_by_key = {}
    for index, sent in enumerate(publication.sessions):
        if sent.messages == ABSENT:
            raise Invalid(f"sessions[{index}].messages", "this is required")
        checked = descriptions.check(sent, caller, vocabulary, f"sessions[{index}].", now)
        if checked.key in checked_by_key:
            raise Invalid(f"sessions[{index}].chatSessionId", "it is in this request twice. Send its messages together")
        checked_by_key[checked.key] = checked
    return checked_by_key


def _slice(checked: Checked, session: Session) -> Slice:
    return Slice(session, checked.position, checked.messages)


def _refusal(checked: Checked, session: Session | None, conflicts: set[int], path: str) -> str | None:
    sent, position = checked.sent, checked.position
    if session is not None and session.state == "deleted" and not sent.recreate:
        return "deleted"
    if session is None or session.state == "deleted":
        if position == 1 and not checked.messages:
            raise Invalid(f"{path}messages", "a new session needs its first message")
        return "history_required" if position > 1 else None
    if session.state != "admitted":
        return "history_required"
    descriptions.check_access(session.source_type, sent.visibility, sent.readers, path)
    if position > session.message_count + 1:
        return "position_gap"
    if session.number in conflicts:
        return "position_conflict"
    if _slice(checked, session).new and descriptions.asks_for_narrower_access(sent, session):
        return "access_mismatch"
    return None
