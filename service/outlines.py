"""Refuses a large body that is far past a limit before it is decoded, which could take 25 times its size."""

from typing import Any

import msgspec

from service import parsing
from service.errors import Invalid, TooLarge
from service.wire import limits, requests

_HARMLESS_BYTES = 2 * 1024 * 1024
"""For a body, and for any field but these two. No field within its limit comes near."""
_MOST_BYTES = {"messages": limits.REQUEST_BYTES, "readers": 4 * _HARMLESS_BYTES}

_NAMES = {name for model in (requests.NewSession, requests.NewNote) for name in model.__struct_encode_fields__}
_Fields = msgspec.defstruct("Fields", [(name, msgspec.Raw, msgspec.Raw()) for name in sorted(_NAMES)])
# Reads one session more than a request may hold, and skips the rest.
_Sessions = msgspec.defstruct(
    "Sessions", [(f"at_{at}", _Fields | None, None) for at in range(limits.SESSIONS_PER_REQUEST + 1)], array_like=True
)
_Outline = msgspec.defstruct("Outline", [("sessions", _Sessions | None, None)], bases=(_Fields,))


def check(body: bytearray) -> None:
    """Of a field that is given twice, only the last is looked at."""
    if len(body) <= _HARMLESS_BYTES:
        return
    try:
        outline: Any = parsing.decode(body, _Outline)
    except parsing.Malformed:
        raise
    except Invalid:
        return  # Its own model names the fault better.
    sessions = list(filter(None, msgspec.structs.astuple(outline.sessions))) if outline.sessions else []
    check_count(len(sessions))
    for path, fields in (("", outline), *((f"sessions[{at}].", session) for at, session in enumerate(sessions))):
        for name in _NAMES:
            if (size := len(getattr(fields, name))) > _MOST_BYTES.get(name, _HARMLESS_BYTES):
                raise Invalid(path + name, f"it takes {size:,} bytes, which is far past its limit. Send less")


def check_count(sessions: int) -> None:
    if sessions > limits.SESSIONS_PER_REQUEST:
        raise TooLarge("sessions", f"a request may hold {limits.SESSIONS_PER_REQUEST:,} sessions. Send several")
