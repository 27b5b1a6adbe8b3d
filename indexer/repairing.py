"""Mends the drift that verifying has found."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from indexer import documents, verifying
from indexer.bulk import sending
from indexer.drift import Drift
from mappings import fields
from service.engine import MOST_TERMS, Json
from service.stores import Stores

_PATIENCE = 60
_ENGINE_CLOCK_SECONDS = 0.5


async def repair(stores: Stores, generation: str, drift: Sequence[Drift]) -> None:
    drifted, wrong = defaultdict(list), defaultdict(list)
    for one in drift:
        if one.project is None or one.number is None:
            await delete(stores, generation, await verifying.of_no_project(stores, generation))
            continue
        drifted[one.project].append(one.number)
        if one.fault in ("stale", "stray"):  # A version that is too high cannot be written over.
            wrong[one.project].append(one.number)
    for project, numbers in wrong.items():
        for start in range(0, len(numbers), MOST_TERMS):
            of_sessions = {"terms": {fields.NUMBER: numbers[start : start + MOST_TERMS]}}
            await delete(stores, generation, verifying.of_project(project, of_sessions))
    await asyncio.sleep(_ENGINE_CLOCK_SECONDS)  # The engine forgets a deletion's version when its clock next ticks.
    for project, numbers in drifted.items():
        statement = "DELETE FROM refusals WHERE generation = $1 AND project = $2 AND number = ANY($3)"
        await stores.db.fetch(statement, generation, project, numbers)
        async with sending(stores, generation, project) as bulk:
            async for document in documents.produce(stores.db, project, numbers):
                await bulk.add(document)


async def delete(stores: Stores, generation: str, query: Json) -> None:
    """The engine deletes only what it has refreshed, and a failed turn leaves documents that it has not."""
    await stores.engine.request("POST", f"{generation}/_refresh", patience=_PATIENCE)
    path = f"{generation}/_delete_by_query?conflicts=proceed&refresh=true"
    await stores.engine.request("POST", path, {"query": query}, patience=_PATIENCE)
