"""Roots: conversations that began before they were retained, which stay unadmitted until their history is imported."""

from dataclasses import replace

from service.access import rules
from service.access.keys import Caller
from service.errors import Conflict, Invalid
from service.sessions import descriptions, messages
from service.sessions.messages import Slice
from service.sessions.publications import REMEDIES
from service.sessions.vocabulary import Vocabulary
from service.sessions.writes import writing
from service.storage.stores import Stores
from service.wire.answers import Committed, Registered
from service.wire.bodies import History, NewSession
from service.wire.times import now_millis


async def register(stores: Stores, caller: Caller, sent: NewSession, vocabulary: Vocabulary) -> Registered:
    checked = descriptions.check(sent, caller, vocabulary, "", now_millis())
    tail = checked.messages
    if tail and checked.position == 1:
        raise Invalid("from", "a root's tail starts above position 1. Send a whole conversation to /publications")
    async with writing(stores.db, caller) as write:
        session = (await write.by_source_id([checked.source_id])).get(checked.source_id)
        if session is not None:
            rules.require_change(caller, session, can_read=session.readable)
            if session.erased and not sent.recreate:
                raise Conflict("deleted", f"The session was refused: {REMEDIES['deleted']}.")
        if session is None or session.erased:
            session = descriptions.create(write, caller, checked, session)
        elif tail and session.state == "admitted":
            raise Conflict("already_admitted", "The session is admitted. Send its messages to /publications.")
        elif tail and session.state == "root":
            write.change(session, session)
        if tail and session.state == "root":
            session.state = "partial"
            await messages.append(write, [checked.slice_of(session)])
        await write.save()
    return Registered(id=session.id)


async def import_history(stores: Stores, caller: Caller, session_id: str, history: History) -> Committed:
    messages.check(history.messages, "messages", now_millis())
    async with writing(stores.db, caller) as write:
        root = await write.by_id(session_id)
        rules.require_change(caller, root, can_read=root.readable)
        _check_length(len(history.messages), history.total, stores.settings.history_limit)
        if root.state == "partial":
            raise Conflict(
                "partial_root",
                "The root holds a tail of messages, so it cannot be admitted. Delete it and register it without one.",
            )
        if root.admitted is not None:
            whole = Slice(root, 1, history.messages)
            if history.total > root.message_count or await messages.find_conflicts(write, [whole]):
                raise Conflict(
                    "position_conflict",
                    "The session is admitted, with another history. Send new messages to /publications.",
                )
            return Committed(sequence=root.admitted)
        session = replace(root, state="admitted", admitted=write.sequence)
        write.change(root, session)
        await write.save(await messages.append(write, [Slice(session, 1, history.messages)]))
    return Committed(sequence=write.head)


def _check_length(count: int, total: int, limit: int) -> None:
    if max(count, total) > limit:
        raise Conflict(
            "history_too_long",
            f"A root's history may have {limit} messages. Delete the root and publish the session from position 1.",
        )
    if count != total:
        raise Invalid("total", f"it says {total}, but {count} messages were sent. Send the complete history")
    if not count:
        raise Invalid("messages", "a session is admitted with its first message, so send at least one")
