"""How one session reaches the server: in slices, and as a branch of its own if it differs from what is retained.

A delivery does no I/O. It is a generator that yields what to publish and is sent the answer, so that the
sender can put the steps of a thousand deliveries into each request.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from backscroll.importers.model import Session, fingerprint, size_of
from service.wire import limits
from service.wire.answers import Refused, Retained
from service.wire.requests import NewMessage, NewSession

SLICE_BYTES = 4 * 1024 * 1024
_ROOT_LENGTH = limits.NAME_LENGTH - 32


class Mark(NamedTuple):
    """How far an earlier delivery of a session got, and under which id."""

    chat_session_id: str
    length: int
    fingerprint: str


Delivery = Generator[NewSession, Retained | Refused, Retained | Refused]


def deliver(session: Session, mark: Mark | None = None, *, short: bool = False) -> Delivery:
    """Ends with the last answer, whose `added` counts all slices. A `short` session is known to fit one slice."""
    id, held = session.head.chat_session_id, 0
    if mark and fingerprint(islice(session.messages, mark.length)) == mark.fingerprint:
        # One message is sent again, since a publication needs one and its answer tells of a deletion.
        id, held = mark.chat_session_id, mark.length - 1

    def publication(messages: list[NewMessage]) -> NewSession:
        return session.head.replace(chat_session_id=id, messages=messages, start=held + 1 if held else None)

    while True:
        added = 0
        rest = islice(session.messages, held, None)
        for messages in [list(rest)] if short else slices(rest):
            answer = yield publication(messages)
            if isinstance(answer, Refused):
                break
            held += len(messages)
            added += answer.added
        if isinstance(answer, Retained):
            answer.added = added
            return answer
        if answer.reason != "position_conflict":
            return answer

        # Find the first message that differs. Publishing what precedes it changes nothing, so halving works
        # even for a publisher, who may not read the session.
        while len(messages) > 1:
            half = messages[: len(messages) // 2]
            answer = yield publication(half)
            if isinstance(answer, Retained):
                held, messages = held + len(half), messages[len(half) :]
            elif answer.reason == "position_conflict":
                messages = half
            else:
                return answer
        # The id depends on nothing after the fork, so the branch keeps it as it grows.
        fork = fingerprint(islice(session.messages, held + 1), salt=id)
        id, held = f"{session.head.chat_session_id[:_ROOT_LENGTH]}~{fork}", 0


def slices(messages: Iterable[NewMessage]) -> Iterator[list[NewMessage]]:
    """Runs of messages of about `SLICE_BYTES`."""
    run: list[NewMessage] = []
    size = 0
    for message in messages:
        run.append(message)
        size += size_of(message)
        if size >= SLICE_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run
