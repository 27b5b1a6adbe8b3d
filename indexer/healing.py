"""Notices an index that has stopped saying what Postgres says, and puts it right without a command."""

from indexer import generations, rebuilding, repairing, verifying, watermarks
from indexer.locks import Lock, holding
from mappings.index import VERSION
from service.engine import IndexMissing
from service.errors import Conflict
from service.logs import log
from service.stores import Stores

_EXPECTED_DOCUMENTS = """
SELECT project, id, p.last_number, (
    SELECT coalesce(sum(CASE WHEN last_part = 0 THEN 1 ELSE last_part + 2 END), 0) FROM sessions
    WHERE project = w.project AND admitted IS NOT NULL AND sequence <= w.watermark
) FROM watermarks w JOIN projects p USING (project) WHERE generation = $1
"""
_DROPPED_PROJECTS = """
SELECT generation, project, xmin FROM watermarks WHERE project NOT IN (SELECT project FROM projects)
"""
# A turn that ended meanwhile has written the row again, and its documents are still to be erased.
_FORGET = "DELETE FROM watermarks WHERE generation = $1 AND project = $2 AND xmin = $3"


async def heal(stores: Stores) -> None:
    """Make sure that a sound generation serves, and that nothing unwanted is left in the engine."""
    if not await _serves(stores):
        try:
            log.info("generation built", generation=await rebuilding.rebuild(stores))
        except Conflict:
            return  # Somebody else is building one.
    if await generations.find(stores, serving=False):
        async with holding(stores.settings, Lock.REBUILD) as lock:
            if lock is not None:
                await rebuilding.drop_abandoned(stores)
    await generations.drop_unwanted_indexes(stores)
    for generation, project, row_version in await stores.db.fetch(_DROPPED_PROJECTS):
        await repairing.delete(stores, generation, verifying.of_project(project))
        await stores.db.fetch(_FORGET, generation, project, row_version)


async def audit(stores: Stores) -> None:
    """Count each project's documents, since markers do not show single ones being lost, and mend a shortfall."""
    if generation := await generations.find(stores, serving=True):
        for *project, expected in await stores.db.fetch(_EXPECTED_DOCUMENTS, generation):
            body = {"size": 0, "track_total_hits": True, "query": verifying.of_project(project[0])}
            answer = await stores.engine.search(generation, body, project[0])
            if answer["hits"]["total"]["value"] <= expected:  # The marker is one more.
                drift = await verifying.verify_project(stores, generation, *project)
                await repairing.repair(stores, generation, drift)
                log.warning("lost documents put back", project=project[0], sessions=len(drift))


async def _serves(stores: Stores) -> bool:
    row = await stores.db.fetch_one(
        "SELECT generation, version, ARRAY(SELECT project FROM projects) FROM generations WHERE serving"
    )
    if row is None:
        return False
    generation, version, projects = row
    if version == VERSION:
        try:
            await watermarks.check_markers(stores, generation, projects)
        except IndexMissing as error:
            cause = str(error)
        else:
            return True
    else:
        cause = f"It has version {version} of the mappings, and this release has {VERSION}."
    log.warning("generation dropped", generation=generation, cause=cause)
    await generations.drop(stores, generation)
    return await generations.find(stores, serving=True) is not None  # A rebuild may have replaced it a moment ago.
