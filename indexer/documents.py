"""Builds a session's documents. Following the log, rebuilding and repairing all go through `produce`.

A session that fits in one part is a single head. A longer one has its text in part documents, so an append rewrites
only the last of them, and a change of status or access rewrites them all. A deleted session leaves tombstones, since
the engine soon forgets the version of a deletion.
"""

from collections.abc import AsyncIterator, Sequence

import msgspec
from asyncpg import Record

from mappings import fields
from mappings.markers import Marker
from mappings.text import Text, text_fields
from service import access
from service.database import Database
from service.engine import Json
from service.log.blocks import PART_BYTES, Excerpt, excerpt_of

SESSIONS_PER_QUERY = 500
TEXT_BYTES_PER_QUERY = 2 * 1024 * 1024
SHORTEST_PART = PART_BYTES // 11
"""In words. Without this, the short last part of a long session would score like a short session."""
EVERYTHING = 2**63 - 1


class _Session(msgspec.Struct, gc=False):
    """What documents need of a session's row, and the first and the last of its parts that changed in the span."""

    project: int
    number: int
    chat_session_id: str
    owner: str
    state: str
    shared: bool
    readers: list[str]
    status: str
    source_type: str
    title: str | None
    model_id: str | None
    parent_ids: list[str] | None
    started_at: int
    last_activity_at: int
    sequence: int
    audience_sequence: int
    opening_position: int | None
    last_part: int
    last_part_size: int
    first_changed: int
    last_changed: int


_LAST_PART_BY = """(
    SELECT part FROM blocks WHERE project = $1 AND number = s.number AND sequence <= {}
    ORDER BY position DESC, part DESC LIMIT 1
)"""
_SESSIONS = f"""
SELECT {", ".join(f"s.{name}" for name in _Session.__struct_fields__[:-2])}, CASE
    WHEN s.last_part = 0 OR s.admitted > $3 THEN 0
    WHEN s.audience_sequence > $3
        AND s.number IN (SELECT number FROM changes WHERE project = $1 AND sequence > $3 AND sequence <= $4) THEN 0
    ELSE coalesce({_LAST_PART_BY.format("$3")}, 0)
END, CASE WHEN s.last_part = 0 THEN 0 ELSE coalesce({_LAST_PART_BY.format("$4")}, s.last_part) END
FROM unnest($2::int[]) wanted (number),
LATERAL (SELECT * FROM sessions WHERE project = $1 AND number = wanted.number LIMIT 1) s
WHERE s.admitted IS NOT NULL
"""
_PARTS = f"""
SELECT excerpt.* FROM unnest($2::int[], $3::int[], $4::bigint[]) WITH ORDINALITY wanted (number, part, through),
LATERAL ({excerpt_of("$1", "wanted.number", "wanted.part", "sequence <= wanted.through")}) excerpt ORDER BY ordinality
"""


class Document(msgspec.Struct, gc=False):
    slot: int
    version: int
    fields: Json
    text: bytes | memoryview = b""
    """The text's fields, as JSON, with a comma before each."""


class _Wanted(msgspec.Struct, gc=False):
    session: _Session
    part: int | None
    """None for the head."""


def document_id(project: int, slot: int) -> str:
    return f"{project}.{slot:x}"


def marker(project: int, state: Marker) -> Document:
    return Document(0, state.watermark, {fields.MARKER_OF: str(project), fields.HORIZON: state.horizon})


def tombstone(project: int, slot: int, version: int) -> Document:
    return Document(slot, version, {fields.TOMBSTONE_OF: str(project)})


async def produce(
    db: Database, project: int, numbers: Sequence[int], since: int = 0, through: int = EVERYTHING
) -> AsyncIterator[Document]:
    """Yield these sessions' heads as they are now, each after the parts that changed in a span of sequences."""
    async for batch in _batches(db, project, numbers, since, through):
        texts = await db.fetch(
            _PARTS,
            project,
            [one.session.number for one in batch],
            [one.part if one.session.last_part else 0 for one in batch],
            [_as_of(one, through) for one in batch],
        )
        drafts = list(filter(None, map(_draft, batch, texts)))
        for (document, _), analyzed in zip(drafts, text_fields(project, [text for _, text in drafts]), strict=True):
            document.text = analyzed
            yield document


async def _batches(
    db: Database, project: int, numbers: Sequence[int], since: int, through: int
) -> AsyncIterator[list[_Wanted]]:
    batch: list[_Wanted] = []
    size = 0
    for start in range(0, len(numbers), SESSIONS_PER_QUERY):
        for row in await db.fetch(_SESSIONS, project, numbers[start : start + SESSIONS_PER_QUERY], since, through):
            session = _Session(*row[:])
            parts = range(session.first_changed, session.last_changed + 1) if session.last_part else ()
            for part in (*parts, None):
                batch.append(_Wanted(session, part))
                size += session.last_part_size if part is None else PART_BYTES
                if size >= TEXT_BYTES_PER_QUERY or len(batch) == SESSIONS_PER_QUERY:
                    yield batch
                    batch, size = [], 0
    if batch:
        yield batch


def _as_of(wanted: _Wanted, through: int) -> int:
    """A document's text and audience must be those of its version, or an equal version could put back older ones."""
    session, part = wanted.session, wanted.part
    return session.sequence if part is None else max(min(through, session.sequence), session.audience_sequence)


def _draft(wanted: _Wanted, row: Record) -> tuple[Document, Text] | None:
    """Return a document and the text that it is to hold, or None for a part that has none yet."""
    session, part, (messages, roles, position, sequence) = wanted.session, wanted.part, row
    slot = fields.slot(session.number, part)
    if session.state != "admitted":
        return tombstone(session.project, slot, session.sequence), Text()
    text = Text(messages, roles, 0 if part is None else SHORTEST_PART)
    if opening := Excerpt(messages, roles, position).content_at(session.opening_position):
        text = text.plus(fields.OPENING, opening)
    if part is None:
        head = _describe(session, fields.LONG_HEAD_OF if session.last_part else fields.HEAD_OF)
        head[fields.LAST_ACTIVITY_AT] = session.last_activity_at
        text = text.plus(fields.TITLE, session.title.encode()) if session.title else text
        return Document(slot, session.sequence, head), text
    if sequence is None:
        return None
    return Document(slot, max(sequence, session.audience_sequence), _describe(session, fields.PART_OF)), text


def _describe(session: _Session, kind: str) -> Json:
    return {
        kind: str(session.project),
        fields.AUDIENCE: access.audience(
            session.project, session.status, shared=session.shared, owner=session.owner, readers=session.readers
        ),
        fields.SOURCE_TYPE: session.source_type,
        fields.OWNER: session.owner,
        fields.CHAT_SESSION_ID: session.chat_session_id,
        fields.MODEL_ID: session.model_id,
        fields.PARENT_IDS: session.parent_ids,
        fields.STARTED_AT: session.started_at,
    }
