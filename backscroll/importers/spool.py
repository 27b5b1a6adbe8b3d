"""Gathers the messages of sessions that may be too long, or too many, to hold in memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from pydantic import TypeAdapter

from backscroll.importers.model import slices
from service.wire.requests import NewMessage

_HELD_BYTES = 8 * 1024 * 1024
_MESSAGE_OVERHEAD = 200
_RUN = TypeAdapter(list[NewMessage])


class Spool:
    """Messages by key, in the order added. Past a few megabytes they move to a nameless temporary file."""

    def __init__(self) -> None:
        self._held: dict[str, list[NewMessage]] = {}
        self._held_bytes = 0
        self._database: sqlite3.Connection | None = None

    def add(self, key: str, messages: list[NewMessage]) -> None:
        # Spilling first leaves the latest messages in memory, where a reader can still add their token counts.
        if messages:
            self.make_room()
        self._held.setdefault(key, []).extend(messages)
        for message in messages:
            self._held_bytes += len(message.content) + _MESSAGE_OVERHEAD

    def make_room(self) -> None:
        if self._held_bytes > _HELD_BYTES:
            self._spill()

    def messages(self, key: str) -> Iterable[NewMessage]:
        if self._database is None:
            return self._held.get(key, [])
        if self._held:
            self._spill()
        return _Spilled(self._database, key)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _spill(self) -> None:
        if self._database is None:
            self._database = sqlite3.connect("")
            self._database.executescript("CREATE TABLE runs (key TEXT, run BLOB); CREATE INDEX by_key ON runs (key)")
        # A row is copied several times on its way in and out, so it is kept short.
        runs = (
            (key, _RUN.dump_json(run, exclude_none=True)) for key, held in self._held.items() for run in slices(held)
        )
        self._database.executemany("INSERT INTO runs VALUES (?, ?)", runs)
        self._held, self._held_bytes = {}, 0


@dataclass
class Joined:
    """Several runs of messages as one, which can be iterated again."""

    runs: list[Iterable[NewMessage]]

    def __iter__(self) -> Iterator[NewMessage]:
        return chain.from_iterable(self.runs)


@dataclass
class _Spilled:
    database: sqlite3.Connection
    key: str

    def __iter__(self) -> Iterator[NewMessage]:
        for (run,) in self.database.execute("SELECT run FROM runs WHERE key = ? ORDER BY rowid", (self.key,)):
            yield from _RUN.validate_json(run)
