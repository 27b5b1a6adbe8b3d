"""Erasing sessions without a key: those past their project's retention, and all of one person's."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import BigInteger, Integer, bindparam, func, select, union_all, update

from service.access import rules
from service.errors import NotFound
from service.sessions.changes import FORGOTTEN, erase
from service.sessions.writes import locked
from service.storage.database import Database, Row
from service.storage.tables import IS_ROOT, changes, projects, sessions
from service.wire.times import now_millis

BATCH_SESSIONS = 200
BATCH_MESSAGES = 50_000
"""A batch holds its project's lock, so it is kept small."""

_DAY_MILLISECONDS = 24 * 60 * 60 * 1000

_s = sessions.c
_here, _cutoff = _s.project == bindparam("project", type_=Integer), bindparam("cutoff", type_=BigInteger)
_candidates = select(_s.number, _s.message_count).where(_here)
# Each branch is spelled to suit one of the feed's indexes.
_admitted = _candidates.where(rules.admitted(sessions), rules.has_status(sessions, ["active", "archived"]))
_idle = _admitted.where(-_s.last_activity_at > -_cutoff)
_expired = union_all(
    _idle.where(_s.shared), _idle.where(~_s.shared), _candidates.where(IS_ROOT, _s.last_activity_at < _cutoff)
).subquery()
_EXPIRED = select(_expired).limit(BATCH_SESSIONS)
_COUNT_EXPIRED = select(func.count()).select_from(_expired)
_RETAINING = select(projects.c.project, projects.c.retention_days).where(projects.c.retention_days.is_not(None))
_FORGET = update(changes).where(changes.c.erase_at <= bindparam("due")).values(FORGOTTEN)


def cutoff(days: int | None) -> int | None:
    """Return the time before which a session's last activity makes it expire."""
    return None if days is None else now_millis() - days * _DAY_MILLISECONDS


async def count_expired(db: Database, project: int, days: int) -> int:
    ((count,),) = await db.fetch(_COUNT_EXPIRED, {"project": project, "cutoff": cutoff(days)})
    return int(count)


async def sweep(db: Database) -> int:
    """Erase a batch of each project's expired sessions, and return how many went. Call again until none do."""
    await forget_deleted(db, now_millis())
    erased = 0
    for project, days in await db.fetch(_RETAINING):
        found = await db.fetch(_EXPIRED, {"project": project, "cutoff": cutoff(days)})
        if not found:
            continue
        with suppress(NotFound):
            async with locked(db, project) as write:
                # A session may have grown since it was found, or the setting may have changed.
                limit = cutoff(write.retention_days)
                loaded = await write.by_number(_first_batch(found))
                due = [one for one in loaded if limit is not None and one.last_activity_at < limit and not one.erased]
                await erase(write, due)
            erased += len(due)
    return erased


async def forget_deleted(db: Database, due: int = 2**63 - 1) -> None:
    """Erase the values that `changes` still has of deleted sessions: those due by a time, or all."""
    await db.fetch(_FORGET, {"due": due})


async def find_person(db: Database, project: int, owner: str | None, metadata: dict[str, str]) -> Sequence[Row]:
    """Return the number and length of each session with this owner or these pairs, whoever may read it."""
    theirs = _s.metadata.contains(metadata) if owner is None else _s.owner == owner
    return await db.fetch(_candidates.where(theirs, _s.state.not_in(["deleted", "recreated"])), {"project": project})


async def erase_all(db: Database, project: int, found: Sequence[Row]) -> int:
    """Erase what `find_person` found, a batch at a time, and return how many sessions went."""
    done = erased = 0
    while batch := _first_batch(found[done : done + BATCH_SESSIONS]):
        async with locked(db, project) as write:
            left = [session for session in await write.by_number(batch) if not session.erased]
            await erase(write, left, at_once=True)
        done, erased = done + len(batch), erased + len(left)
    return erased


def _first_batch(found: Sequence[Row]) -> list[int]:
    numbers, messages = [], 0
    for number, message_count in found:
        if messages >= BATCH_MESSAGES:
            break
        numbers.append(number)
        messages += message_count
    return numbers
