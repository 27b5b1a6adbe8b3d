"""A search's first capture, begun before its key has been checked."""

import asyncio
from typing import NamedTuple

from service.engine import Engine
from service.search.capture import Capture, capture
from service.search.request import Search
from service.search.terms import Match


class HeadStart(NamedTuple):
    generation: str
    search: Search
    capture: asyncio.Task[Capture]

    def asks(self, generation: str, search: Search, match: Match) -> bool:
        return (self.generation, self.search, self.search.matches[0]) == (generation, search, match)


def start_capture(engine: Engine, generation: str | None, search: Search) -> HeadStart | None:
    match = search.matches[0]
    if generation is None or search.cursor is not None or not (match.required or match.optional):
        return None
    return HeadStart(generation, search, asyncio.create_task(capture(engine, generation, search, match)))
