"""Messages on their way in. They stay JSON until they are checked, and are then kept in columns, so that a request
takes about twice its size in memory, whatever its messages are like."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Raw
from xxhash import xxh3_64_digest

from mappings.fields import LETTERS
from service import outlines, parsing
from service.errors import TooLarge
from service.structs import limits, requests, stretches
from service.structs.common import Evidence, Usage
from service.structs.stretches import LargeMessage

DIGEST_BYTES = 8

ABSENT = Raw(b"null")


class NewSession(requests.NewSession, kw_only=True):
    messages: Raw = ABSENT  # type: ignore[assignment]
    context: Raw = ABSENT  # type: ignore[assignment]


class Publication(requests.Publication):
    sessions: Annotated[list[NewSession], Meta(min_length=1)]  # type: ignore[assignment]


class History(requests.History):
    messages: Raw  # type: ignore[assignment]


class Extra(msgspec.Struct, omit_defaults=True):
    """What few messages have."""

    evidence: list[Evidence] | None = None
    usage: Usage | None = None
    empty_name: bool = False


class Messages:
    """Checked messages. Each one's text and `Extra` lie between two consecutive offsets."""

    def __init__(self) -> None:
        self.roles = ""
        """The letter of each."""
        self.times = array("q")
        self.digests = bytearray()
        """Of what makes two messages at one position the same: role and content."""
        self.text, self.text_offsets = bytearray(), array("I", [0])
        """`name NUL content NUL` for each, in UTF-8."""
        self.extras, self.extra_offsets = bytearray(), array("I", [0])

    def __len__(self) -> int:
        return len(self.times)

    def extras_in(self, first: int, end: int) -> Iterator[tuple[int, bytearray]]:
        """Yield the index and the JSON of each `Extra` that these messages have."""
        offsets = self.extra_offsets
        for index in range(first, end) if offsets[first] < offsets[end] else ():
            if offsets[index] < offsets[index + 1]:
                yield index, self.extras[offsets[index] : offsets[index + 1]]

    def extend(self, messages: Sequence[requests.NewMessage], field: str, now: int) -> None:
        self.roles += "".join([LETTERS[message.role] for message in messages])
        text, times = self.text, self.times
        for message in messages:
            text += message.name.encode() + b"\0" if message.name else b"\0"
            start = len(text)
            if isinstance(message, LargeMessage):
                _append_large(text, message.content, f"{field}[{len(times)}].content")
            else:
                text += message.content.encode()
            self.digests += xxh3_64_digest(memoryview(text)[start:], ord(LETTERS[message.role]))
            text += b"\0"
            self.text_offsets.append(len(text))
            if message.usage or message.evidence or message.name == "":
                self.extras += msgspec.json.encode(Extra(message.evidence or None, message.usage, message.name == ""))
            self.extra_offsets.append(len(self.extras))
            times.append(now if message.at is None else parsing.read_time(message.at, f"{field}[{len(times)}].at"))


def read_messages(sent: Raw, field: str, now: int) -> Messages:
    """Refuse a message that is malformed or too large, and turn each time into milliseconds."""
    messages = Messages()
    cut = stretches.of_messages(memoryview(sent))
    for stretch in cut:
        messages.extend(_decode(stretch, cut, field, len(messages)), field, now)
    return messages


def _decode(
    stretch: bytes | memoryview, later: Iterator[bytes | memoryview], field: str, first: int
) -> Sequence[requests.NewMessage]:
    try:
        if len(stretch) <= outlines.HARMLESS_BYTES:
            return parsing.decode(stretch, list[requests.NewMessage], field, first)
        outlines.check_messages(stretch, field, first)
        return parsing.decode(stretch, list[LargeMessage], field, first)
    except parsing.Malformed:
        # It was cut within a message, at something that looks like the next. That is then the fault.
        longer = b"%s,%s" % (stretch[:-1], next(later, b"[]")[1:])
        return parsing.decode(longer, list[requests.NewMessage], field, first)


def _append_large(text: bytearray, content: Raw, field: str) -> None:
    limit = len(text) + limits.MESSAGE_BYTES
    for stretch in stretches.of_string(memoryview(content)):
        text += parsing.decode(stretch, str, field).encode()
        if len(text) > limit:
            raise TooLarge(field, "a message may have 16 MB at most. Split it into several")
