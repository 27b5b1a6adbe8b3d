"""Works off the text that awaits embedding: the log fills a queue, which is emptied newest session first.

Each step is one transaction, so an embedder may be killed at any moment.
"""

import asyncio
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import REAL, Integer, LargeBinary, bindparam, cast, delete, exists, func, select, true, update
from sqlalchemy.dialects.postgresql import ARRAY, insert

from service.meaning import language
from service.meaning import passages as cutting
from service.meaning.endpoint import Refused
from service.meaning.model import Model, Vectors
from service.meaning.passages import Passage
from service.settings import Settings
from service.storage import vectors as tables
from service.storage.database import Database, Row
from service.storage.tables import log, messages, projects, sessions
from service.storage.vectors import passages, queue, watermarks

SEQUENCES = 100
"""Of the log, put in the queue at a time."""
SESSIONS, PASSAGES = 32, 64
"""A step takes so many sessions, or fewer once it has so many passages."""
MESSAGES = 100
"""A step reads a session up to the next multiple of this, so passages do not depend on when the embedder came by."""

_PROJECT, _NUMBER = bindparam("of_project", type_=Integer), bindparam("of_number", type_=Integer)
_WATERMARK = func.coalesce(watermarks.c.watermark, 0)
PROJECTS = projects.outerjoin(watermarks, watermarks.c.project == projects.c.project)
HAS_BACKLOG = (projects.c.head > _WATERMARK) | exists().where(queue.c.project == projects.c.project, queue.c.waiting)
"""A condition on a row of `PROJECTS`."""
_BEHIND = select(projects.c.project, projects.c.head, _WATERMARK).select_from(PROJECTS).where(HAS_BACKLOG)

_touched = (
    select(func.unnest(log.c.numbers).label("number"))
    .where(log.c.project == _PROJECT, log.c.sequence > bindparam("after"), log.c.sequence <= bindparam("through"))
    .distinct()
    .subquery()
)


def _session(number: Any) -> Any:
    return select(sessions).where(sessions.c.project == _PROJECT, sessions.c.number == number).limit(1).lateral()


_state = _session(_touched.c.number)
_enqueue = insert(queue).from_select(
    ["project", "number", "last_activity_at"],
    select(_state.c.project, _state.c.number, _state.c.last_activity_at)
    .select_from(_touched.join(_state, true()))
    .where(_state.c.state == "admitted"),
)
_ENQUEUE = _enqueue.on_conflict_do_update(
    queue.primary_key, set_={"waiting": True, "last_activity_at": _enqueue.excluded.last_activity_at}
)
_ADVANCE = (
    insert(watermarks)
    .from_select(
        watermarks.c.keys(), select(projects.c.project, bindparam("through")).where(projects.c.project == _PROJECT)
    )
    .on_conflict_do_update(watermarks.primary_key, set_={"watermark": bindparam("through")})
)

_state = _session(queue.c.number)
_NEWEST = (
    select(queue, _state.c.title, _state.c.opening_preview, _state.c.message_count)
    .select_from(queue.outerjoin(_state, true()))
    .where(queue.c.project == _PROJECT, queue.c.waiting)
    .order_by(queue.c.last_activity_at.desc(), queue.c.number.desc())
    .limit(SESSIONS)
)
_m = messages.c
_DIALOGUE = (
    select(_m.position, _m.sequence, _m.role, func.left(_m.content, cutting.MESSAGE_LENGTH).label("content"))
    .where(_m.project == _PROJECT, _m.number == _NUMBER, _m.role.in_(cutting.DIALOGUE), ~_m.is_tool_call)
    .where(_m.position > bindparam("after"), _m.position <= bindparam("through"))
    .order_by(_m.position)
)
_hash = func.unnest(bindparam("hashes", type_=ARRAY(LargeBinary))).column_valued("wanted")
_KNOWN = select(
    _hash, select(cast(passages.c.embedding, ARRAY(REAL))).where(passages.c.hash == _hash).limit(1).scalar_subquery()
)
_DROP_OLD_TITLE = delete(passages).where(
    passages.c.project == _PROJECT,
    passages.c.number == _NUMBER,
    passages.c.role == cutting.TITLE,
    passages.c.ordinal < bindparam("first_new"),
)
_MOVE_ON = update(queue).where(
    queue.c.project == _PROJECT, queue.c.number == _NUMBER, queue.c.passage_count == bindparam("first_new")
)


class _Step(NamedTuple):
    """What is new in one session."""

    session: Row
    through: int
    title_hash: bytes
    passages: list[Passage]
    unknown_language: bool

    @property
    def key(self) -> dict[str, int]:
        project, number, first_new = self.session.project, self.session.number, self.session.passage_count
        return {"of_project": project, "of_number": number, "first_new": first_new}


async def take_turns(db: Database, settings: Settings, model: Model) -> bool:
    """Take a step in each project that is behind, so that a bulk import holds up no other. Say if there was one."""
    behind = await db.fetch(_BEHIND)
    for project, head, watermark in behind:
        if watermark < head:
            await _enqueue_next(db, project, watermark, min(head, watermark + SEQUENCES))
        if head <= watermark + SEQUENCES:  # Until the queue is complete, the newest session is not known.
            await _embed_newest(db, settings, model, project)
    return bool(behind)


async def _enqueue_next(db: Database, project: int, after: int, through: int) -> None:
    async with db.transaction() as connection:
        await tables.exclude_forgetting(connection)
        await connection.execute(_ENQUEUE, {"of_project": project, "after": after, "through": through})
        await connection.execute(_ADVANCE, {"of_project": project, "through": through})


async def _embed_newest(db: Database, settings: Settings, model: Model, project: int) -> None:
    steps: list[_Step] = []
    for session in await db.fetch(_NEWEST, {"of_project": project}):
        if sum(len(step.passages) for step in steps) < PASSAGES:
            steps.append(await _read(db, settings, session))
    if steps:
        await _write(db, steps, await _vectors(db, model, (one for step in steps for one in step.passages)))


async def _read(db: Database, settings: Settings, session: Row) -> _Step:
    through = min(session.message_count or 0, (session.position // MESSAGES + 1) * MESSAGES)
    window = {"of_project": session.project, "of_number": session.number, "after": session.position, "through": through}
    found = cutting.of_messages(await db.fetch(_DIALOGUE, window))
    title = cutting.of_title(session.title, session.opening_preview)
    if (title_hash := _hash_of(title.text)) != session.title_hash and title.text:
        found.append(title)
    known = [one for one in found if language.is_known(settings, one.text)]
    return _Step(session, through, title_hash, known, session.unknown_language or len(known) < len(found))


async def _vectors(db: Database, model: Model, wanted: Iterable[Passage]) -> dict[bytes, Vectors]:
    """Return the vectors by their texts' hashes. A text that some session already has is not embedded again."""
    texts = {_hash_of(one.text): one.text for one in wanted}
    stored = await db.fetch(_KNOWN, {"hashes": list(texts)})
    vectors = {digest: np.array(vector, np.float32) for digest, vector in stored if vector}
    new = [digest for digest in texts if digest not in vectors]
    for start in range(0, len(new), PASSAGES // 2):
        batch = new[start : start + PASSAGES // 2]
        embedded = await asyncio.to_thread(_embed, model, [texts[digest] for digest in batch])
        vectors |= {digest: vector for digest, vector in zip(batch, embedded, strict=True) if vector is not None}
    return vectors


def _embed(model: Model, texts: Sequence[str]) -> list[Vectors | None]:
    """A text that an endpoint refuses gets no vector, or it would hold up all the others for ever."""
    try:
        return list(model.embed_passages(texts))
    except Refused:
        if len(texts) > 1:
            return _embed(model, texts[: len(texts) // 2]) + _embed(model, texts[len(texts) // 2 :])
        model.embed_passages([])  # Fails if it was not the text that was refused.
        return [None]


async def _write(db: Database, steps: Sequence[_Step], vectors: dict[bytes, Vectors]) -> None:
    rows = [
        passage._asdict()
        | {"project": step.session.project, "number": step.session.number, "ordinal": ordinal}
        | {"hash": digest, "embedding": vectors[digest], "pieces": passage.pieces if passage.positions else []}
        for step in steps
        for ordinal, passage in enumerate(step.passages, step.session.passage_count)
        if (digest := _hash_of(passage.text)) in vectors
    ]
    async with db.transaction() as connection:
        if rows:  # This is the slow part, so it comes before the lock that deletions wait for.
            await connection.execute(insert(passages), rows)
        await tables.exclude_forgetting(connection)
        for step in steps:
            session = step.session
            now = {
                "waiting": step.through < (session.message_count or 0),
                "position": step.through,
                "passage_count": session.passage_count + len(step.passages),
                "title_hash": step.title_hash,
                "unknown_language": step.unknown_language,
            }
            if not (await connection.execute(_MOVE_ON, step.key | now)).rowcount:
                return await connection.rollback()  # The session was deleted or redacted after it was read.
            if session.title_hash not in (None, step.title_hash):
                await connection.execute(_DROP_OLD_TITLE, step.key)
    return None


def _hash_of(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()
