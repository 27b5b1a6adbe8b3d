"""Publications: batches of messages, each session retained whole or refused."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from service.access import rules
from service.access.keys import Caller
from service.errors import Conflict, Invalid
from service.sessions import descriptions, messages, retention
from service.sessions.descriptions import Checked
from service.sessions.group_commit import GroupCommit
from service.sessions.messages import Slice
from service.sessions.vocabulary import Vocabulary
from service.sessions.writes import Session, SourceId, Write, writing
from service.storage.stores import Stores
from service.wire.answers import Published, Refused, Retained
from service.wire.bodies import NewSession, Publication
from service.wire.times import now_millis

MOST_GROUPED_ROWS = 200
"""Sessions and messages. A larger publication gains nothing from sharing a transaction."""

REMEDIES = {
    "position_conflict": "another message is retained at one of its positions. Publish the branch as a new session",
    "position_gap": "`from` skips a position. Send the missing messages first",
    "history_required": "its start is not retained. Publish from position 1, or import the history of its root",
    "deleted": 'it was deleted. To retain it anew, say "recreate": true',
    "access_mismatch": "it asks for narrower access than the session has. PATCH the session first",
    "expired": "its last activity is older than the project's retention. `backscroll admin retention` sets that",
}


class Outcome(NamedTuple):
    retained: list[Retained]
    refused: list[Refused]
    sequence: int


_GROUPS = GroupCommit[Sequence[Checked], Outcome]()


async def publish(stores: Stores, caller: Caller, publication: Publication, vocabulary: Vocabulary) -> Published:
    checked = check(caller, publication.sessions, vocabulary)
    rules.require_own_key(caller)

    async def commit(group: Sequence[Sequence[Checked]]) -> list[Outcome]:
        async with writing(stores.db, caller) as write:
            return await retain(write, caller, group)

    if sum(1 + len(one.messages) for one in checked) > MOST_GROUPED_ROWS:
        [(retained, refused, sequence)] = await commit([checked])
    else:
        writer, names = (caller.project, caller.member, caller.publisher), {one.source_id for one in checked}
        async with stores.db.write_deadline():
            retained, refused, sequence = await _GROUPS.submit(writer, checked, names, commit)
    if refused:
        first = refused[0]
        raise Conflict(
            first.reason,
            f"{len(refused)} of {len(checked)} sessions were refused, and the others retained. "
            f"The first is {first.chat_session_id!r}: {REMEDIES[first.reason]}.",
            refused=refused,
            sequence=sequence,
            sessions=retained,
        )
    return Published(sequence=sequence, sessions=retained)


def check(caller: Caller, sessions: Sequence[NewSession], vocabulary: Vocabulary) -> list[Checked]:
    """Do all that needs no lock."""
    now = now_millis()
    checked: dict[SourceId, Checked] = {}
    for index, sent in enumerate(sessions):
        if sent.messages is None:
            raise Invalid(f"sessions[{index}].messages", "this is required")
        one = descriptions.check(sent, caller, vocabulary, f"sessions[{index}].", now)
        if checked.setdefault(one.source_id, one) is not one:
            raise Invalid(f"{one.path}chatSessionId", "it is in this request twice. Send its messages together")
    return list(checked.values())


async def retain(write: Write, caller: Caller, publications: Sequence[Sequence[Checked]]) -> list[Outcome]:
    """Store what is new in each session that is not refused. Each publication takes a sequence, and none may name
    another's session."""
    every = [checked for publication in publications for checked in publication]
    known = await write.by_source_id([checked.source_id for checked in every])
    for session in known.values():
        rules.require_change(caller, session, can_read=session.readable)
    resent = [one.slice_of(found) for one in every if (found := known.get(one.source_id)) and found.state == "admitted"]
    conflicts = await messages.find_conflicts(write, resent)

    outcomes, slices = [], []
    for publication in publications:
        retained, refused = [], []
        for checked in publication:
            found = known.get(checked.source_id)
            if reason := _refusal(write, checked, found, conflicts):
                refused.append(Refused(chat_session_id=checked.sent.chat_session_id, reason=reason))
            else:
                answer, new = _stage(write, caller, checked, found)
                retained.append(answer)
                slices += [new] if new.messages else []
        outcomes.append(Outcome(retained, refused, write.end_sequence()))
    await write.save(await messages.append(write, slices))
    return outcomes


def _stage(write: Write, caller: Caller, checked: Checked, found: Session | None) -> tuple[Retained, Slice]:
    """Return the answer for one session, and the messages that it has yet to get."""
    if found is None or found.erased:
        session, ignored = descriptions.create(write, caller, checked, found), []
        session.state, session.admitted = "admitted", write.sequence
    else:
        session = replace(found, metadata=found.metadata | descriptions.added_metadata(checked.sent, found))
        ignored = descriptions.find_ignored(checked, session)
        if session != found or checked.slice_of(session).new().messages:
            write.change(found, session)
    new = checked.slice_of(session).new()
    added = len(new.messages)
    count, source_id = session.message_count + added, session.chat_session_id
    return Retained(id=session.id, chat_session_id=source_id, message_count=count, ignored=ignored, added=added), new


def _refusal(write: Write, checked: Checked, session: Session | None, conflicts: set[int]) -> str | None:
    sent = checked.sent
    if session is None or session.erased:
        limit = retention.cutoff(write.retention_days)
        if (
            limit is not None
            and checked.messages
            and messages.last_activity(checked.messages, checked.active_at) < limit
        ):
            return "expired"
        if session is not None and not sent.recreate:
            return "deleted"
        if checked.position == 1 and not checked.messages:
            raise Invalid(f"{checked.path}messages", "a new session needs its first message")
        return "history_required" if checked.position > 1 else None
    if session.state != "admitted":
        return "history_required"
    descriptions.check_access(session.source_type, sent.visibility, sent.readers, checked.path)
    if checked.position > session.message_count + 1:
        return "position_gap"
    if session.number in conflicts:
        return "position_conflict"
    if checked.slice_of(session).new().messages and descriptions.asks_for_narrower_access(sent, session):
        return "access_mismatch"
    return None
