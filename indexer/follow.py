"""Follows each project's log into the generations, a turn at a time."""

import asyncio
from contextlib import suppress
from typing import NamedTuple, NoReturn

from sqlalchemy import BigInteger, bindparam, func, select, true

from indexer import generations, watermarks
from indexer.bulk import Writer
from indexer.documents import EVERYTHING, PROJECT
from indexer.generations import Generation
from indexer.tasks import attempt, task_group
from service.storage import tables
from service.storage.database import Database
from service.storage.progress import index_version
from service.storage.tables import log, projects

# A turn ends with a refresh. Short turns make writes searchable sooner; long ones make fewer, larger segments.
ENTRIES_PER_TURN = 2_000
SESSIONS_PER_TURN = 20_000
BYTES_PER_TURN = 32 * 1024 * 1024
PROJECTS_AT_ONCE = 32
POLL_SECONDS = 1
RETRY_SECONDS = 0.5

_entries = (
    select(
        *log.c["sequence", "numbers"],
        func.sum(log.c.size).over(order_by=log.c.sequence, rows=(None, -1)).label("bytes_before"),
        func.sum(func.cardinality(log.c.numbers)).over(order_by=log.c.sequence, rows=(None, -1)).label("before"),
    )
    .where(log.c.project == PROJECT, log.c.sequence > bindparam("since", type_=BigInteger))
    .order_by(log.c.sequence)
    .limit(ENTRIES_PER_TURN)
    .subquery()
).c
_TURN = select(_entries.sequence, _entries.numbers).where(
    _entries.before.is_(None) | (_entries.bytes_before < BYTES_PER_TURN) & (_entries.before < SESSIONS_PER_TURN)
)

_g, _w = tables.generations.c, tables.watermarks.c
_watermark = func.coalesce(_w.watermark, 0)
# A generation under construction is followed only in the projects that its rebuild has reached.
_BEHIND = (
    select(projects.c.project, _watermark, *generations.COLUMNS)
    .select_from(tables.generations.join(projects, true()))
    .outerjoin(tables.watermarks, (_w.generation == _g.generation) & (_w.project == projects.c.project))
    .where(_g.version == bindparam("index_version"), projects.c.head > _watermark, _g.serving | (_watermark > 0))
)


class Turn(NamedTuple):
    """Consecutive entries of a project's log, and the sessions that they touched."""

    through: int
    numbers: list[int]


async def follow(writer: Writer, written: asyncio.Event) -> NoReturn:
    """Give each project that is behind a task of its own, so that a bulk import holds up nobody else."""
    slots, version = asyncio.Semaphore(PROJECTS_AT_ONCE), {"index_version": index_version(writer.stores.settings)}
    busy: set[tuple[str, int]] = set()

    async def work_on(generation: Generation, project: int, since: int) -> None:
        async with slots:
            # While other projects wait for a slot, this one gives its own up after a turn.
            until = since + 1 if slots.locked() else EVERYTHING
            done = await attempt("indexing", catch_up(writer, generation, project, since, until))
        if not done:
            await asyncio.sleep(RETRY_SECONDS)
        busy.remove((generation.name, project))
        written.set()

    async with task_group() as tasks:
        while True:
            written.clear()
            was_busy = busy.copy()  # What is read of a project that ends its work meanwhile is out of date.
            for project, since, *row in await writer.stores.db.fetch(_BEHIND, version):
                generation = Generation(*row)
                if (generation.name, project) not in was_busy:
                    busy.add((generation.name, project))
                    tasks.create_task(work_on(generation, project, since))
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await written.wait()


async def catch_up(writer: Writer, generation: Generation, project: int, since: int, until: int) -> None:
    """Take turns until a sequence is searchable, or the log ends. One turn is written while the last is refreshed."""
    advancing = None
    async with task_group() as tasks:
        while since < until and (turn := await next_turn(writer.stores.db, project, since)):
            await writer.write(generation, project, turn.numbers, since, turn.through)
            if advancing:
                await advancing
            since, last_number = turn.through, max(turn.numbers, default=0)
            advancing = tasks.create_task(watermarks.advance(writer, generation, project, since, last_number))


async def next_turn(db: Database, project: int, since: int) -> Turn | None:
    entries = await db.fetch(_TURN, {"project": project, "since": since})
    numbers = sorted({number for entry in entries for number in entry.numbers})
    return Turn(max(entry.sequence for entry in entries), numbers) if entries else None
