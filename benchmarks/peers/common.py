"""What all peers have in common. They use the libraries that Backscroll uses, set up as it sets them up."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import httpx2
from pydantic import BaseModel
from sqlalchemy.ext.asyncio import AsyncEngine

from benchmarks.corpus import Session
from service.settings import Settings
from service.storage.stores import Stores

PAGE = 50


class Addresses(BaseModel):
    database: str
    opensearch: str
    index: str
    meilisearch: str

    @property
    def settings(self) -> Settings:
        return Settings(database_url=self.database, opensearch_url=self.opensearch, database_timeout=3600)


class Clients(NamedTuple):
    addresses: Addresses
    stores: Stores
    searching: AsyncEngine
    """For full-text queries, which need a plan for their own words."""
    http: httpx2.AsyncClient


class Hit(NamedTuple):
    session: int
    position: int
    role: str
    preview: str | None


def documents(sessions: Iterable[Session]) -> Iterator[dict[str, Any]]:
    """Each message, as an engine indexes it."""
    for session in sessions:
        shared = {"session": session.number, "audience": session.audience, "model": session.modelId}
        for position, message in enumerate(session.messages, 1):
            yield shared | {"position": position, "role": message.role, "content": message.content}
