"""How messages are stored: consecutive ones of a publication share a row, a block.

A block's `text` is `name NUL content NUL` for each message, in UTF-8. Blocks are dealt into numbered parts of about
`PART_BYTES`, the unit that the index holds and that a preview loads. A message larger than a part is cut into one block
for each part. Each later piece starts with the last `lap` bytes of the one before, so a phrase is whole in one of them.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import msgspec

from mappings.fields import ROLE_BY_LETTER
from service.log.incoming import DIGEST_BYTES, Extra, Messages
from service.log.rows import Session
from service.structs import stretches
from service.structs.answers import MessageEvent

PART_BYTES = 16 * 1024
LAP_BYTES = 2 * 1024

_CUT_SLACK_BYTES = 512
# The last of each before a cut, best first: white space, punctuation, the start of a character.
_CUTS = [re.compile(b".*(?=%s)" % kind, re.DOTALL) for kind in (rb"\s", rb'[",:/]', rb"[^\x80-\xbf]")]


class Block(NamedTuple):
    project: int
    number: int
    position: int
    part: int
    sequence: int
    last_activity_at: int
    size: int
    lap: int
    roles: str
    """The letter of each message's role."""
    times: list[int]
    digests: bytes
    extras: bytes | None
    """JSON: the `Extra` of each message that has one, by position."""
    text: bytes


COLUMNS = ", ".join(f"b.{name}" for name in Block._fields)


_EXTRAS = msgspec.json.Decoder(dict[int, Extra])
_NO_EXTRA = Extra()


def pack(session: Session, position: int, messages: Messages, first: int) -> Iterator[Block]:
    """Yield the blocks of the messages from index `first`, and move the session's last part on."""
    offsets, indexes = messages.text_offsets, range(len(messages) + 1)

    def size_before(index: int) -> int:
        return offsets[index] + messages.extra_offsets[index]

    def block(end: int, text: bytes, lap: int = 0) -> Block:
        extras = {position + index: msgspec.Raw(extra) for index, extra in messages.extras_in(first, end) if not lap}
        encoded_extras = msgspec.json.encode(extras) if extras else None
        size = len(text) + len(encoded_extras or b"")
        session.last_part_size += size
        return Block(
            *(session.project, session.number, position + first, session.last_part),
            *(session.sequence, session.last_activity_at, size, lap),
            messages.roles[first:end],
            messages.times[first:end].tolist(),
            b"" if lap else bytes(messages.digests[first * DIGEST_BYTES : end * DIGEST_BYTES]),
            encoded_extras,
            text,
        )

    while first < len(messages):
        room = PART_BYTES - session.last_part_size
        end = bisect_right(indexes, size_before(first) + room, first, key=size_before) - 1
        if end <= first and session.last_part_size:
            _seal(session)
            continue
        end = max(end, first + 1)
        text = memoryview(messages.text)[offsets[first] : offsets[end]]
        if len(text) <= PART_BYTES:
            yield block(end, bytes(text))
        else:
            for piece, lap in _pieces(text):
                _seal(session)
                yield block(end, piece, lap)
        first = end


def _seal(session: Session) -> None:
    if session.last_part_size:
        session.last_part += 1
        session.last_part_size = 0


def _pieces(text: memoryview) -> Iterator[tuple[bytes, int]]:
    done = start = bytes(text[:PART_BYTES]).index(b"\0") + 1
    name, last = bytes(text[:done]), len(text) - 1
    while done < last:
        end = last if last - start <= PART_BYTES else _cut_before(text, start + PART_BYTES)
        yield name + text[start:end] + b"\0", done - start
        done, start = end, _cut_before(text, end - LAP_BYTES)


def _cut_before(text: memoryview, limit: int) -> int:
    return next(found.end() for cut in _CUTS if (found := cut.match(text, limit - _CUT_SLACK_BYTES, limit)))


def unpack(session_id: str, blocks: Iterable[Block], first: int, last: int) -> Iterator[MessageEvent]:
    """Yield the messages at positions `first` to `last`, from whole messages' blocks in order, to be encoded."""
    for _, pieces in groupby(blocks, key=lambda block: block.position):
        block, *rest = pieces
        texts = block.text.split(b"\0", 2 * (last - block.position + 1))
        whole = rest and stretches.joined(one.text.split(b"\0")[1][one.lap :].decode() for one in (block, *rest))
        extras = _EXTRAS.decode(block.extras) if block.extras else {}
        for position in range(max(first, block.position), min(last + 1, block.position + len(block.roles))):
            index = position - block.position
            extra = extras.get(position, _NO_EXTRA)
            yield MessageEvent(
                f"{session_id}-m{position}",
                block.sequence,
                block.times[index],
                position,
                ROLE_BY_LETTER[block.roles[index]],
                texts[2 * index].decode() or ("" if extra.empty_name else None),
                whole or texts[2 * index + 1].decode(),
                extra.evidence or [],
                extra.usage,
            )


def covering(project: str, number: str, first: str, last: str) -> str:
    """Return the SQL condition that block `b` holds any of a session's positions from `first` to `last`."""
    return f"""
        b.project = {project} AND b.number = {number} AND b.position <= {last} AND b.position >= (
            SELECT position FROM blocks WHERE project = {project} AND number = {number} AND position <= {first}
            ORDER BY position DESC LIMIT 1
        )
    """


class Excerpt(NamedTuple):
    """The text of one part, laid out as in a block, with its messages' roles and the position of the first."""

    text: bytes
    roles: str
    position: int

    def content_at(self, position: int | None) -> bytes:
        """Return a message's content, or nothing if it is not here."""
        index = (position or 0) - self.position
        return self.text.split(b"\0", 2 * index + 2)[2 * index + 1] if 0 <= index < len(self.roles) else b""

    def of_roles(self, roles: Container[str]) -> bytes:
        """Return these roles' names and contents, with boundaries between."""
        pieces = enumerate(self.text.split(b"\0")[:-1])
        return b"\0".join(piece for place, piece in pieces if ROLE_BY_LETTER[self.roles[place // 2]] in roles)


def excerpt_of(project: str, number: str, part: str, condition: str = "true") -> str:
    """Return the SQL for one row: the `Excerpt` of a part's blocks that meet a condition, and their last sequence."""
    return f"""
        SELECT coalesce(string_agg(text, ''), '') AS text, coalesce(string_agg(roles, ''), '') AS roles,
            coalesce(min(position), 0) AS position, max(sequence) AS sequence
        FROM (
            SELECT text, roles, position, sequence FROM blocks
            WHERE project = {project} AND number = {number} AND part = {part} AND {condition} ORDER BY position
        ) ordered
    """
