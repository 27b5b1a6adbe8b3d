"""Checks messages, compares them with what is retained, and appends them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from service.errors import TooLarge
from service.log import blocks
from service.log.rows import Session
from service.log.sequence import Write
from service.parsing import read_time
from service.wire import limits
from service.wire.requests import NewMessage

OPENING_PREVIEW_LENGTH = 200


class Slice(NamedTuple):
    """Messages of a session, from a position on."""

    session: Session
    position: int
    messages: Sequence[NewMessage]


def check(messages: Sequence[NewMessage], field: str, now: int) -> None:
    """Refuse a message that is too large or has a bad time, and turn each time into milliseconds."""
    for index, message in enumerate(messages):
        message.at = now if message.at is None else read_time(message.at, f"{field}[{index}].at")
        if len(message.content) > limits.MESSAGE_BYTES // 4 and len(message.content.encode()) > limits.MESSAGE_BYTES:
            raise TooLarge(f"{field}[{index}].content", "a message may have 16 MB at most. Split it into several")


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
        session, first, messages = overlapping[number]
        sent = b"".join(map(blocks.digest, messages[: session.message_count - first + 1]))
        if not digests.startswith(sent, (first - position) * blocks.DIGEST_BYTES):
            conflicts.add(number)
    return conflicts


async def append(write: Write, slices: Sequence[Slice]) -> int:
    """Store new messages and return their size. Their sessions are brought up to date, for the caller to store."""
    size = 0

    def packed() -> Iterator[blocks.Block]:
        nonlocal size
        for session, position, messages in slices:
            session.sequence = write.sequence
            _count(session, position, messages)
            for block in blocks.pack(session, position, messages):
                size += block.size
                yield block

    await write.connection.copy_records_to_table("blocks", records=packed(), columns=blocks.Block._fields)
    return size


def _count(session: Session, position: int, messages: Sequence[NewMessage]) -> None:
    times = cast(list[int], [message.at for message in messages])
    if position == 1 and not session.start_stated:
        session.started_at = times[0]
    latest = max(times)
    session.last_activity_at = max(latest, session.last_activity_at) if session.message_count else latest
    session.message_count = position + len(messages) - 1
    roles = [message.role for message in messages]
    session.user_messages += roles.count("user")
    session.tool_calls += roles.count("tool")
    for usage in [message.usage for message in messages if message.usage]:
        if usage.input_tokens is not None:
            session.input_tokens = (session.input_tokens or 0) + usage.input_tokens
        if usage.output_tokens is not None:
            session.output_tokens = (session.output_tokens or 0) + usage.output_tokens
    if session.opening_position is None and "user" in roles:
        index = roles.index("user")
        session.opening_position = position + index
        words = messages[index].content.lstrip()[: 4 * OPENING_PREVIEW_LENGTH].split()
        session.opening_preview = " ".join(words)[:OPENING_PREVIEW_LENGTH]
