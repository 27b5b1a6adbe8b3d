"""Private notes: events of the log that only their author reads, and that move nothing else."""

from sqlalchemy import Text, bindparam, func, insert, select

from service.access import rules
from service.access.keys import Caller
from service.errors import Conflict, Invalid
from service.sessions.writes import writing
from service.storage.stores import Stores
from service.storage.tables import notes
from service.wire.answers import Noted, NoteEvent
from service.wire.bodies import NewNote
from service.wire.redacted import hidden_in
from service.wire.times import now_millis

_n, _author = notes.c, bindparam("author", type_=Text)
_FIND = select(_n.sequence, _n.at, _n.note).where(
    *(_n.project == bindparam("project"), _n.number == bindparam("number")),
    *(func.md5(_n.author) == func.md5(_author), _n.author == _author),
    _n.client_request_id == bindparam("client_request_id"),
)


def to_event(session_id: str, sequence: int, at: int, note: str, author: str) -> NoteEvent:
    event_id = f"{session_id}-n{sequence}"
    return NoteEvent(id=event_id, sequence=sequence, at=at, kind="note", note=note, author=author, delivery=None)


async def record_note(stores: Stores, caller: Caller, session_id: str, sent: NewNote) -> Noted:
    rules.require_session_tools(caller)
    if sent.note.isspace():
        raise Invalid("note", "it is blank. Write some text")
    async with writing(stores.db, caller) as write:
        session = await write.by_id(session_id)
        if not session.readable:
            raise rules.no_such_session()
        key = {"project": caller.project, "number": session.number, "author": caller.member}
        key |= {"client_request_id": sent.client_request_id}
        if earlier := (await write.connection.execute(_FIND, key)).first():
            if hidden_in(earlier.note, sent.note) is None:
                raise Conflict("request_id_reused", "This clientRequestId recorded another text. Use a new one.")
            return Noted(note=to_event(session_id, *earlier, author=caller.member), reused=True)
        note = to_event(session_id, write.sequence, now_millis(), sent.note, caller.member)
        row = {"sequence": note.sequence, "position": session.message_count, "at": note.at, "note": note.note}
        await write.connection.execute(insert(notes), key | row)
        await write.advance()
    return Noted(note=note, reused=False)
