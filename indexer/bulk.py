"""Sends one project's documents to one generation.

A project lives on one shard, so with one request in flight, documents arrive in the order given. The next request is
built meanwhile.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec

from indexer import documents
from indexer.documents import Document
from mappings import fields
from service.engine import IndexMissing, Json, Overloaded, outlasting
from service.errors import Unavailable
from service.logs import log
from service.stores import Stores

REQUEST_BYTES = 4 * 1024 * 1024
UNORDERED_IN_FLIGHT = 2
_DOCUMENTS_AT_A_STRETCH = 16
_PATIENCE = 12
_NEWER_ALREADY = "version_conflict_engine_exception"
_REFUSALS = {"mapper_parsing_exception", "illegal_argument_exception", "strict_dynamic_mapping_exception"}

_ACTION = b'{"index":{"_id":"%s","version":%d,"version_type":"external_gte"}}\n'
_encode = msgspec.json.Encoder().encode


class Body:
    """A bulk request. It is kept in pieces, so that each is copied once."""

    def __init__(self, project: int) -> None:
        self._project = project
        self._pieces: list[bytes | memoryview] = []
        self.size = 0
        self.held: list[tuple[int, int]] = []
        """Each document's slot and version."""

    def add(self, document: Document) -> None:
        """A document's version keeps a stale writer from replacing a newer one."""
        slot, version, described = document.slot, document.version, document.fields
        described[fields.SLOT], described[fields.SEQUENCE] = slot, version
        described[fields.NUMBER] = fields.number_in(slot)
        start = _ACTION % (documents.document_id(self._project, slot).encode(), version) + _encode(described)[:-1]
        self._pieces += start, document.text, b"}\n"  # The text's fields go before the closing brace.
        self.size += len(start) + len(document.text)
        self.held.append((slot, version))

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class Bulk:
    def __init__(self, stores: Stores, generation: str, project: int, most_in_flight: int) -> None:
        self._stores, self._generation, self._project = stores, generation, project
        self._body = Body(project)
        self._most_in_flight = most_in_flight
        self.in_flight: set[asyncio.Task[None]] = set()

    async def add(self, document: Document) -> None:
        self._body.add(document)
        if self._body.size >= REQUEST_BYTES:
            await self._dispatch()
        if len(self._body.held) % _DOCUMENTS_AT_A_STRETCH == 0:
            await asyncio.sleep(0)  # Lets the request in flight, and other projects, move on.

    async def finish(self) -> None:
        """Return once everything added is searchable."""
        was_large = bool(self.in_flight)
        await self._wait(0)
        if was_large and self._most_in_flight > 1:
            # A refresh writes out one buffer after another, unless a request comes meanwhile and takes one over.
            self.in_flight.add(asyncio.create_task(outlasting(self._refresh)))
        await self._send(self._body.take(), self._body.held, refresh=True)
        await self._wait(0)

    async def _refresh(self) -> None:
        await self._stores.engine.request("POST", f"{self._generation}/_refresh", patience=_PATIENCE)

    async def _dispatch(self) -> None:
        await self._wait(self._most_in_flight - 1)
        self.in_flight.add(asyncio.create_task(self._send(self._body.take(), self._body.held, refresh=False)))
        self._body = Body(self._project)

    async def _wait(self, left_in_flight: int) -> None:
        while len(self.in_flight) > left_in_flight:
            done, _ = await asyncio.wait(self.in_flight, return_when=asyncio.FIRST_COMPLETED)
            for request in done:
                self.in_flight.remove(request)
                request.result()

    async def _send(self, body: bytes, held: list[tuple[int, int]], *, refresh: bool) -> None:
        await outlasting(partial(self._send_once, body, held, refresh=refresh))

    async def _send_once(self, body: bytes, held: list[tuple[int, int]], *, refresh: bool) -> None:
        # Without require_alias, a write to a lost index would create one with a guessed mapping.
        options = f"routing={self._project}&require_alias=true&filter_path=errors,items.*.error.type,items.*.status"
        answer: Json = {"errors": False}
        if body:
            path = f"{self._generation}/_bulk?{options}&refresh={str(refresh).lower()}"
            answer = await self._stores.engine.request("POST", path, body, patience=_PATIENCE)
        if answer["errors"]:
            if any(item["index"]["status"] == 429 for item in answer["items"]):
                raise Overloaded("OpenSearch is too busy to take more documents. Try again shortly.")
            await self._handle_errors([item["index"].get("error", {}).get("type") for item in answer["items"]], held)
        if refresh and (answer["errors"] or not body):  # A request that changed nothing refreshes nothing.
            await self._refresh()

    async def _handle_errors(self, causes: list[str | None], held: list[tuple[int, int]]) -> None:
        failed = [(cause, *one) for cause, one in zip(causes, held, strict=True) if cause not in (None, _NEWER_ALREADY)]
        stand_ins = Body(self._project)
        for cause, slot, version in failed:
            if cause == "index_not_found_exception":
                raise IndexMissing("The index is gone.")
            if cause not in _REFUSALS or version < 0:
                raise Unavailable(f"OpenSearch did not take a document ({cause}).")
            log.error("document refused", project=self._project, number=fields.number_in(slot), cause=cause)
            await self._stores.db.fetch(
                "INSERT INTO refusals VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                *(self._generation, self._project, fields.number_in(slot), cause),
            )
            # The project moves on without it. An older document must not stay, with access that no longer holds.
            stand_ins.add(documents.tombstone(self._project, slot, version))
        if stand_ins.held:
            await self._send(stand_ins.take(), [(slot, -1) for _, slot, _ in failed], refresh=False)


@asynccontextmanager
async def sending(stores: Stores, generation: str, project: int, *, in_order: bool = True) -> AsyncIterator[Bulk]:
    """Yield a `Bulk`. When the block has ended without an error, all that was added is searchable."""
    bulk = Bulk(stores, generation, project, 1 if in_order else UNORDERED_IN_FLIGHT)
    try:
        yield bulk
        await bulk.finish()
    finally:
        for request in bulk.in_flight:
            request.cancel()
        await asyncio.gather(*bulk.in_flight, return_exceptions=True)
