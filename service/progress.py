"""How far a project's log and its index have come, and waiting for the index."""

import asyncio
import time
from typing import NamedTuple

from mappings.index import VERSION
from service.database import Database
from service.errors import NotFound, Unavailable

WAIT_SECONDS = 10
_FIRST_POLL_SECONDS = 0.004
_LAST_POLL_SECONDS = 0.1

# An index that another release built was analyzed differently, so it serves no search of ours.
COLUMNS = "p.head, g.generation, coalesce(w.watermark, 0), coalesce(w.horizon, 0), coalesce(w.last_number, 0)"
JOINS = f"""
LEFT JOIN generations g ON g.serving AND g.version = {VERSION}
LEFT JOIN watermarks w ON w.generation = g.generation AND w.project = p.project
"""


class Progress(NamedTuple):
    head: int
    generation: str | None
    watermark: int
    horizon: int
    last_number: int
    """No session with a higher number was admitted by the watermark."""


async def read_progress(db: Database, project: int) -> Progress:
    row = await db.fetch_one(f"SELECT {COLUMNS} FROM projects p {JOINS} WHERE p.project = $1", project)
    if row is None:
        raise NotFound("The project has been dropped.")
    return Progress(*row)


async def wait_for(db: Database, project: int, progress: Progress, sequence: int, seconds: float) -> Progress:
    """Wait until the sequence is searchable or the time is up."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_POLL_SECONDS
    while progress.watermark < sequence and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, _LAST_POLL_SECONDS)
        progress = await read_progress(db, project)
    return progress


async def require(db: Database, project: int, progress: Progress, sequence: int) -> Progress:
    """Wait until the sequence is searchable, or fail."""
    progress = await wait_for(db, project, progress, sequence, WAIT_SECONDS)
    if progress.watermark < sequence:
        raise Unavailable(
            f"Sequence {sequence} was not searchable within {WAIT_SECONDS} s: the index is at {progress.watermark} "
            f"and the log at {progress.head}. Try again, and check that an indexer is running.",
            watermark=progress.watermark,
            head=progress.head,
        )
    return progress
