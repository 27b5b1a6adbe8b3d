"""How messages are stored: consecutive ones of a publication share a row, a block.

A block's `text` is `name NUL content NUL` for each message, in UTF-8. Blocks are dealt into numbered parts of about
`PART_BYTES`, the unit that the index holds and that a preview loads. A message larger than a part is cut into one block
for each part. Each later piece starts with the last `lap` bytes of the one before, so a phrase is whole in one of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, cast

import msgspec
from xxhash import xxh3_64_digest

from mappings.fields import OPENING
from mappings.letters import BOUNDARY
from service.log.rows import Session
from service.wire.answers import MessageEvent
from service.wire.common import Evidence, Role, Usage
from service.wire.requests import NewMessage

PART_BYTES = 16 * 1024
LAP_BYTES = 2 * 1024
DIGEST_BYTES = 8

ROLE_BY_LETTER: dict[str, Role] = {"u": "user", "a": "assistant", "t": "tool", "s": "system"}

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
    """The first letter of each message's role."""
    times: list[int]
    digests: bytes
    extras: bytes | None
    """JSON: the `_Extra` of each message that has one, by position."""
    text: bytes


COLUMNS = ", ".join(f"b.{name}" for name in Block._fields)


class _Extra(msgspec.Struct, omit_defaults=True):
    evidence: list[Evidence] | None = None
    usage: Usage | None = None
    empty_name: bool = False


_EXTRAS = msgspec.json.Decoder(dict[int, _Extra])
_NO_EXTRA = _Extra()


def digest(message: NewMessage) -> bytes:
    """What makes two messages at one position the same: role and content."""
    return xxh3_64_digest(message.content.encode(), ord(message.role[0]))


def pack(session: Session, position: int, messages: Sequence[NewMessage]) -> Iterator[Block]:
    """Yield the blocks of new messages, whose times are already milliseconds, and move the session's last part on."""
    first = size = 0
    texts: list[bytes] = []
    extras: dict[int, msgspec.Raw] = {}

    def block(end: int, text: bytes, lap: int = 0) -> Block:
        held = messages[first:end]
        encoded_extras = msgspec.json.encode(extras) if extras else None
        block_size = len(text) + len(encoded_extras or b"")
        session.last_part_size += block_size
        return Block(
            *(session.project, session.number, position + first, session.last_part),
            *(session.sequence, session.last_activity_at, block_size, lap),
            "".join([message.role[0] for message in held]),
            cast(list[int], [message.at for message in held]),
            b"" if lap else b"".join(map(digest, held)),
            encoded_extras,
            text,
        )

    for index, message in enumerate(messages):
        text = b"%s\0%s\0" % (message.name.encode() if message.name else b"", message.content.encode())
        extra = _encode_extra(message) if message.usage or message.evidence or message.name == "" else b""
        needed = len(text) + len(extra)
        if session.last_part_size + size + needed > PART_BYTES:
            if texts:
                yield block(index, b"".join(texts))
            _seal(session)
            first, size, texts, extras = index, 0, [], {}
        if extra:
            extras[position + index] = msgspec.Raw(extra)
        if len(text) <= PART_BYTES:
            texts.append(text)
            size += needed
            continue
        for piece, lap in _pieces(text):
            _seal(session)
            yield block(index + 1, piece, lap)
            extras = {}
        first = index + 1
    if texts:
        yield block(len(messages), b"".join(texts))


def _seal(session: Session) -> None:
    if session.last_part_size:
        session.last_part += 1
        session.last_part_size = 0


def _encode_extra(message: NewMessage) -> bytes:
    return msgspec.json.encode(_Extra(message.evidence or None, message.usage, message.name == ""))


def _pieces(text: bytes) -> Iterator[tuple[bytes, int]]:
    done = start = text.index(b"\0") + 1
    name, last = text[:done], len(text) - 1
    while done < last:
        end = last if last - start <= PART_BYTES else _cut_before(text, start + PART_BYTES)
        yield name + text[start:end] + b"\0", done - start
        done, start = end, _cut_before(text, end - LAP_BYTES)


def _cut_before(text: bytes, limit: int) -> int:
    return next(found.end() for cut in _CUTS if (found := cut.match(text, limit - _CUT_SLACK_BYTES, limit)))


def unpack(session_id: str, blocks: Iterable[Block], first: int, last: int) -> Iterator[MessageEvent]:
    """Yield the messages at positions `first` to `last`, from whole messages' blocks in order."""
    for _, pieces in groupby(blocks, key=lambda block: block.position):
        block, *rest = pieces
        texts = block.text.split(b"\0", 2 * (last - block.position + 1))
        if rest:
            texts[1] = b"".join([texts[1], *(piece.text.split(b"\0")[1][piece.lap :] for piece in rest)])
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
                texts[2 * index + 1].decode(),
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

    def by_source(self, opening_position: int | None) -> dict[str, str]:
        """Return the text of each role, with boundaries between messages, and of the opening message if it is here."""
        pieces = self.text.decode().split(BOUNDARY)
        by_letter = defaultdict(list)
        for letter, name, content in zip(self.roles, pieces[::2], pieces[1::2], strict=False):
            by_letter[letter].append(f"{name}{BOUNDARY}{content}" if name else content)
        texts: dict[str, str] = {ROLE_BY_LETTER[letter]: BOUNDARY.join(held) for letter, held in by_letter.items()}
        opening = (opening_position or 0) - self.position
        if 0 <= opening < len(self.roles):
            texts[OPENING] = pieces[2 * opening + 1]
        return texts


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
