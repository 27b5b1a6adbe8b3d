"""Checks messages, compares them with what is retained, and appends them."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple, cast

from sqlalchemy import (
    ARRAY,
    Integer,
    LargeBinary,
    any_,
    bindparam,
    exists,
    func,
    literal_column,
    select,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from service.errors import Invalid, TooLarge
from service.sessions.writes import Session, Write
from service.storage import parts, tables
from service.storage.database import copy_rows
from service.storage.parts import Part
from service.storage.tables import messages, redactions
from service.wire import limits
from service.wire.bodies import NewMessage
from service.wire.redacted import hidden_in
from service.wire.times import to_millis

OPENING_PREVIEW_LENGTH = 200

_DIGEST_BYTES = 32
_m, _p, _r = messages.c, tables.parts.c, redactions.c
_project, _number = bindparam("in_project", type_=Integer), bindparam("of_number", type_=Integer)
_numbers, _firsts, _lasts = (bindparam(name, type_=ARRAY(Integer)) for name in ("numbers", "firsts", "lasts"))

_ranges = func.unnest(_numbers, _firsts, _lasts).table_valued("number", "first", "last").render_derived()
_digest = func.sha256(func.convert_to(_m.role + _m.content, literal_column("'UTF8'")))
_DIGESTS = select(
    select(func.string_agg(_digest, aggregate_order_by(literal_column("''::bytea"), _m.position), type_=LargeBinary))
    .where(_m.project == _project, _m.number == _ranges.c.number, _m.position.between(_ranges.c.first, _ranges.c.last))
    .scalar_subquery(),
    _ranges.c.number,
)
_REDACTED_MESSAGE = select(_m.role, _m.content).where(
    *(_m.project == _project, _m.number == _number, _m.position == bindparam("at_position")),
    exists().where(_r.project == _project, _r.number == _number, _m.position == any_(_r.positions)),
)

_growing = func.unnest(_numbers).table_valued("number").render_derived()
_last_part = (
    select(tables.parts)
    .where(_p.project == _project, _p.number == _growing.c.number)
    .order_by(_p.position.desc(), _p.piece.desc())
    .limit(1)
    .lateral()
)
_LAST_PARTS = select(_last_part).select_from(_growing.join(_last_part, true()))
_REPLACE_PART = update(tables.parts).where(
    *(_p.project == _project, _p.number == _number),
    *(_p.position == bindparam("at_position"), _p.piece == bindparam("of_piece")),
)


class Slice(NamedTuple):
    """Checked messages of a session, from a position on."""

    session: Session
    position: int
    messages: Sequence[NewMessage]
    active_at: int | None = None
    """The session's last activity, if its source says that later messages are on their way."""

    @property
    def retained(self) -> int:
        """How many of them stand at positions that the session has."""
        return min(max(self.session.message_count + 1 - self.position, 0), len(self.messages))

    def new(self) -> "Slice":
        return self._replace(position=self.position + self.retained, messages=self.messages[self.retained :])


def check(sent: Sequence[NewMessage], field: str, now: int) -> None:
    """Refuse a message that is too large, and turn each time into milliseconds."""
    for index, message in enumerate(sent):
        if too_large(message.content):
            raise TooLarge(f"{field}[{index}].content", "a message may have 16 MB at most. Split it into several")
        message.at = now if message.at is None else read_time(message.at, f"{field}[{index}].at")


def too_large(content: str) -> bool:
    return 4 * len(content) > limits.MESSAGE_BYTES and len(content.encode()) > limits.MESSAGE_BYTES


def read_time(value: float | str, field: str) -> int:
    try:
        return to_millis(value)
    except ValueError as error:
        raise Invalid(field, str(error)) from None


def last_activity(checked: Sequence[NewMessage], *known: int | None) -> int:
    return max(cast(int, time) for time in (*(message.at for message in checked), *known) if time is not None)


def opening_preview(content: str) -> str:
    return " ".join(content.lstrip()[: 4 * OPENING_PREVIEW_LENGTH].split())[:OPENING_PREVIEW_LENGTH]


async def find_conflicts(write: Write, slices: Sequence[Slice]) -> set[int]:
    """Return the numbers of the sessions that retain another role or content at one of their slice's positions."""
    overlapping = {one.session.number: one for one in slices if one.retained}
    if not overlapping:
        return set()
    ranges = {
        "numbers": list(overlapping),
        "firsts": [one.position for one in overlapping.values()],
        "lasts": [one.position + one.retained - 1 for one in overlapping.values()],
    }
    rows = await write.connection.execute(_DIGESTS, ranges | {"in_project": write.project})
    return {number for digests, number in rows if await _conflicts(write, overlapping[number], digests)}


async def _conflicts(write: Write, sent: Slice, digests: bytes) -> bool:
    for index, message in enumerate(sent.messages[: sent.retained]):
        if digests.startswith(sha256((message.role + message.content).encode()).digest(), index * _DIGEST_BYTES):
            continue
        if not sent.session.redacted:
            return True
        place = {"in_project": write.project, "of_number": sent.session.number, "at_position": sent.position + index}
        row = (await write.connection.execute(_REDACTED_MESSAGE, place)).first()
        if row is None or row.role != message.role or hidden_in(row.content, message.content) is None:
            return True
    return False


async def append(write: Write, slices: Sequence[Slice]) -> int:
    """Store new messages of staged sessions, and return their size. The counts move on, for the write to save."""
    if not slices:
        return 0
    for one in slices:
        _count(one)
    await copy_rows(write.connection, messages, (row for one in slices for row in _rows(one)))
    await _extend_parts(write, [one for one in slices if one.session.admitted])
    return sum(len(message.content) for one in slices for message in one.messages)


def _count(added: Slice) -> None:
    session = added.session
    if added.position == 1 and not session.start_stated:
        session.started_at = cast(int, added.messages[0].at)
    so_far = session.last_activity_at if session.message_count else None
    session.last_activity_at = last_activity(added.messages, added.active_at, so_far)
    session.message_count = added.position + len(added.messages) - 1
    tools = set(session.tools)
    for position, message in enumerate(added.messages, added.position):
        if message.role == "user":
            session.user_messages += 1
            if session.opening_position is None:
                session.opening_position, session.opening_preview = position, opening_preview(message.content)
        session.tool_calls += message.role == "tool"
        if message.name and (message.role == "tool" or message.is_tool_call):
            tools.add(message.name)
        if message.usage and message.usage.input_tokens is not None:
            session.input_tokens = (session.input_tokens or 0) + message.usage.input_tokens
        if message.usage and message.usage.output_tokens is not None:
            session.output_tokens = (session.output_tokens or 0) + message.usage.output_tokens
    session.tools = sorted(tools)


def _rows(added: Slice) -> Iterator[tuple[object, ...]]:
    session = added.session
    for position, one in enumerate(added.messages, added.position):
        yield (
            *(session.project, session.number, position, session.sequence, one.at, session.last_activity_at),
            *(one.role, one.name, one.content, bool(one.is_tool_call), bool(one.is_error)),
            *((one.usage.input_tokens, one.usage.output_tokens) if one.usage else (None, None)),
            [piece.model_dump() for piece in one.evidence] if one.evidence else None,
        )


async def _extend_parts(write: Write, slices: Sequence[Slice]) -> None:
    last_parts = {}
    if growing := [one.session.number for one in slices if one.session.part_count]:
        found = await write.connection.execute(_LAST_PARTS, {"in_project": write.project, "numbers": growing})
        last_parts = {row.number: Part(*row) for row in found}
    new: list[Part] = []
    replaced: list[Part] = []
    for session, _, added, _ in slices:
        if last := last_parts.get(session.number):
            rows = parts.append(last, session.sequence, added)
            if (rows[0].position, rows[0].piece) == (last.position, last.piece):
                replaced.append(rows.pop(0))
        else:
            rows = parts.create(write.project, session.number, session.sequence, added)
        session.part_count += len(rows)
        new += rows
    await store_parts(write, new, replaced)


async def store_parts(write: Write, new: Sequence[Part], replaced: Sequence[Part]) -> None:
    if new:
        await copy_rows(write.connection, tables.parts, new)
    if replaced:
        keys = ("in_project", "of_number", "at_position", "of_piece", *Part._fields[4:])
        await write.connection.execute(_REPLACE_PART, [dict(zip(keys, part, strict=True)) for part in replaced])
