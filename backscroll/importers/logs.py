"""What the logs of coding agents have in common.

A log is imported again and again as it grows. So the messages of a line never depend on later lines:
otherwise a retained message would change, and the session would pass for an edited branch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from backscroll.importers.model import Session, fingerprint, head
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.requests import NewMessage


@dataclass
class Log:
    """One session of a log file, as far as it has been read."""

    id: str | None
    line: int
    title: str | None = None
    model: str | None = None
    started_at: int | None = None
    latest: list[NewMessage] = field(default_factory=list)

    def add(self, spool: Spool, messages: list[NewMessage]) -> None:
        if messages:
            spool.add(str(self.line), messages)
            self.latest = messages


def sessions(origin: str, logs: list[Log], spool: Spool, source: Source) -> Iterator[Session]:
    for log in logs:
        messages = spool.messages(str(log.line))
        id = log.id
        if id is None and (first := next(iter(messages), None)):
            # Only the first message and its time stay the same as the log grows.
            id = fingerprint([first], salt=str(first.at))
        described = head(origin, id, [], title=log.title, started_at=log.started_at, model=log.model)
        yield Session(described, messages, source.place(log.line), live=True)
