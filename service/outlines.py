"""Refuses a large body that is far past a limit before it is decoded, which could take 25 times its size.

An outline has each field's JSON as it was sent, which costs nothing but a pass over the body.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec

from service import parsing
from service.errors import Invalid, TooLarge
from service.structs import limits, requests
from service.structs.common import Evidence

HARMLESS_BYTES = 2 * 1024 * 1024
"""For a body, and for any field but these. No field within its limit comes near."""
_MOST_BYTES = {
    "readers": 4 * HARMLESS_BYTES,
    **dict.fromkeys(("messages", "content", "evidence"), limits.REQUEST_BYTES),
}


@cache
def _fields_of(*models: type[msgspec.Struct]) -> type[msgspec.Struct]:
    names = {name for model in models for name in model.__struct_encode_fields__}
    return msgspec.defstruct("Fields", [(name, msgspec.Raw, msgspec.Raw()) for name in sorted(names)], gc=False)


@cache
def _list_of(most: int, entry: type[msgspec.Struct]) -> type[msgspec.Struct]:
    """It reads one entry more than a list may hold, and skips the rest."""
    return msgspec.defstruct("List", [(f"at_{at}", entry | None, None) for at in range(most + 1)], array_like=True)


@cache
def _body() -> type[msgspec.Struct]:
    fields = _fields_of(requests.NewSession, requests.NewNote)
    sessions = _list_of(limits.SESSIONS_PER_REQUEST, fields)
    return msgspec.defstruct("Body", [("sessions", sessions | None, None)], bases=(fields,), gc=False)


@cache
def _message() -> type[msgspec.Struct]:
    """It is strict, since a list of things that are no messages comes uncut, however long it is."""
    fields, required = _fields_of(requests.NewMessage), [("role", msgspec.Raw)]
    return msgspec.defstruct("Message", required, bases=(fields,), kw_only=True, forbid_unknown_fields=True, gc=False)


def check_body(body: bytearray) -> None:
    if len(body) > HARMLESS_BYTES and (outline := _outline(body, _body())):
        sessions = _entries(outline.sessions)
        check_count(len(sessions))
        _check_sizes([("", outline), *((f"sessions[{at}].", session) for at, session in enumerate(sessions))])


def check_count(sessions: int) -> None:
    if sessions > limits.SESSIONS_PER_REQUEST:
        raise TooLarge("sessions", f"a request may hold {limits.SESSIONS_PER_REQUEST:,} sessions. Send several")


def check_messages(messages: bytes | memoryview, field: str, first: int) -> None:
    """They may be the part of a longer list that starts at index `first`."""
    shape: Any = _message()
    for index, message in enumerate(_outline(messages, list[shape]) or (), first):
        _check_sizes([(f"{field}[{index}].", message)])
        if len(message.evidence) > HARMLESS_BYTES:
            most, path = limits.EVIDENCE_PER_MESSAGE, f"{field}[{index}].evidence"
            pieces = _entries(_outline(memoryview(message.evidence), _list_of(most, _fields_of(Evidence))))
            if len(pieces) > most:
                raise Invalid(path, f"a message may have {most:,} pieces of evidence. Send fewer")
            _check_sizes((f"{path}[{at}].", piece) for at, piece in enumerate(pieces))


def _outline(json: bytes | bytearray | memoryview, shape: Any) -> Any:
    try:
        return parsing.decode(json, shape)
    except parsing.Malformed:
        raise
    except Invalid:
        return None  # Its own model names the fault better.


def _entries(outline: msgspec.Struct | None) -> list[Any]:
    return list(filter(None, msgspec.structs.astuple(outline))) if outline else []


def _check_sizes(outlines: Iterable[tuple[str, msgspec.Struct]]) -> None:
    """Of a field that is given twice, only the last is looked at."""
    for path, outline in outlines:
        for name, value in msgspec.structs.asdict(outline).items():
            if isinstance(value, msgspec.Raw) and len(value) > _MOST_BYTES.get(name, HARMLESS_BYTES):
                raise Invalid(path + name, f"it takes {len(value):,} bytes, which is far past its limit. Send less")
