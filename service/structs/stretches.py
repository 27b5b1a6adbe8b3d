"""Handles large JSON values, known to be well-formed, a stretch at a time.

Decoded whole, a list of short messages takes five times its size, and a string with one emoji four times.
"""

import re
from collections.abc import Iterable, Iterator
from typing import cast

import msgspec

from service.structs.requests import NewMessage

STRETCH_BYTES = 1024 * 1024

# No string can hold this: its first quote would end the string.
_BETWEEN_MESSAGES = re.compile(rb'\}\s*,(?=\s*\{\s*"(?:role|content|name|at|evidence|usage)")')
# Whole characters and whole escapes, so many that they fill a stretch at most.
_CHARACTERS = re.compile(
    rb"(?:[^\\]{1,1020}[\x80-\xbf]{0,3}|\\u[dD][89abAB]..\\u....|\\u....|\\.){1,%d}+" % (STRETCH_BYTES // 1024),
    re.DOTALL,
)


class LargeMessage(NewMessage, gc=False):
    """One whose content is left as JSON. It encodes like any other."""

    content: msgspec.Raw  # type: ignore[assignment]


def of_messages(messages: memoryview) -> Iterator[bytes | memoryview]:
    """Yield a list of messages as shorter lists."""
    start = 0
    while cut := _BETWEEN_MESSAGES.search(messages, start + STRETCH_BYTES):
        yield b"".join([b"[" if start else b"", messages[start : cut.end() - 1], b"]"])
        start = cut.end()
    yield b"".join([b"[", messages[start:]]) if start else messages


def of_string(string: memoryview) -> Iterator[bytes | memoryview]:
    """Yield a string as shorter strings."""
    if len(string) <= STRETCH_BYTES or string[0] != ord('"'):
        yield string
        return
    for characters in _CHARACTERS.finditer(string, 1, len(string) - 1):
        yield b"".join([b'"', characters[0], b'"'])


def joined(texts: Iterable[str]) -> str:
    """Return what encodes as the string that these make together, and is good for nothing else."""
    json = bytearray(b'"')
    for text in texts:
        json += memoryview(msgspec.json.encode(text))[1:-1]
    json += b'"'
    return cast(str, msgspec.Raw(json))
