"""How far a project's log and its index have come, and waiting for the index."""

import asyncio
import time
import zlib
from functools import cache
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from mappings.index import VERSION
from service.errors import NotFound, Unavailable
from service.settings import Settings
from service.storage.stores import Stores
from service.storage.tables import generations, projects, watermarks
from service.wire.queries import FILTERS

WAIT_SECONDS = 10
_FIRST_POLL_SECONDS = 0.004
_LAST_POLL_SECONDS = 0.1


class Progress(NamedTuple):
    head: int
    generation: str | None
    watermark: int
    horizon: int
    last_number: int
    """No session with a higher number was admitted by the watermark."""
    shards: int


COLUMNS = (
    projects.c.head,
    generations.c.generation,
    func.coalesce(watermarks.c.watermark, 0),
    func.coalesce(watermarks.c.horizon, 0),
    func.coalesce(watermarks.c.last_number, 0),
    func.coalesce(func.cardinality(generations.c.routings), 0),
)
SERVING = generations.c.serving & (generations.c.version == bindparam("index_version"))
"""An index of another version was analyzed differently, so it serves no search of ours."""
PROJECTS = projects.outerjoin(generations, SERVING).outerjoin(
    watermarks, (watermarks.c.generation == generations.c.generation) & (watermarks.c.project == projects.c.project)
)
_READ = select(*COLUMNS).select_from(PROJECTS).where(projects.c.project == bindparam("project"))


@cache
def index_version(settings: Settings) -> int:
    """Return a checksum of all that shapes a document. When it changes, the indexer builds a new generation."""
    shape = VERSION, sorted({one.column for one in FILTERS.values()}), settings.languages
    return zlib.crc32(repr(shape).encode()) >> 1  # The column is a signed integer.


async def read_progress(stores: Stores, project: int) -> Progress:
    row = await stores.db.fetch_one(_READ, {"project": project, "index_version": index_version(stores.settings)})
    if row is None:
        raise NotFound("The project has been dropped.")
    return Progress(*row)


async def wait_for(stores: Stores, project: int, progress: Progress, sequence: int, seconds: float) -> Progress:
    """Wait until the sequence is searchable or the time is up."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_POLL_SECONDS
    while progress.watermark < sequence and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, _LAST_POLL_SECONDS)
        progress = await read_progress(stores, project)
    return progress


async def require(stores: Stores, project: int, progress: Progress, sequence: int) -> Progress:
    """Wait until the sequence is searchable, or fail."""
    progress = await wait_for(stores, project, progress, sequence, WAIT_SECONDS)
    if progress.watermark < sequence:
        raise Unavailable(
            f"Sequence {sequence} was not searchable within {WAIT_SECONDS} s: the index is at {progress.watermark} "
            f"and the log at {progress.head}. Try again, and check that an indexer is running.",
            watermark=progress.watermark,
            head=progress.head,
        )
    return progress
