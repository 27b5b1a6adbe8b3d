"""Changes to sessions' titles, status, access, tags, metadata and context, and their deletion."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import ARRAY, Integer, Table, any_, bindparam, delete, update

from service.access import rules
from service.access.keys import Caller
from service.errors import Invalid, NotFound, ServiceError
from service.sessions import contexts
from service.sessions.descriptions import check_access, distinct
from service.sessions.ids import session_number
from service.sessions.writes import Session, Write, writing
from service.storage import tables, vectors
from service.storage.stores import Stores
from service.wire import limits
from service.wire.answers import BulkChanged, Committed, Skipped
from service.wire.bodies import BulkChange, Change, SessionPatch
from service.wire.times import now_millis

REMEMBER_DELETED_MILLISECONDS = 60 * 60 * 1000
"""How long `changes` keeps a deleted session's tags and metadata, by which open traversals tell if it was theirs."""

_TAGGING = {"add_tags", "remove_tags"}
_SHARING = {"visibility", "readers", "add_readers", "remove_readers"}


def _of_sessions(table: Table) -> rules.Condition:
    numbers = bindparam("numbers", type_=ARRAY(Integer))
    return (table.c.project == bindparam("in_project")) & (table.c.number == any_(numbers))


_DELETE_TEXT = [
    delete(table).where(_of_sessions(table))
    for table in (tables.messages, tables.notes, tables.contexts, tables.redactions)
]
_DELETE_ROOTS = delete(tables.sessions).where(_of_sessions(tables.sessions), tables.sessions.c.admitted.is_(None))
_UPDATE_CHANGES = update(tables.changes).where(_of_sessions(tables.changes))
_f = tables.otel_fingerprints
_BLUR_FINGERPRINTS = update(_f).where(_of_sessions(_f)).values(digest=_f.c.outline, exchange=_f.c.exchange_outline)
FORGOTTEN = dict.fromkeys([*tables.FORGETTABLE, "erase_at"]) | {"forgotten": True}


async def patch(stores: Stores, caller: Caller, session_id: str, sent: SessionPatch) -> Committed:
    given = sent.model_fields_set
    context = contexts.check(sent.context or {}, "context")
    async with writing(stores.db, caller) as write:
        before = await write.by_id(session_id)
        _authorize(caller, before, given)
        check_access(before.source_type, sent.visibility if "visibility" in given else None, sent.readers)
        after = replace(
            before,
            title=sent.title if "title" in given else before.title,
            status=sent.status if "status" in given else before.status,
            shared=sent.visibility == "project" if "visibility" in given else before.shared,
            readers=distinct(sent.readers) if "readers" in given else before.readers,
            lock_reason=sent.lock_reason if "lock_reason" in given else before.lock_reason,
            metadata=sent.metadata or {} if "metadata" in given else before.metadata,
        )
        if after != before:
            write.change(before, after)
        if "context" in given and contexts.canonical(context) != contexts.canonical(before.context):
            write.set_context(before, context)
        await write.save()
    return Committed(sequence=write.head)


async def change_one(stores: Stores, caller: Caller, session_id: str, change: Change) -> Committed:
    """Make a change to one session, and raise where `change_many` would skip it."""
    async with writing(stores.db, caller) as write:
        before = await write.by_id(session_id)
        await _store(write, change, [(before, _changed(caller, before, change))])
    return Committed(sequence=write.head)


async def change_many(stores: Stores, caller: Caller, change: BulkChange) -> BulkChanged:
    if not _asked(change):
        raise Invalid("body", "it names no change. Give one, such as `addTags`, `status` or `delete`")
    if change.delete and _asked(change) != {"delete"}:
        raise Invalid("delete", "it cannot be given together with another change")
    numbers = []
    for session_id in change.ids:
        with suppress(NotFound):
            numbers.append(session_number(session_id))
    pairs, skipped = [], []
    async with writing(stores.db, caller) as write:
        found = {session.id: session for session in await write.by_number(numbers) if not session.erased}
        for session_id in distinct(change.ids):
            try:
                if session_id not in found:
                    raise rules.no_such_session()
                pairs.append((found[session_id], _changed(caller, found[session_id], change)))
            except ServiceError as error:
                skipped.append(Skipped(id=session_id, code=error.code, message=str(error)))
        changed = await _store(write, change, pairs)
    return BulkChanged(sequence=write.head, changed=changed, skipped=skipped)


def _asked(change: Change) -> set[str]:
    return {name for name, value in change if value is not None and value is not False} - {"ids"}


def _authorize(caller: Caller, session: Session, fields: set[str]) -> None:
    if not (session.readable and fields and fields <= _TAGGING):
        rules.require_change(caller, session, can_read=session.readable)
    if fields & _SHARING:
        rules.require_share(caller, session)


def _changed(caller: Caller, before: Session, change: Change) -> Session:
    _authorize(caller, before, _asked(change))
    check_access(before.source_type, change.visibility, change.add_readers)
    return replace(
        before,
        title=before.title if change.title is None else change.title,
        status=change.status or before.status,
        shared=before.shared if change.visibility is None else change.visibility == "project",
        readers=_edited("readers", before.readers, change.add_readers, change.remove_readers, limits.READERS),
        tags=_edited("tags", before.tags, change.add_tags, change.remove_tags, limits.TAGS),
    )


def _edited(field: str, names: list[str], added: list[str] | None, removed: list[str] | None, most: int) -> list[str]:
    unwanted = set(removed or ())
    edited = [name for name in distinct(names + (added or [])) if name not in unwanted]
    if len(edited) > most:
        raise Invalid(field, f"a session may have {most:,} {field}. Remove some first")
    return edited


async def _store(write: Write, change: Change, pairs: Sequence[tuple[Session, Session]]) -> int:
    if change.delete:
        await erase(write, [before for before, _ in pairs])
        return len(pairs)
    differing = [(before, after) for before, after in pairs if after != before]
    for before, after in differing:
        write.change(before, after)
    await write.save()
    return len(differing)


async def erase(write: Write, sessions: Sequence[Session], *, at_once: bool = False) -> None:
    """Delete sessions. Every way in which a session goes leads here. `at_once` has `changes` forget their values now.

    An admitted session keeps a row, which refuses a late retry and tells a traversal whether its filters had matched.
    """
    if not sessions:
        return
    for session in sessions:
        blank = replace(session, title=None, opening_preview="", lock_reason=None, parent_ref=None, origin=None)
        write.change(session, replace(blank, state="deleted", tags=[], metadata={}, tools=[]))
    await write.save()
    these = {"in_project": write.project, "numbers": [session.number for session in sessions]}
    for statement in (*_DELETE_TEXT, _DELETE_ROOTS):
        await write.connection.execute(statement, these)
    later = dict.fromkeys(tables.GONE_AT_DELETION) | {"erase_at": now_millis() + REMEMBER_DELETED_MILLISECONDS}
    await write.connection.execute(_UPDATE_CHANGES, these | (FORGOTTEN if at_once else later))
    await erase_copies(write, [session.number for session in sessions])


async def erase_copies(write: Write, numbers: list[int]) -> None:
    """Erase what other tables derive from these sessions' text. Both a deletion and a redaction end here."""
    await write.connection.execute(_BLUR_FINGERPRINTS, {"in_project": write.project, "numbers": numbers})
    await vectors.forget(write.connection, write.project, numbers)
