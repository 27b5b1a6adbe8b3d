"""The index as one search may see it: the caller's documents, corrected for the changes that it still lacks."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pyroaring import BitMap

from mappings import fields
from mappings.index import Marker
from service.access import rules
from service.errors import Unavailable
from service.search import budget
from service.search.clauses import any_of
from service.search.loading import NO_CHANGES, Changes, load_changes
from service.search.request import Search
from service.sessions import filters
from service.storage import progress
from service.storage.engine import IndexMissing, Json
from service.storage.progress import Progress
from service.storage.stores import Stores

OWN_WRITES_SECONDS = 2
"""How long a search waits for the caller's own last write to be indexed."""
HEADS = (fields.HEAD_OF, fields.LONG_HEAD_OF)
_MOST_LISTED_NUMBERS = 1_000

Result = TypeVar("Result")


class Reader:
    def __init__(self, stores: Stores, search: Search, reached: Progress, changes: Changes = NO_CHANGES) -> None:
        """`changes` are those since the watermark."""
        if reached.generation is None:
            raise Unavailable("The search index is being built. Try again shortly; the feed and reads work meanwhile.")
        self.stores, self.search, self.reached, self.changes = stores, search, reached, changes
        self.project, self.generation = search.caller.project, reached.generation
        self._turns = budget.engine_turns(self.project)
        self.allowed = self._allowed()
        """Matches the documents of the sessions that may be listed to the caller and pass the filters."""

    def _allowed(self) -> Json:
        audiences = rules.audiences_of(self.project, self.search.caller.member, self.search.statuses)
        listed = any_of([{"term": {fields.AUDIENCE: audience}} for audience in audiences])
        allowed: Json = {"bool": {"filter": [listed, *filters.as_clauses(self.search.conditions)]}}
        if granted := self.changes.were_out - self.changes.are_out:
            allowed = any_of([allowed, self.among(granted)])
        if revoked := self.changes.are_out | self.changes.late:
            allowed = {"bool": {"filter": allowed, "must_not": _numbered(revoked)}}
        return allowed

    def of_kind(self, *kinds: str) -> Json:
        return any_of([{"term": {kind: str(self.project)}} for kind in kinds])

    def among(self, numbers: BitMap, kinds: Sequence[str] = (*HEADS, fields.PART_OF)) -> Json:
        """Match these sessions' documents, whoever may read them."""
        return {"bool": {"filter": [self.of_kind(*kinds), _numbered(numbers)]}}

    async def ask(self, body: Json, wanted: str) -> Json:
        """`wanted` is the path of the part of the answer to send."""
        async with self._turns:
            return await self.stores.engine.search(
                self.generation, {"track_total_hits": False} | body, filter_path=wanted
            )

    async def aggregate(self, query: Json, aggregations: Json) -> Json:
        body = {"size": 0, "query": {"constant_score": {"filter": query}}, "aggs": aggregations}
        found: Json = (await self.ask(body, "aggregations"))["aggregations"]
        return found

    async def count_each(self, queries: Sequence[Json]) -> list[int]:
        async with self._turns:
            return await self.stores.engine.count_each(self.generation, queries)

    async def require_markers(self, markers: Sequence[Marker]) -> None:
        """Fail unless every shard holds what Postgres says that it holds."""
        horizon = self.reached.horizon
        if any(marker.horizon > horizon for marker in markers):  # The indexer may simply have moved on since.
            horizon = (await progress.read_progress(self.stores, self.project)).horizon
        if not all(marker.vouches_for(self.reached.watermark, horizon) for marker in markers):
            raise IndexMissing("The search index does not agree with the log, and will be rebuilt. Try again shortly.")


def _numbered(numbers: BitMap) -> Json:
    if len(numbers) <= _MOST_LISTED_NUMBERS:
        return {"terms": {fields.NUMBER: list(numbers)}}
    return {"terms": {fields.NUMBER_COLUMN: [base64.b64encode(numbers.serialize()).decode()], "value_type": "bitmap"}}


async def read_index(stores: Stores, search: Search, work: Callable[[Reader], Awaitable[Result]]) -> Result:
    """Run a new search within its budget. Its ceiling is the watermark."""
    caller = search.caller

    async def attempt(reached: Progress) -> Result:
        async with budget.one_search(stores.settings, caller.project):
            changes = NO_CHANGES
            if reached.head > reached.watermark and reached.generation:
                changes = await load_changes(stores.db, search, reached.watermark, since=reached.watermark)
            return await work(Reader(stores, search, reached, changes))

    reached = await progress.wait_for(stores, caller.project, caller.progress, caller.last_write, OWN_WRITES_SECONDS)
    try:
        return await attempt(reached)
    except IndexMissing:
        # A rebuild may have switched generations since the key was checked.
        promised, reached = reached.watermark, await progress.read_progress(stores, caller.project)
        if reached.generation is not None:
            reached = await progress.require(stores, caller.project, reached, promised)
        return await attempt(reached)


@contextmanager
def meanwhile(work: Coroutine[Any, Any, Result]) -> Iterator[asyncio.Task[Result]]:
    """Run work beside the block, and no longer. Unlike a `TaskGroup`, it fails only where it is awaited."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        if not (task.cancel() or task.cancelled()):
            task.exception()  # Marks it as seen.
