"""Private notes: events of the log that only their author reads, and that move nothing else."""

from service import access
from service.errors import Conflict, Invalid
from service.ids import session_number
from service.keys import Caller
from service.log.sequence import writing
from service.stores import Stores
from service.structs.answers import Noted, NoteEvent
from service.structs.requests import NewNote
from service.structs.times import now_millis

_FIND = f"""
SELECT s.message_count, n.sequence, n.at, n.note FROM sessions s
LEFT JOIN notes n ON n.project = s.project AND n.number = s.number
    AND md5(n.author) = md5($4) AND n.client_request_id = $5 AND n.author = $4
WHERE s.project = $1 AND s.number = $2 AND s.id = $3 AND {access.readable("s", "$4")}
"""


def to_event(session_id: str, sequence: int, at: int, note: str, author: str) -> NoteEvent:
    return NoteEvent(f"{session_id}-n{sequence}", sequence, at, note, author, None)


async def record_note(stores: Stores, caller: Caller, session_id: str, sent: NewNote) -> Noted:
    access.require_session_tools(caller)
    if sent.note.isspace():
        raise Invalid("note", "it is blank. Write some text")
    number = session_number(session_id)
    async with writing(stores.db, caller) as write:
        found = await write.connection.fetchrow(
            _FIND, caller.project, number, session_id, caller.member, sent.client_request_id
        )
        if found is None:
            raise access.no_such_session()
        position, sequence, at, earlier = found
        if earlier is None:
            sequence, at = write.sequence, now_millis()
            await write.connection.execute(
                "INSERT INTO notes VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                *(caller.project, number, caller.member, sequence, position, at, sent.client_request_id, sent.note),
            )
            await write.advance([])
        elif earlier != sent.note:
            raise Conflict("request_id_reused", "This clientRequestId recorded another text. Use a new one.")
    return Noted(to_event(session_id, sequence, at, sent.note, caller.member), reused=earlier is not None)
