"""A search's first capture, begun before its key has been checked."""

import asyncio
from typing import NamedTuple

from service.engine import Engine
from service.search.capture import Capture, capture
from service.search.request import Search
from service.search.terms import Match
from service.structs.requests import SessionQuery


class HeadStart(NamedTuple):
    query: SessionQuery
    search: Search
    generation: str
    capture: asyncio.Task[Capture]

    def asks(self, generation: str, match: Match) -> bool:
        return generation == self.generation and match is self.search.plan.first


def start_capture(engine: Engine, generation: str | None, query: SessionQuery, search: Search) -> HeadStart | None:
    match = search.plan.first
    if generation is None or search.cursor is not None or not (match.required or match.optional):
        return None
    return HeadStart(query, search, generation, asyncio.create_task(capture(engine, generation, search, match)))
