"""Merges the index's segments while nothing is being written.

Each term of a query is looked up in each segment, which is much of a search's time. The engine merges only as it is
written to, and only as far as keeps writing cheap.
"""

from collections.abc import Sequence
from itertools import accumulate

from sqlalchemy import func, select

from indexer import generations
from service.storage.engine import Engine, explained
from service.storage.stores import Stores
from service.storage.tables import watermarks

GROWTH = 4
"""A segment is merged once the smaller ones come to a quarter of it, so a document is rewritten only a few times."""
SMALL_BYTES = 4 * 1024 * 1024
LARGEST_BYTES = 5 * 1024**3
"""The engine's own limit."""
MERGE_SECONDS = 3600


class Merger:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._seen: object = None
        self._merged: object = None

    async def merge_if_quiet(self) -> None:
        """Merge once, when no watermark has moved since the last call."""
        generation = await generations.find(self._stores, serving=True)
        if generation is None or await generations.find(self._stores, serving=False):
            return  # It is about to be replaced.
        reached = select(func.sum(watermarks.c.watermark)).filter_by(generation=generation.name)
        before, self._seen = self._seen, (generation, await self._stores.db.fetch(reached))
        if before == self._seen != self._merged:
            await merge(self._stores.engine, generation.name)
            self._merged = self._seen


async def merge(engine: Engine, index: str) -> None:
    await engine.refresh(index)  # Lets go of what was merged already.
    with explained():
        answer = await engine.client.indices.segments(index=index, filter_path="**.size_in_bytes,**.search")
    copies = [
        [segment["size_in_bytes"] for segment in copy.get("segments", {}).values() if segment["search"]]
        for one in answer.get("indices", {}).values()
        for shard in one["shards"].values()
        for copy in shard
    ]
    # One number holds for every shard, so it is that of the shard which has most to keep.
    left = max(map(segments_to_leave, copies), default=0)
    if any(len(sizes) > left for sizes in copies):
        with explained():
            await engine.client.indices.forcemerge(index=index, max_num_segments=left, request_timeout=MERGE_SECONDS)
        await engine.refresh(index)


def segments_to_leave(sizes: Sequence[int]) -> int:
    """Say how many segments are left when as many of the smallest as are worth it have become one."""
    sizes = sorted(sizes)
    worth_it = [
        place
        for place, (size, total) in enumerate(zip(sizes, accumulate(sizes), strict=True))
        if size <= max(SMALL_BYTES, GROWTH * (total - size)) and total <= LARGEST_BYTES
    ]
    return len(sizes) - max(worth_it, default=0)
