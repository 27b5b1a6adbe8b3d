"""Says which documents a session has, and loads them. Following, rebuilding and repairing all come through here.

A session that fits in one part is a single head. A longer one has its text in part documents, so an append rewrites
only the last of them, and a change of access or of a filter's value rewrites them all. A deleted session leaves
tombstones, since the engine soon forgets the version of a deletion.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    FromClause,
    Integer,
    Text,
    bindparam,
    case,
    cast,
    exists,
    func,
    literal_column,
    select,
    true,
    tuple_,
)

from indexer.analyze import Document
from mappings import fields
from mappings.index import Marker
from service.access.rules import audience
from service.sessions.filters import INDEX_FIELDS, index_values
from service.storage.database import Database, Row
from service.storage.engine import Json
from service.storage.parts import ROLE_LETTER, excerpt, read_pieces
from service.storage.tables import changes, messages, parts, sessions

BATCH_SIZE = 1024 * 1024
"""In characters, of text and of lists such as the readers."""
BATCH_DOCUMENTS = 500
EVERYTHING = 2**63 - 1
HEAD = 0
"""The name of a session's head. A part's name is its key."""

PROJECT = bindparam("project", type_=Integer)
_SINCE, _THROUGH = bindparam("since", type_=BigInteger), bindparam("through", type_=BigInteger)
_ONE = literal_column("1", Integer)  # A lateral subquery with this limit is planned as a look-up for each row.
_COLUMNS = dict.fromkeys(
    (
        *("number", "state", "status", "shared", "owner", "readers", "title", "tools", "last_activity_at"),
        *("sequence", "filters_sequence", "opening_position", "part_count", *INDEX_FIELDS),
    )
)


@dataclass
class Batch:
    """Parts to load at once. `FIRST_PART` brings its session's head along, and `NO_PART` is the head alone."""

    numbers: list[int] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    size: int = 0


def part_version(session: FromClause, part: FromClause) -> ColumnElement[int]:
    """A head's version is its session's sequence. A part's is that of the last change to anything that it holds."""
    unchanged_since = func.greatest(part.c.sequence, session.c.filters_sequence)
    return case((session.c.state == "admitted", unchanged_since), else_=session.c.sequence)


def _wanted(*columns: str) -> FromClause:
    arrays = (bindparam(f"{name}s", type_=ARRAY(Integer)) for name in columns)
    return func.unnest(*arrays).table_valued(*columns).render_derived("wanted")


def _session_of(wanted: FromClause) -> FromClause:
    found = select(sessions).where(sessions.c.project == PROJECT, sessions.c.number == wanted.c.number)
    return found.limit(_ONE).lateral("session")


def _belongs(table: FromClause, session: FromClause) -> ColumnElement[bool]:
    return (table.c.project == PROJECT) & (table.c.number == session.c.number)


def _is_due(session: FromClause) -> ColumnElement[bool]:
    """Return the condition that the writes after `since`, up to `through`, call for a row of `parts` to be indexed."""
    s, later = session.c, parts.alias()
    changed = exists().where(_belongs(changes, session), changes.c.sequence > _SINCE, changes.c.sequence <= _THROUGH)
    refiltered = (s.filters_sequence > _SINCE) & ((s.filters_sequence <= _THROUGH) | changed.correlate(session))
    begun = select(messages.c.sequence).where(_belongs(messages, session), messages.c.position == parts.c.position)
    second = select(later.c.sequence).where(_belongs(later, session)).order_by(later.c.position, later.c.piece)
    # Until a session has a second part, its head holds the first.
    leaves_head = second.offset(_ONE).limit(_ONE).correlate(session).scalar_subquery() > _SINCE
    return case(
        ((s.part_count == 1) | (s.state != "admitted"), true()),
        ((parts.c.position == 1) & (parts.c.piece == 0) & leaves_head, true()),
        (
            (parts.c.sequence > _SINCE) | (s.admitted > _SINCE) | refiltered,
            func.coalesce(begun.correlate(session, parts).scalar_subquery() <= _THROUGH, true()),
        ),
    )


def _plan_statement() -> Any:
    wanted = _wanted("number")
    session = _session_of(wanted)
    keys = func.array_agg(parts.c.position), func.array_agg(parts.c.piece)
    due = select(*keys, func.max(parts.c.size)).where(_belongs(parts, session), _is_due(session))
    due_parts = due.correlate(session).lateral("due")
    lists = func.length(cast(tuple_(*session.c["readers", "tools", "tags", "metadata"]), Text))
    return (
        select(session.c.number, lists, due_parts)
        .select_from(wanted.join(session, true()).join(due_parts, true()))
        .where(session.c.admitted <= _THROUGH)
    )


def _load_statement() -> Any:
    wanted = _wanted("number", "position", "piece")
    session = _session_of(wanted)
    key = (parts.c.position == wanted.c.position) & (parts.c.piece == wanted.c.piece)
    part = select(parts).where(_belongs(parts, wanted), key).limit(_ONE).lateral("part")
    flags = case((messages.c.is_tool_call, "c")), case((messages.c.is_error, "e"))
    text = excerpt(part, searched=part.c.start.is_(None), role=func.concat(ROLE_LETTER, *flags, " "))
    return select(
        *session.c[tuple(_COLUMNS)],
        *wanted.c["position", "piece"],
        *text.c["text", "roles"],
        part.c.last_position,
        *part.c["start", "length"],
        part_version(session, part).label("part_version"),
    ).select_from(wanted.join(session, true()).outerjoin(part, true()).join(text, true()))


_PLAN, _LOAD = _plan_statement(), _load_statement()


async def plan(
    db: Database, project: int, numbers: Sequence[int], since: int = 0, through: int = EVERYTHING
) -> AsyncIterator[Batch]:
    """Yield these sessions' heads, and their parts that a span of sequences has changed, in batches of bounded size."""
    batch, span = Batch(), {"project": project, "since": since, "through": through}
    for start in range(0, len(numbers), BATCH_DOCUMENTS):
        rows = await db.fetch(_PLAN, span | {"numbers": list(numbers[start : start + BATCH_DOCUMENTS])})
        for number, lists_size, positions, pieces, text_size in rows:
            keys = list(map(fields.part_key, positions or (), pieces or ()))
            for key in keys if fields.FIRST_PART in keys else [*keys, fields.NO_PART]:
                batch.numbers.append(number)
                batch.keys.append(key)
                batch.size += lists_size + (text_size or 0)
                if batch.size >= BATCH_SIZE or len(batch.keys) >= BATCH_DOCUMENTS:
                    yield batch
                    batch = Batch()
    if batch.keys:
        yield batch


async def load(db: Database, project: int, batch: Batch) -> list[Document]:
    """Return the documents as they are now. One statement reads them, so each holds just what its version says.

    Only pieces of large messages are read after it. If one was redacted in between, its next version follows.
    """
    positions, pieces = map(list, zip(*map(fields.position_and_piece, batch.keys), strict=True))
    wanted = {"project": project, "numbers": batch.numbers, "positions": positions, "pieces": pieces}
    loaded = []
    for (_, position), group in groupby(
        await db.fetch(_LOAD, wanted), lambda row: (row.number, row.start is not None and row.position)
    ):
        rows = list(group)
        texts = await read_pieces(db, rows, {"project": project}) if position else [row.text for row in rows]
        loaded += [
            document for row, text in zip(rows, texts, strict=True) for document in _documents(project, row, text)
        ]
    return loaded


def _documents(project: int, row: Row, text: bytes) -> Iterator[Document]:
    """A first part comes just before the long head that gives up its text, so that the text is never missing."""
    key, is_long = fields.part_key(row.position, row.piece), row.part_count > 1
    if is_long and key != fields.NO_PART:
        yield _document(project, row, text, fields.PART_OF, key)
    if key in (fields.NO_PART, fields.FIRST_PART):
        yield _document(
            project, row, text, *((fields.LONG_HEAD_OF, fields.NO_PART) if is_long else (fields.HEAD_OF, key))
        )


def _document(project: int, row: Row, text: bytes, kind: str, part: int) -> Document:
    number, is_head = row.number, kind != fields.PART_OF
    name, version = (HEAD, row.sequence) if is_head else (part, row.part_version)
    if row.state != "admitted":
        return tombstone(project, number, name, version, part)
    source = _source(project, kind, number, version, part) | index_values(row)
    source[fields.AUDIENCE] = audience(project, row.status, row.shared, row.owner, row.readers)
    if is_head:
        source |= {fields.LAST_ACTIVITY_AT: row.last_activity_at, fields.TOOLS: row.tools}
    elif row.start is not None:
        source[fields.CUT_MESSAGE] = number << 32 | row.position
    title = row.title if is_head else None
    if part == fields.NO_PART:
        return Document(number, name, version, source, title=title)
    position, first = row.opening_position or 0, row.position
    opening = position - first if first <= position <= row.last_position else None
    return Document(number, name, version, source, text, row.roles, opening, title)


def tombstone(project: int, number: int, name: int, version: int, part: int) -> Document:
    return Document(number, name, version, _source(project, fields.TOMBSTONE_OF, number, version, part))


def marker(project: int, shard: int, state: Marker) -> Document:
    source = _source(project, fields.MARKER_OF, 0, state.watermark, fields.NO_PART)
    return Document(0, shard, state.watermark, source | {fields.HORIZON: state.horizon})


def _source(project: int, kind: str, number: int, version: int, part: int) -> Json:
    numbers = {fields.NUMBER: number, fields.NUMBER_COLUMN: number}
    return {kind: str(project), **numbers, fields.PART: part, fields.SEQUENCE: version}


def of_project(project: int, *conditions: Json) -> Json:
    kinds = {"bool": {"should": [{"term": {kind: str(project)}} for kind in fields.KINDS]}}
    return {"bool": {"filter": [kinds, *conditions]}}
