"""Backscroll's own format: a session a line, with the fields of a publication."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import ijson
import msgspec

from backscroll.importers import records
from backscroll.importers.model import Broken, Session, session_id
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire import limits
from service.wire.common import Name
from service.wire.requests import Description, NewMessage, NewSession
from service.wire.times import to_millis

NAME = "native"
LABEL = "native JSON Lines"


class NativeSession(Description, kw_only=True):
    id: Name | int | None = None
    messages: list[NewMessage]
    recreate: bool | None = None


_DESCRIPTIVE = {field.encode_name for field in msgspec.structs.fields(Description)}
_OPENAI_KEYS = {"tool_calls", "tool_call_id", "function_call"}


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    """OpenAI's format has `messages` too. A file is native if it has our fields, and nothing that only theirs has."""
    sessions = [sample for sample in samples if isinstance(sample.get("messages"), list)]
    messages = [message for session in sessions for message in session["messages"] if isinstance(message, dict)]
    if any(session.keys() & (_DESCRIPTIVE - {"title", "context", "status"}) for session in sessions):
        return bool(messages) or any("id" in session for session in sessions)
    ours = any(session.keys() - _DESCRIPTIVE - {"recreate"} == {"id", "messages"} for session in sessions)
    ours = ours or any(message.keys() & {"at", "evidence"} for message in messages)
    return ours and not any(
        message.keys() & _OPENAI_KEYS
        or isinstance(message.get("content"), list)
        or message.get("role") in ("developer", "function")
        for message in messages
    )


def read(source: Source) -> Iterator[Session]:
    for line, record in records.raw_records(source):
        try:
            if isinstance(record, bytes | bytearray):
                session = records.decode(record, NativeSession)
                _check(session.messages, len(record))
                yield Session(_head(session, session.messages), session.messages, source.place(line))
            else:
                with closing(Spool()) as spool:
                    session = _stream(record, spool)
                    messages = spool.messages("")
                    yield Session(_head(session, messages), messages, source.place(line))
        except Broken as error:
            foreign = "unknown field" in str(error)
            source.broken(
                line, f"{error}. To read past other programs' fields, pass --format openai" if foreign else error
            )


def _head(session: NativeSession, messages: Iterable[NewMessage]) -> NewSession:
    fields = msgspec.structs.asdict(session)
    del fields["messages"]
    if session.started_at is not None:
        fields["started_at"] = _time(session.started_at, "startedAt")
    return NewSession(chat_session_id=session_id(fields.pop("id"), messages), **fields)


def _check(messages: list[NewMessage], record_bytes: int, first: int = 0) -> None:
    """The rules that the wire models cannot state."""
    for index, message in enumerate(messages, first):
        if message.at is not None:
            message.at = _time(message.at, f"messages[{index}].at")
        if record_bytes > limits.MESSAGE_BYTES and len(message.content.encode()) > limits.MESSAGE_BYTES:
            raise Broken(f"a message may hold {limits.MESSAGE_BYTES >> 20} MB at most - at `$.messages[{index}]`")


def _time(value: float | str, path: str) -> int:
    try:
        return to_millis(value)
    except ValueError as error:
        raise Broken(f"{error}, got {str(value)[:60]!r} - at `$.{path}`") from None


def _stream(pieces: Iterator[bytearray], spool: Spool) -> NativeSession:
    """Read a line of any length. Its messages go to the spool, and the rest is returned."""
    rest = ijson.ObjectBuilder()

    def message_events() -> Iterator[tuple[str, str, Any]]:
        for event in ijson.parse(ijson.from_iter(map(bytes, pieces))):
            if event[0].startswith("messages.item"):
                yield event
            else:
                rest.event(event[1], event[2])

    try:
        for index, data in enumerate(map(records.encode, ijson.items(message_events(), "messages.item"))):
            try:
                messages = [records.decode(data, NewMessage)]
            except Broken as error:
                raise Broken(f"{error} in `$.messages[{index}]`") from None
            _check(messages, len(data), index)
            spool.add("", messages)
            # One message can take 64 MB as a string, so it is let go before the next is parsed.
            spool.make_room()
            del messages
    except (ijson.JSONError, UnicodeError) as error:
        raise Broken(records.syntax_fault(error)) from None
    return records.decode(records.encode(rest.value), NativeSession)
