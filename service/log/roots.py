"""Roots: conversations older than their retention, which stay unadmitted until their whole history is imported."""

from service.errors import Conflict, Invalid
from service.keys import Caller
from service.log import changes, descriptions, messages, rows
from service.log.incoming import History, NewSession, read_messages
from service.log.messages import Slice
from service.log.publications import REMEDIES, Batch
from service.log.sequence import writing
from service.stores import Stores
from service.structs.answers import Committed, Registered
from service.structs.times import now_millis
from service.vocabulary import Vocabulary


async def register(stores: Stores, caller: Caller, sent: NewSession, vocabulary: Vocabulary) -> Registered:
    now = now_millis()
    _, key, position, tail = descriptions.check(sent, caller, vocabulary, "", now)
    if tail and position == 1:
        raise Invalid("from", "a root's tail starts above position 1. Send a whole conversation to /publications")
    batch = Batch()
    async with writing(stores.db, caller) as write:
        session = (await rows.access_by_source_id(write, [key])).get(key)
        if session is not None and session.state == "deleted" and not sent.recreate:
            raise Conflict("deleted", f"The session was refused: {REMEDIES['deleted']}.")
        if session is None or session.state == "deleted":
            session = batch.create(write, sent, session, now)
        elif tail and session.state == "root":
            batch.changed.append(session)
        elif tail and session.state == "admitted":
            raise Conflict("already_admitted", "The session is admitted. Send its messages to /publications.")
        if tail and session.state == "root":
            session.state = "partial"
            batch.slices.append(Slice(session, position, tail))
        await batch.store(write)
    return Registered(session.id)


async def import_history(stores: Stores, caller: Caller, session_id: str, history: History) -> Committed:
    sent = read_messages(history.messages, "messages", now_millis())
    async with writing(stores.db, caller) as write:
        session = await rows.access_by_id(write, session_id)
        _check_length(len(sent), history.total, stores.settings.history_limit)
        whole = Slice(session, 1, sent)
        if session.state == "partial":
            raise Conflict(
                "partial_root",
                "The root holds a tail of messages, so it cannot be admitted. Delete it and register it without one.",
            )
        if session.admitted is not None:
            if history.total > session.message_count or await messages.find_conflicts(write, [whole]):
                raise Conflict(
                    "position_conflict",
                    "The session is admitted, with another history. Send new messages to /publications.",
                )
            return Committed(session.admitted)
        await changes.record(write, session)  # Its number is old, so nothing else tells a search that it came late.
        session.state, session.admitted = "admitted", write.sequence
        await Batch(changed=[session], slices=[whole]).store(write)
    return Committed(write.head)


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
