"""Cursors: a few values, signed together with all that they may be used with."""

import base64
import hmac
from typing import TypeVar

import msgspec

from service.keys import Caller

_SIGNATURE_BYTES = 12

Values = TypeVar("Values", bound=tuple[object, ...])


def seal(caller: Caller, purpose: object, values: tuple[object, ...]) -> str:
    return _signed(caller, purpose, msgspec.msgpack.encode(values))


def unseal(caller: Caller, purpose: object, cursor: str, shape: type[Values]) -> Values | None:
    """Return the cursor's values, or None if it was not sealed, exactly so, for this purpose."""
    try:
        payload = base64.urlsafe_b64decode(cursor + "==")[:-_SIGNATURE_BYTES]
        values = msgspec.msgpack.decode(payload, type=shape)
    except (ValueError, msgspec.DecodeError):
        return None
    return values if hmac.compare_digest(_signed(caller, purpose, payload), cursor) else None


def _signed(caller: Caller, purpose: object, payload: bytes) -> str:
    signed = msgspec.msgpack.encode((caller.project, purpose, payload))
    signature = hmac.digest(caller.cursor_secret, signed, "sha256")[:_SIGNATURE_BYTES]
    return base64.urlsafe_b64encode(payload + signature).rstrip(b"=").decode()
