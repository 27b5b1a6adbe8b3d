"""Changes to a session's title, status, access and context, and its deletion."""

from msgspec import UNSET, structs

from service import access
from service.keys import Caller
from service.log import contexts, descriptions, rows
from service.log.rows import Session
from service.log.sequence import Write, writing
from service.stores import Stores
from service.structs.answers import Committed
from service.structs.common import Context
from service.structs.requests import SessionPatch


async def patch(stores: Stores, caller: Caller, session_id: str, sent: SessionPatch) -> Committed:
    context = contexts.compact(sent.context or Context(), "context")
    async with writing(stores.db, caller) as write:
        before = await rows.access_by_id(write, session_id)
        if sent.visibility is not UNSET or sent.readers is not UNSET:
            access.require_share(caller, before)
            descriptions.check_access(before.source_type, sent.visibility or None, sent.readers or None)
        after = structs.replace(
            before,
            title=before.title if sent.title is UNSET else sent.title,
            status=sent.status or before.status,
            shared=before.shared if sent.visibility is UNSET else sent.visibility == "project",
            readers=before.readers if sent.readers is UNSET else descriptions.distinct(sent.readers),
            lock_reason=before.lock_reason if sent.lock_reason is UNSET else sent.lock_reason,
        )
        new_context = sent.context is not UNSET and await contexts.differs(write, before, context)
        if new_context:
            # Until a root is admitted, nothing has happened in it: its context is the one it starts with.
            await contexts.record(write, [(before, before.message_count if before.admitted else 0, context)])
        if after != before:
            await _replace(write, before, after)
        elif new_context:
            await write.advance([])
    return Committed(write.head)


async def delete(stores: Stores, caller: Caller, session_id: str) -> Committed:
    async with writing(stores.db, caller) as write:
        session = await rows.access_by_id(write, session_id)
        for table in ("blocks", "notes", "contexts", *(() if session.admitted else ("sessions",))):
            statement = f"DELETE FROM {table} WHERE project = $1 AND number = $2"
            await write.connection.execute(statement, session.project, session.number)
        # What stays refuses a late retry, and tells a traversal whether its filters had matched the session.
        erased = structs.replace(
            session, state="deleted", title=None, opening_preview="", lock_reason=None, origin=None, parent_ref=None
        )
        await _replace(write, session, erased)
    return Committed(write.head)


async def _replace(write: Write, before: Session, after: Session) -> None:
    after.sequence = write.sequence
    await rows.update(write, [after])
    if before.admitted:
        await record(write, before, retitled=after.title != before.title)
    await write.advance([before.number] if before.admitted else [])


async def record(write: Write, before: Session, *, retitled: bool = False) -> None:
    """Keep the values that this write replaces, for the traversals that are open."""
    await write.connection.execute(
        "INSERT INTO changes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        *(before.project, write.sequence, before.number, retitled),
        *(before.owner, before.state, before.shared, before.readers, before.status),
    )
