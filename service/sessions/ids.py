"""Session ids. An id starts with the session's number, so ids sort as numbers do, and ends in a random part."""

import re
import secrets

from service.access.rules import no_such_session

_SESSION_ID = re.compile("([0-7][0-9a-f]{7})[0-9a-f]{16}")


def new_session_id(number: int) -> str:
    return f"{number:08x}{secrets.token_hex(8)}"


def session_number(session_id: str) -> int:
    if found := _SESSION_ID.fullmatch(session_id):
        return int(found[1], 16)
    raise no_such_session()
