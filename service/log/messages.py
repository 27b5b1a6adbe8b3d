"""Compares messages with what is retained, and appends them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from mappings.fields import LETTERS
from service.log import blocks
from service.log.incoming import DIGEST_BYTES, Messages
from service.log.rows import Session
from service.log.sequence import Write
from service.structs.common import Usage

OPENING_PREVIEW_LENGTH = 200

_NAME_AND_BLANKS = re.compile(rb"[^\0]*\0\s*")


class _Used(msgspec.Struct):
    """An `Extra`, less its evidence, which may be large."""

    usage: Usage | None = None


_USED = msgspec.json.Decoder(_Used)


class Slice(NamedTuple):
    """Messages of a session, from a position on."""

    session: Session
    position: int
    messages: Messages

    @property
    def retained(self) -> int:
        """How many of them stand at positions that the session has."""
        return min(max(self.session.message_count + 1 - self.position, 0), len(self.messages))

    @property
    def new(self) -> int:
        return len(self.messages) - self.retained


async def find_conflicts(write: Write, slices: Sequence[Slice]) -> set[int]:
    """Return the numbers of the sessions that retain another role or content at one of their slice's positions."""
    overlapping = {one.session.number: one for one in slices if one.position <= one.session.message_count}
    if not overlapping:
        return set()
    rows = await write.connection.fetch(
        f"""
        SELECT wanted.number, found.* FROM unnest($2::int[], $3::int[], $4::bigint[]) wanted (number, first, last),
        LATERAL (
            SELECT min(b.position), string_agg(b.digests, '' ORDER BY b.position) FROM blocks b
            WHERE {blocks.covering("$1", "wanted.number", "wanted.first", "wanted.last")}
        ) found
        """,
        write.caller.project,
        list(overlapping),
        [one.position for one in overlapping.values()],
        [one.position + max(len(one.messages) - 1, 0) for one in overlapping.values()],
    )
    conflicts = set()
    for number, position, digests in rows:
        one = overlapping[number]
        sent = one.messages.digests[: one.retained * DIGEST_BYTES]
        if not digests.startswith(sent, (one.position - position) * DIGEST_BYTES):
            conflicts.add(number)
    return conflicts


async def append(write: Write, slices: Sequence[Slice]) -> int:
    """Store the new messages and return their size. Their sessions are brought up to date, for the caller to store."""
    size = 0

    def packed() -> Iterator[blocks.Block]:
        nonlocal size
        for one in slices:
            session, first = one.session, one.retained  # Before the session counts the new ones.
            session.sequence = write.sequence
            _count(*one, first)
            for block in blocks.pack(*one, first):
                size += block.size
                yield block

    await write.connection.copy_records_to_table("blocks", records=packed(), columns=blocks.Block._fields)
    return size


def _count(session: Session, position: int, messages: Messages, first: int) -> None:
    if position + first == 1 and not session.start_stated:
        session.started_at = messages.times[0]
    latest = max(memoryview(messages.times)[first:])
    session.last_activity_at = max(latest, session.last_activity_at) if session.message_count else latest
    session.message_count = position + len(messages) - 1
    session.user_messages += messages.roles.count(LETTERS["user"], first)
    session.tool_calls += messages.roles.count(LETTERS["tool"], first)
    for _, extra in messages.extras_in(first, len(messages)):
        if (usage := _USED.decode(extra).usage) is None:
            continue
        if usage.input_tokens is not None:
            session.input_tokens = (session.input_tokens or 0) + usage.input_tokens
        if usage.output_tokens is not None:
            session.output_tokens = (session.output_tokens or 0) + usage.output_tokens
    if session.opening_position is None and (index := messages.roles.find(LETTERS["user"], first)) >= 0:
        session.opening_position, session.opening_preview = position + index, _opening_preview(messages, index)


def _opening_preview(messages: Messages, index: int) -> str:
    skipped = _NAME_AND_BLANKS.match(messages.text, messages.text_offsets[index])
    assert skipped is not None  # Each message's text has a boundary after its name.
    end = min(skipped.end() + 16 * OPENING_PREVIEW_LENGTH, messages.text_offsets[index + 1] - 1)
    start = messages.text[skipped.end() : end].decode(errors="ignore")
    return " ".join(start.lstrip()[: 4 * OPENING_PREVIEW_LENGTH].split())[:OPENING_PREVIEW_LENGTH]
