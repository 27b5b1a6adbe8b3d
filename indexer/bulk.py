"""Writes documents to a generation. Several batches are under way at once: loading, in analysis, or in the engine."""

import asyncio
import os
from collections.abc import Callable, Sequence

from anyio import CapacityLimiter, to_process
from opensearchpy.helpers import async_streaming_bulk
from sqlalchemy.dialects.postgresql import insert

from indexer import analyze, documents
from indexer.analyze import Document
from indexer.documents import EVERYTHING, Batch
from indexer.generations import Generation
from indexer.tasks import task_group
from mappings import fields
from service.logs import log
from service.storage.engine import Json, explain, explained, retry_while_overloaded
from service.storage.stores import Stores
from service.storage.tables import refusals

WORKERS = min(max((os.cpu_count() or 1) - 1, 1), 6)
"""Processes that analyze text. They start as they are needed."""
BATCHES_UNDER_WAY = WORKERS + 3
SMALL_BATCH_SIZE = 64 * 1024
"""A batch this small is analyzed in this process, and waits for no large one."""

_NEWER_ALREADY = "version_conflict_engine_exception"
_REFUSALS = {"mapper_parsing_exception", "illegal_argument_exception", "strict_dynamic_mapping_exception"}


class Writer:
    """Projects share its workers. Each queues one batch at a time, so they take turns however much each has."""

    def __init__(self, stores: Stores) -> None:
        self.stores = stores
        self._slots = asyncio.Semaphore(BATCHES_UNDER_WAY)
        self._workers = CapacityLimiter(WORKERS)

    async def write(
        self,
        generation: Generation,
        project: int,
        numbers: Sequence[int],
        since: int = 0,
        through: int = EVERYTHING,
        report: Callable[[int], None] = lambda number: None,
    ) -> None:
        """Index what a span of sequences changed in these sessions. It is searchable after the next refresh."""
        async with task_group() as tasks:
            async for batch in documents.plan(self.stores.db, project, numbers, since, through):
                if batch.size <= SMALL_BATCH_SIZE:
                    await self._write_batch(generation, project, batch)
                else:
                    await self._slots.acquire()
                    writing = tasks.create_task(self._write_batch(generation, project, batch))
                    writing.add_done_callback(lambda _: self._slots.release())
                report(batch.numbers[-1])

    async def _write_batch(self, generation: Generation, project: int, batch: Batch) -> None:
        loaded = await documents.load(self.stores.db, project, batch)
        sources = None
        if batch.size > SMALL_BATCH_SIZE:
            languages = self.stores.settings.languages
            sources = await to_process.run_sync(analyze.as_json, loaded, languages, limiter=self._workers)
        await self.send(generation, project, loaded, sources)

    async def send(
        self,
        generation: Generation,
        project: int,
        sent: Sequence[Document],
        sources: Sequence[str] | None = None,
        *,
        refresh: bool = False,
    ) -> None:
        """Send documents in one request. Those of one shard are indexed in the order given."""
        sources = sources or analyze.as_json(sent, self.stores.settings.languages)
        by_id = {document_id(project, document): document for document in sent}
        actions = [(_action(generation, project, one), source) for one, source in zip(sent, sources, strict=True)]
        failures = await retry_while_overloaded(lambda: self._request(generation, actions, refresh))
        refused = {name: cause for name, cause in failures.items() if cause != _NEWER_ALREADY}
        if refused:
            stand_ins = [await self._refuse(generation, project, by_id[name], refused[name]) for name in refused]
            await self.send(generation, project, stand_ins)
        if refresh and failures:  # A request that changes nothing on a shard does not refresh it.
            await self.stores.engine.refresh(generation.name)

    async def _request(self, generation: Generation, actions: list[tuple[Json, str]], refresh: bool) -> dict[str, str]:
        """Return the kind of error, by id, for each document that is outdated or that the engine will never take."""
        results = async_streaming_bulk(
            self.stores.engine.client,
            actions,
            chunk_size=len(actions) + 1,
            expand_action_callback=lambda action: action,
            raise_on_error=False,
            yield_ok=False,
            index=generation.name,
            require_alias=True,  # Otherwise a write to a lost index would create one, with a guessed mapping.
            refresh=refresh,
            filter_path="items.*._id,items.*.status,items.*.error",
            request_timeout=self.stores.engine.write_seconds,
        )
        with explained():
            failures = [result["index"] async for _, result in results]
        for failure in failures:
            if failure["error"]["type"] not in (_NEWER_ALREADY, *_REFUSALS):
                raise explain(failure["status"], failure)
        return {failure["_id"]: failure["error"]["type"] for failure in failures}

    async def _refuse(self, generation: Generation, project: int, document: Document, cause: str) -> Document:
        """Note a refusal, and return a tombstone: an older document must not stay, with access that no longer holds."""
        if fields.AUDIENCE not in document.source:
            raise explain(None, {"error": {"type": cause}})
        log.error("document refused", project=project, number=document.number, cause=cause)
        row = (generation.name, project, document.number, cause)
        await self.stores.db.fetch(insert(refusals).values(row).on_conflict_do_nothing())
        part = document.source[fields.PART]
        return documents.tombstone(project, document.number, document.name, document.version, part)

    async def delete(self, generation: Generation, query: Json) -> None:
        """The engine deletes only what it has refreshed, and a failed turn leaves documents that it has not."""
        engine = self.stores.engine
        await engine.refresh(generation.name)
        with explained():
            await engine.client.delete_by_query(
                index=generation.name,
                body={"query": query},
                conflicts="proceed",
                refresh=True,
                request_timeout=5 * engine.write_seconds,
            )


def document_id(project: int, document: Document) -> str:
    return f"{project}.{document.number}.{document.name}"


def _action(generation: Generation, project: int, document: Document) -> Json:
    """A session's documents share a shard. Their versions keep a stale writer from replacing newer ones."""
    routing = generation.routing(project, document.number) if document.number else generation.routings[document.name]
    version = {"version": document.version, "version_type": "external_gte"}
    return {"index": {"_id": document_id(project, document), "routing": routing, **version}}
