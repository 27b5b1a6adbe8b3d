"""How a session's messages are grouped into parts: the unit that the index holds and that a preview loads.

A part is a run of whole messages, up to `PART_SIZE` characters. A larger message is cut into pieces, each a part alone.
Pieces overlap, so that a phrase is whole in one of them. A part is never removed or renamed, because its key also names
a document in the index.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    ColumnElement,
    Executable,
    FromClause,
    Integer,
    LargeBinary,
    Text,
    bindparam,
    case,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from service.storage.database import Database, Parameters, Row
from service.storage.tables import messages

PART_SIZE = 16_384
OVERLAP = 2_048
CUT_SLACK = 512
"""How far a cut may move back to fall between two words."""

_SEPARATORS = 2  # They count, so that a part cannot hold any number of empty messages.
_UP_TO_LAST_BOUNDARY = [re.compile(f".*(?={boundary})", re.DOTALL) for boundary in (r"\s", r'[",:/]', r"\W", "")]


class Part(NamedTuple):
    """A row of `parts`, in the table's order."""

    project: int
    number: int
    position: int
    piece: int
    last_position: int
    start: int | None
    length: int | None
    size: int
    sequence: int


class Message(Protocol):
    @property
    def name(self) -> str | None: ...
    @property
    def content(self) -> str: ...


def create(project: int, number: int, sequence: int, added: Sequence[Message]) -> list[Part]:
    """Return a new session's parts. One with no messages gets an empty part."""
    size = sum(map(_size, added))
    if size <= PART_SIZE:
        return [Part(project, number, 1, 0, len(added), None, None, size, sequence)]
    return append(Part(project, number, 1, 0, 0, None, None, 0, sequence), sequence, added)


def append(last: Part, sequence: int, added: Sequence[Message]) -> list[Part]:
    """Return the rows to write when messages follow a session's last part. The first row may replace that part."""
    rows: list[Part] = []
    # The run of whole messages that is being filled.
    first, size = (last.position, last.size) if last.start is None else (last.last_position + 1, 0)

    def end_run(last_position: int) -> None:
        if last_position >= first and last_position > last.last_position:
            rows.append(Part(last.project, last.number, first, 0, last_position, None, None, size, sequence))

    for position, message in enumerate(added, last.last_position + 1):
        more = _size(message)
        if size + more > PART_SIZE:
            end_run(position - 1)
            first, size = position, 0
        if len(message.content) > PART_SIZE:
            rows += _pieces(last._replace(position=position, last_position=position), message.content, sequence)
            first = position + 1
        else:
            size += more
    end_run(last.last_position + len(added))
    return rows


def recut(holding: Sequence[Part], before: str, after: str, sequence: int) -> list[Part]:
    """Return the rows to write when a message's content is rewritten, given the parts that hold it, in order.

    A run of whole messages stays together. Pieces are cut afresh, and those that are left over stay, with no text.
    """
    first = holding[0]
    if first.start is None:
        return [first._replace(size=first.size + len(after) - len(before), sequence=sequence)]
    pairs = zip_longest(_pieces(first, after, sequence), holding)
    return [new or old._replace(start=0, length=0, size=0, sequence=sequence) for new, old in pairs]


def _size(message: Message) -> int:
    return len(message.content) + len(message.name or "") + _SEPARATORS


def _pieces(like: Part, content: str, sequence: int) -> Iterator[Part]:
    start = 0
    for piece in range(len(content) + 1):
        end = len(content) if len(content) - start <= PART_SIZE else _cut_before(content, start + PART_SIZE)
        yield like._replace(piece=piece, start=start, length=end - start, size=end - start, sequence=sequence)
        if end == len(content):
            return
        start = _cut_before(content, end - OVERLAP)


def _cut_before(content: str, limit: int) -> int:
    matches = (pattern.match(content, limit - CUT_SLACK, limit) for pattern in _UP_TO_LAST_BOUNDARY)
    return next(match.end() for match in matches if match)


_ALWAYS = true()
_EMPTY = literal_column("''", Text)
_NO_BYTES = literal_column("''::bytea", LargeBinary)
_NUL = literal_column(r"'\x00'::bytea", LargeBinary)
_ONE = literal_column("1", messages.c.position.type)
ROLE_LETTER = func.left(messages.c.role, _ONE, type_=Text)


def excerpt(
    part_row: FromClause,
    *,
    searched: ColumnElement[bool] = _ALWAYS,
    through: ColumnElement[int] | int | None = None,
    role: ColumnElement[str] = ROLE_LETTER,
) -> FromClause:
    """Return a lateral subquery with exactly one row: the `Excerpt` of `part_row`, which has the columns of `parts`.

    `text` is `name NUL content NUL` for each message, in UTF-8. Both are empty where `searched`, a condition on
    `messages`, does not hold. Messages that came after the sequence `through` are left out. `roles` joins
    each message's `role`.
    """
    part, message = part_row.c, messages.c
    piece = func.substr(message.content, part.start + _ONE, part.length)
    content = case((part.start.is_(None), message.content), else_=piece)
    pair = _utf8(func.coalesce(message.name, _EMPTY)).concat(_NUL).concat(_utf8(content)).concat(_NUL)
    text = case((searched, pair), else_=_NUL.concat(_NUL))
    return (
        select(
            _joined(text, _NO_BYTES).label("text"),
            _joined(role, _EMPTY).label("roles"),
            part.position.label("position"),
        )
        .where(message.project == part.project, message.number == part.number)
        .where(message.position.between(part.position, part.last_position))
        .where(true() if through is None else message.sequence <= through)
        .correlate_except(messages)
        .lateral()
    )


_stretch = func.substr(messages.c.content, bindparam("start", type_=Integer) + _ONE, bindparam("length", type_=Integer))
STRETCH = select(messages.c.name, _stretch).where(
    *(messages.c[name] == bindparam(name) for name in ("project", "number", "position"))
)


async def read_pieces(
    db: Database, pieces: Sequence[Row], values: Parameters, statement: Executable = STRETCH
) -> list[bytes]:
    """Return the text of each of one message's pieces, as in an `Excerpt`. It is empty if `statement` finds no row.

    `values` has the project. The pieces are read as one stretch, or Postgres would decompress the message for each.
    """
    start, end = min(one.start for one in pieces), max(one.start + one.length for one in pieces)
    wanted = {"number": pieces[0].number, "position": pieces[0].position, "start": start, "length": end - start}
    name, stretch = await db.fetch_one(statement, {**values, **wanted}) or (None, "")
    return [f"{name or ''}\0{stretch[one.start - start : one.start - start + one.length]}\0".encode() for one in pieces]


def _utf8(text: ColumnElement[str]) -> ColumnElement[bytes]:
    return func.convert_to(text, literal_column("'UTF8'"), type_=LargeBinary)


def _joined(value: ColumnElement[Any], empty: ColumnElement[Any]) -> ColumnElement[Any]:
    in_order = func.string_agg(value, aggregate_order_by(empty, messages.c.position), type_=empty.type)
    return func.coalesce(in_order, empty)
