"""A project's sequence, which numbers its changes in commit order."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from service import access
from service.database import Connection, Database
from service.errors import NotFound
from service.keys import Caller

CHANNEL = "backscroll_log"

_ADVANCE = f"""
WITH head AS (UPDATE projects SET head = $2, last_number = $3 WHERE project = $1),
     entry AS (INSERT INTO log VALUES ($1, $2, $4, $6)),
     writer AS (UPDATE members SET last_write = $2 WHERE project = $1 AND member = $5 AND cardinality($4::int[]) > 0)
SELECT pg_notify('{CHANNEL}', '')
"""


@dataclass
class Write:
    """A transaction that holds its project's lock."""

    connection: Connection
    caller: Caller
    head: int
    last_number: int

    @property
    def sequence(self) -> int:
        """The number that this write takes if it changes anything."""
        return self.head + 1

    def take_number(self) -> int:
        self.last_number += 1
        return self.last_number

    async def advance(self, touched: Iterable[int], size: int = 0) -> None:
        """Take the sequence, as the write's last step, naming the sessions that the index must look at again."""
        self.head = self.sequence
        await self.connection.execute(
            _ADVANCE, self.caller.project, self.head, self.last_number, list(touched), self.caller.member, size
        )


@asynccontextmanager
async def writing(db: Database, caller: Caller) -> AsyncIterator[Write]:
    """Open a write to the caller's project."""
    access.require_own_key(caller)
    async with db.transaction() as connection:
        # A database sequence hands out numbers before commit, so 8 could become visible while 7 is still in flight,
        # and a reader that had seen 8 would never come back for 7. The project's row is locked here and stays locked
        # until commit, so the next writer learns its number only once ours is visible: whoever sees a sequence sees
        # every one below it. The same lock makes each write's checks and changes atomic.
        counters = await connection.fetchrow(
            "SELECT head, last_number FROM projects WHERE project = $1 FOR NO KEY UPDATE", caller.project
        )
        if counters is None:
            raise NotFound("The project has been dropped.")
        yield Write(connection, caller, *counters)
