"""Cursors: a few values, signed together with all that they may be used with."""

import base64
import hmac
from typing import TypeVar

import msgpack

from service.access.keys import Caller

_SIGNATURE_BYTES = 12

Values = TypeVar("Values", bound=tuple[object, ...])


def seal(caller: Caller, purpose: object, values: tuple[object, ...]) -> str:
    """The purpose and the values are made of numbers, strings, bytes, None, lists, tuples and dictionaries."""
    return _signed(caller, purpose, msgpack.packb(values))


def unseal(caller: Caller, purpose: object, cursor: str, shape: type[Values]) -> Values | None:
    """Return the cursor's values as a named tuple, or None if it was not sealed, exactly so, for this purpose."""
    try:
        payload = base64.urlsafe_b64decode(cursor + "==")[:-_SIGNATURE_BYTES]
        genuine = hmac.compare_digest(_signed(caller, purpose, payload), cursor)
        return shape(*msgpack.unpackb(payload)) if genuine else None
    except (ValueError, TypeError):  # It is no base64, or another release gave it other values.
        return None


def _signed(caller: Caller, purpose: object, payload: bytes) -> str:
    signed = msgpack.packb((caller.project, purpose, payload))
    signature = hmac.digest(caller.cursor_secret, signed, "sha256")[:_SIGNATURE_BYTES]
    return base64.urlsafe_b64encode(payload + signature).rstrip(b"=").decode()
