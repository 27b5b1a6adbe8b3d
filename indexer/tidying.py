"""Merges the index's segments while nothing is being written.

Each term of a query is looked up in each segment, which is much of a search's time. The engine merges only as it is
written to, and only as far as keeps writing cheap.
"""

from collections.abc import Sequence
from itertools import accumulate

from indexer import generations
from service.stores import Stores

GROWTH = 4
"""A segment is merged once the smaller ones come to a quarter of it, so a document is rewritten only a few times."""
SMALL_BYTES = 4 * 1024 * 1024
LARGEST_BYTES = 5 * 1024**3
"""The engine's own limit."""
_PATIENCE = 360


class Tidier:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._seen: object = None
        self._tidied: object = None

    async def tidy_if_quiet(self) -> None:
        """Tidy once, when no watermark has moved since the last call."""
        generation = await generations.find(self._stores, serving=True)
        (row,) = await self._stores.db.fetch("SELECT sum(watermark) FROM watermarks WHERE generation = $1", generation)
        before, self._seen = self._seen, (generation, row[0])
        if await generations.find(self._stores, serving=False):
            return  # It is about to be replaced.
        if generation and before == self._seen != self._tidied:
            await tidy(self._stores, generation)
            self._tidied = self._seen


async def tidy(stores: Stores, generation: str) -> None:
    engine = stores.engine
    await engine.request("POST", f"{generation}/_refresh", patience=_PATIENCE)  # Lets go of what was merged already.
    answer = await engine.request("GET", f"{generation}/_segments?filter_path=**.size_in_bytes,**.search")
    copies = [
        [segment["size_in_bytes"] for segment in copy.get("segments", {}).values() if segment["search"]]
        for index in answer.get("indices", {}).values()
        for shard in index["shards"].values()
        for copy in shard
    ]
    # One number holds for every shard, so it is that of the shard which has most to keep.
    left = max(map(segments_to_leave, copies), default=0)
    if any(len(sizes) > left for sizes in copies):
        await engine.request("POST", f"{generation}/_forcemerge?max_num_segments={left}", patience=_PATIENCE)
        await engine.request("POST", f"{generation}/_refresh", patience=_PATIENCE)


def segments_to_leave(sizes: Sequence[int]) -> int:
    """Say how many segments are left when as many of the smallest as are worth it have become one."""
    sizes = sorted(sizes)
    worth_it = [
        place
        for place, (size, total) in enumerate(zip(sizes, accumulate(sizes), strict=True))
        if size <= max(SMALL_BYTES, GROWTH * (total - size)) and total <= LARGEST_BYTES
    ]
    return len(sizes) - max(worth_it, default=0)
