"""What all peers have in common."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import aiohttp
import asyncpg
import msgspec

from benchmarks.corpus import Session

PAGE = 50


class Addresses(msgspec.Struct):
    database: str
    opensearch_index: str
    meilisearch: str


class Clients(NamedTuple):
    addresses: Addresses
    rows: asyncpg.Pool
    searching: asyncpg.Pool
    """For full-text queries, which need a plan for their own words."""
    http: aiohttp.ClientSession

    async def post(self, url: str, body: object) -> Any:
        async with self.http.post(url, data=msgspec.json.encode(body)) as response:
            return msgspec.json.decode(await response.read())


class Hit(NamedTuple):
    session: int
    position: int
    role: str
    preview: str | None


class Document(msgspec.Struct, gc=False):
    """A message, as an engine indexes it."""

    id: str
    session: int
    position: int
    role: str
    audience: list[str]
    content: str


def documents(sessions: Iterable[Session]) -> Iterator[Document]:
    for session in sessions:
        number, audience = session.number, session.audience
        for position, message in enumerate(session.messages, 1):
            yield Document(f"{number}-{position}", number, position, message.role, audience, message.content)
