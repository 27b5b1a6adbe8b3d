"""Backscroll's own format: a session a line, with the fields of a publication."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from itertools import count
from typing import Any, get_args

import ijson
from pydantic import StrictBool, StrictInt
from rapidfuzz.distance import OSA

from backscroll.importers import records
from backscroll.importers.formats.openai import sampled_messages
from backscroll.importers.model import Broken, Session, session_id
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire import limits
from service.wire.common import Name, Status
from service.wire.requests import Description, NewMessage, NewSession
from service.wire.times import to_millis

NAME = "native"
LABEL = "native JSON Lines"


class NativeSession(Description):
    id: Name | StrictInt | None = None
    messages: list[NewMessage]
    recreate: StrictBool | None = None


_DESCRIPTIVE = {field.alias or name for name, field in Description.model_fields.items()}
_FIELDS = {*_DESCRIPTIVE, "id", "messages", "recreate"}
# Other programs use these names too.
_COMMON = {"title", "context", "status", "metadata", "tags"}
_OPENAI_KEYS = {"tool_calls", "tool_call_id", "function_call", "weight", "refusal", "reasoning_content"}
_MESSAGE_FIELDS = {"role", "content", "name", "at", "evidence", "usage", "isToolCall", "isError"}
# Other programs' fields that are one letter from ours.
_LOOK_ALIKES = {"content", "message", "is_error", "roles", "names"}
_TOO_LONG = f"a message may hold {limits.MESSAGE_BYTES >> 20} MB at most"
# A piece holds a little more than the string that ends in it.
_LONGEST_STRING = limits.MESSAGE_BYTES + 1024 * 1024
_VALUE_BYTES = 200
"""About what any value takes in memory, beside its text."""
_FOREIGN = re.compile(r"unknown field|\.(role|content)`")


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    """OpenAI's format has `messages` too. The lines are counted, so that one broken line does not decide for a file."""
    sessions = [sample for sample in samples if isinstance(sample.get("messages"), list)]
    if any(session.keys() & (_DESCRIPTIVE - _COMMON) for session in sessions):
        return any("id" in session or sampled_messages([session]) for session in sessions)
    ours, theirs = sum(map(_is_ours, sessions)), sum(map(_is_theirs, sessions))
    if ours or theirs:
        return ours > theirs
    plain = any(session.keys() - _COMMON == {"id", "messages"} for session in sessions)
    return plain and sum(map(_is_doubtful, sessions)) <= len(sessions) / 2


def _is_ours(session: dict[str, Any]) -> bool:
    messages = sampled_messages([session])
    return (
        session.get("status") in get_args(Status)
        or isinstance(session.get("context"), dict)
        or "recreate" in session
        or any(message.keys() & {"at", "evidence", "isToolCall", "isError"} for message in messages)
        or any(map(_has_our_usage, messages))
        or ("id" in session and not _is_theirs(session) and _has_misspelt_field(session, messages))
    )


def _has_misspelt_field(session: dict[str, Any], messages: list[dict[str, Any]]) -> bool:
    message_keys = {key for message in messages for key in message}
    return _misspells(session.keys(), _FIELDS) or _misspells(message_keys, _MESSAGE_FIELDS)


def _misspells(keys: Iterable[str], fields: set[str]) -> bool:
    """Whether a key is one of the fields in another case, or with one slip."""
    plain = [key.replace("_", "").lower() for key in set(keys) - fields - _LOOK_ALIKES]
    return any(OSA.distance(key, field.lower()) <= (len(field) > 3) for key in plain for field in fields)


def _has_our_usage(message: dict[str, Any]) -> bool:
    return isinstance(usage := message.get("usage"), dict) and bool(usage.keys() & {"inputTokens", "outputTokens"})


def _is_theirs(session: dict[str, Any]) -> bool:
    return any(message.keys() & _OPENAI_KEYS or _has_blocks(message) for message in sampled_messages([session]))


def _has_blocks(message: dict[str, Any]) -> bool:
    return isinstance(content := message.get("content"), list) and any(isinstance(one, dict) for one in content)


def _is_doubtful(session: dict[str, Any]) -> bool:
    """Whether it is either OpenAI's or a broken line of ours."""
    metadata = session.get("metadata")
    if isinstance(metadata, dict) and not all(isinstance(value, str) for value in metadata.values()):
        return True
    return any(
        isinstance(message.get("content", ""), list | None) or message.get("role") in ("developer", "function")
        for message in sampled_messages([session])
    )


def read(source: Source) -> Iterator[Session]:
    for line, record in records.raw_records(source):
        try:
            if isinstance(record, bytes | bytearray):
                session = records.decode(record, NativeSession)
                _check(session.messages, len(record))
                described = _head(session, session.messages)
                yield Session(described, session.messages, source.place(line), size=len(record), verbatim=True)
            else:
                with closing(Spool()) as spool:
                    session = _stream(record, spool)
                    messages = spool.messages("")
                    yield Session(_head(session, messages), messages, source.place(line), verbatim=True)
        except Broken as error:
            hint = ". If another program wrote the file, pass --format openai" if _FOREIGN.search(str(error)) else ""
            source.broken(line, f"{error}{hint}")


def _head(session: NativeSession, messages: Iterable[NewMessage]) -> NewSession:
    fields = {name: getattr(session, name) for name in session.model_fields_set - {"id", "messages"}}
    if session.started_at is not None:
        fields["started_at"] = _time(session.started_at, "startedAt")
    return NewSession(chat_session_id=session_id(session.id, messages), **fields)


def _check(messages: list[NewMessage], record_bytes: int, first: int = 0) -> None:
    """The rules that the wire models cannot state."""
    for index, message in enumerate(messages, first):
        if message.at is not None:
            message.at = _time(message.at, f"messages[{index}].at")
        if record_bytes > limits.MESSAGE_BYTES and len(message.content.encode()) > limits.MESSAGE_BYTES:
            raise Broken(f"{_TOO_LONG} - at `$.messages[{index}]`")


def _time(value: float | str, path: str) -> int:
    """A number that is a day early in 1970 as milliseconds, and one since 2001 as seconds, is seconds."""
    try:
        return to_millis(round(value * 1000) if not isinstance(value, str) and 1e9 <= value < 1e10 else value)
    except ValueError as error:
        raise Broken(f"{error}, got {str(value)[:60]!r} - at `$.{path}`") from None


def _stream(pieces: Iterator[bytearray], spool: Spool) -> NativeSession:
    """Read a line of any length. Its messages go to the spool, and the rest is returned."""
    rest = ijson.ObjectBuilder()
    indexes = count()
    unparsed = 0

    def guarded() -> Iterator[bytes]:
        """Refuse a string that is sure to be too long before it is built, at up to four bytes a character."""
        nonlocal unparsed
        for piece in pieces:
            unparsed += len(piece) - piece.count(b"\\") - 4 * piece.count(b"\\u")
            if unparsed > _LONGEST_STRING:
                raise Broken(_TOO_LONG)
            yield bytes(piece)

    def message_events() -> Iterator[tuple[str, str, Any]]:
        nonlocal unparsed
        in_rest = in_message = 0
        for path, event, value in ijson.parse(ijson.from_iter(guarded())):
            value = float(value) if isinstance(value, Decimal) else value
            unparsed, size = 0, _VALUE_BYTES + (len(value) if isinstance(value, str) else 0)
            if path.startswith("messages.item"):
                in_message = 0 if path == "messages.item" and event != "map_key" else in_message + size
                yield path, event, value
            elif (path, event) == ("", "map_key") and value not in _FIELDS:
                raise Broken(f"unknown field `{value}`")
            else:
                in_rest += size
                rest.event(event, value)
            if in_rest + in_message > records.RECORD_BYTES:
                raise Broken(f"a field is far past its limit - at `$.{path[:60]}`")

    try:
        for item in ijson.items(message_events(), "messages.item"):
            spool.add("", _streamed(item, next(indexes)))
            # One message can take 64 MB as a string, so it is let go before the next is parsed.
            spool.make_room()
            del item
    except (ijson.JSONError, UnicodeError) as error:
        raise Broken(records.syntax_fault(error)) from None
    return records.convert(rest.value, NativeSession)


def _streamed(item: Any, index: int) -> list[NewMessage]:
    message = records.convert(item, NewMessage, "messages", index)
    _check([message], 4 * len(message.content), index)
    return [message]
