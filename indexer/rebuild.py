"""Builds a new generation while the old one serves: copy, catch up, verify, switch."""

import asyncio
from contextlib import suppress

from indexer import follow, generations, verify, watermarks
from indexer.bulk import Writer
from indexer.generations import Generation
from indexer.locks import Lock, holding
from indexer.verify import PROJECTS, Report, silent
from service.errors import Conflict, Unavailable
from service.storage.engine import retry_while_overloaded
from service.storage.stores import Stores


async def rebuild(stores: Stores, report: Report = silent) -> str:
    """Return the name of the generation that now serves."""
    async with holding(stores.settings, Lock.REBUILD) as taken:
        if not taken:
            raise Conflict("rebuilding", "Another rebuild is under way. `backscroll status` shows when it has ended.")
        await drop_abandoned(stores)
        generation, writer = await generations.create(stores), Writer(stores)
        await _copy(writer, generation, report)
        await _catch_up(writer, generation)
        drift = await retry_while_overloaded(lambda: verify.verify(stores, generation, report))
        if faults := [one for one in drift if one.fault != "refused"]:
            raise Unavailable(f"The new generation differs from the log in {len(faults)} sessions. Run it again.")
        await _catch_up(writer, generation)
        await generations.switch(stores, generation)
    return generation.name


async def expunge(stores: Stores, report: Report = silent) -> str:
    """Remove from the engine's disks all text that has been deleted or redacted by now.

    A merge cannot promise that: the engine keeps replaced documents for its replicas, in segments and in its translog.
    A rebuild deletes every old file. One that is under way may have copied the text already, so it does not count.
    """
    while True:
        with suppress(Conflict):
            return await rebuild(stores, report)
        await asyncio.sleep(1)


async def drop_abandoned(stores: Stores) -> None:
    """Drop what an interrupted rebuild left. The caller holds the rebuild lock."""
    if abandoned := await generations.find(stores, serving=False):
        await generations.drop(stores, abandoned)


async def _copy(writer: Writer, generation: Generation, report: Report) -> None:
    projects = await writer.stores.db.fetch(PROJECTS)
    done, total = 0, sum(project.last_number for project in projects)

    def report_number(number: int) -> None:
        report("Indexing", done + number, total)

    for project, _, head, last_number in projects:
        # The watermark comes first, so that the indexer carries deletions into this generation during the copy.
        # Nothing is searched here until the copy is complete.
        await watermarks.advance(writer, generation, project, head, last_number)
        await writer.write(generation, project, range(1, last_number + 1), report=report_number)
        await watermarks.advance(writer, generation, project, head, last_number)
        done += last_number
    await writer.stores.engine.refresh(generation.name)


async def _catch_up(writer: Writer, generation: Generation) -> None:
    projects = await writer.stores.db.fetch(PROJECTS)
    reached = await watermarks.read(writer.stores, generation, [one.project for one in projects])
    for project, _, head, _ in projects:
        await follow.catch_up(writer, generation, project, reached[project].watermark, until=head)
