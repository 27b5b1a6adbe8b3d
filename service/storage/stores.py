"""Both stores and the settings: what every service call needs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from mappings.languages import use_languages
from service.capacity import Room
from service.settings import Settings
from service.storage import database, engine


@dataclass(frozen=True)
class Stores:
    settings: Settings
    db: database.Database
    engine: engine.Engine
    room: Room = field(default_factory=Room)


@asynccontextmanager
async def open_stores(settings: Settings) -> AsyncIterator[Stores]:
    use_languages(settings.languages)
    async with database.connect(settings) as db, engine.connect(settings) as opensearch:
        yield Stores(settings, db, opensearch)
