"""Builds a new generation while the old one serves: copy, catch up, verify, switch."""

from indexer import documents, following, generations, verifying, watermarks
from indexer.bulk import sending
from indexer.locks import Lock, holding
from indexer.verifying import Report
from mappings import fields
from service.engine import outlasting
from service.errors import Conflict, Unavailable
from service.stores import Stores

_PROJECTS = "SELECT project, head, last_number FROM projects ORDER BY project"


async def rebuild(stores: Stores, report: Report = lambda step, done, total: None) -> str:
    """Return the name of the generation that now serves."""
    async with holding(stores.settings, Lock.REBUILD) as lock:
        if lock is None:
            raise Conflict("rebuilding", "Another rebuild is under way. `backscroll status` shows when it has ended.")
        await drop_abandoned(stores)
        generation = await generations.create(stores)
        await _copy(stores, generation, report)
        await outlasting(lambda: _catch_up(stores, generation))
        drift = await outlasting(lambda: verifying.verify(stores, generation, report))
        if faults := [one for one in drift if one.fault != "refused"]:
            raise Unavailable(f"The new generation differs from the log in {len(faults)} sessions. Run it again.")
        await outlasting(lambda: _catch_up(stores, generation))
        await generations.switch(stores, generation)
    return generation


async def drop_abandoned(stores: Stores) -> None:
    """Drop what an interrupted rebuild left. The caller holds the rebuild lock."""
    if abandoned := await generations.find(stores, serving=False):
        await generations.drop(stores, abandoned)


async def _copy(stores: Stores, generation: str, report: Report) -> None:
    projects = await stores.db.fetch(_PROJECTS)
    done, total = 0, sum(last_number for _, _, last_number in projects)
    for project, head, last_number in projects:
        # The watermark comes first, so that the indexer carries deletions into this generation during the copy.
        # Nothing is searched here until the copy is complete.
        async with sending(stores, generation, project) as bulk:
            await watermarks.mark(stores, bulk, generation, project, head)
        await watermarks.advance(stores, generation, project, head, last_number)
        async with sending(stores, generation, project, in_order=False) as bulk:
            async for document in documents.produce(stores.db, project, range(1, last_number + 1)):
                await bulk.add(document)
                report("Indexing", done + fields.number_in(document.slot), total)
        await watermarks.advance(stores, generation, project, head, last_number)  # In case it was dropped meanwhile.
        done += last_number


async def _catch_up(stores: Stores, generation: str) -> None:
    projects = await stores.db.fetch(_PROJECTS)
    reached = await watermarks.read(stores, generation, [project for project, _, _ in projects])
    for project, head, _ in projects:
        watermark = reached[project].watermark
        while watermark < head and (turn := await following.next_turn(stores, generation, project)):
            await following.take(stores, turn)
            watermark = turn.through
