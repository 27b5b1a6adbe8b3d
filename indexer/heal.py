"""Notices an index that has stopped saying what Postgres says, and puts it right without a command."""

import asyncio
import time
from contextlib import suppress

from sqlalchemy import Text, bindparam, case, delete, exists, func, literal_column, select

from indexer import generations, rebuild, verify, watermarks
from indexer.bulk import Writer
from indexer.documents import of_project
from indexer.generations import Generation
from indexer.locks import Lock, holding
from service.errors import Conflict
from service.logs import log
from service.storage import tables
from service.storage.database import Row
from service.storage.engine import IndexMissing, explained
from service.storage.progress import index_version
from service.storage.stores import Stores
from service.storage.tables import projects, sessions

SESSIONS_PER_COUNT = 100_000
AUDIT_REST = 20
"""The audit rests this many times as long as it works."""

_documents = case((sessions.c.part_count > 1, sessions.c.part_count + 1), else_=1)
_EXPECTED = select(func.sum(_documents)).where(verify.IN_RANGE, sessions.c.sequence <= bindparam("watermark"))

_ROW_VERSION = literal_column("watermarks.xmin::text", Text)
_DROPPED_PROJECTS = (
    select(tables.watermarks.c.project, _ROW_VERSION, *generations.COLUMNS)
    .join_from(tables.watermarks, tables.generations)
    .where(~exists().where(projects.c.project == tables.watermarks.c.project))
)


async def heal(writer: Writer) -> None:
    """Make sure that a sound generation serves, and that nothing unwanted is left in the engine."""
    stores = writer.stores
    if not await _serves(stores):
        try:
            log.info("generation built", generation=await rebuild.rebuild(stores))
        except Conflict:
            return  # Somebody else is building one.
    if await generations.find(stores, serving=False):
        async with holding(stores.settings, Lock.REBUILD) as taken:
            if taken:
                await rebuild.drop_abandoned(stores)
    await generations.drop_unwanted_indexes(stores)
    for project, row_version, *row in await stores.db.fetch(_DROPPED_PROJECTS):
        generation = Generation(*row)
        await writer.delete(generation, of_project(project))
        # A turn that ended meanwhile has written the row again, and its documents are still to be erased.
        forget = delete(tables.watermarks).filter_by(generation=generation.name, project=project)
        await stores.db.fetch(forget.where(_ROW_VERSION.op("=")(row_version)))


async def _serves(stores: Stores) -> bool:
    generation = await generations.find(stores, serving=True)
    if generation is None:
        return False
    if cause := await _find_fault(stores, generation):
        log.warning("generation dropped", generation=generation.name, cause=cause)
        await generations.drop(stores, generation)
        return await generations.find(stores, serving=True) is not None  # A rebuild may have replaced it a moment ago.
    return True


async def _find_fault(stores: Stores, generation: Generation) -> str | None:
    if generation.version != index_version(stores.settings):
        return "It was built by another release, or for other languages."
    keys = [row.project for row in await stores.db.fetch(verify.PROJECTS)]
    with suppress(IndexMissing):
        await watermarks.check_markers(stores, generation, keys)
        return None
    try:  # A rebuild may take hours, and an index that is only closed, or not refreshed, needs none.
        with explained():
            reopen = stores.engine.client.indices.open
            await reopen(index=generation.index_name, request_timeout=stores.engine.write_seconds)
        await stores.engine.refresh(generation.name)
        await watermarks.check_markers(stores, generation, keys)
    except IndexMissing as error:
        return str(error)
    return None


async def audit(writer: Writer) -> None:
    """Count each project's documents, since markers do not show single ones being lost, and mend a shortfall."""
    if generation := await generations.find(writer.stores, serving=True):
        for project in await writer.stores.db.fetch(verify.PROJECTS):
            for numbers in verify.steps(project.last_number, SESSIONS_PER_COUNT):
                started = time.monotonic()
                is_short = await _is_short(writer.stores, generation, project.project, numbers)
                await asyncio.sleep(AUDIT_REST * min(time.monotonic() - started, 1))
                if is_short:
                    await _put_back(writer, generation, project, numbers)


async def _is_short(stores: Stores, generation: Generation, project: int, numbers: range) -> bool:
    watermark = (await watermarks.read(stores, generation, [project]))[project].watermark
    asked = {"project": project, "first": numbers[0], "last": numbers[-1], "watermark": watermark}
    ((expected,),) = await stores.db.fetch(_EXPECTED, asked)
    (found,) = await stores.engine.count_each(generation.name, [verify.in_range(project, numbers)])
    return found < (expected or 0)


async def _put_back(writer: Writer, generation: Generation, project: Row, numbers: range) -> None:
    for step in verify.steps(numbers[-1], verify.SESSIONS_PER_STEP, first=numbers[0]):
        if drift := await verify.verify_range(writer.stores, generation, project, step):
            await verify.repair(writer, generation, drift)
            log.warning("lost documents put back", project=project.project, sessions=len(drift))
