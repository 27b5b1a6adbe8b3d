"""How one session reaches the server: in slices, and if it differs from what is retained, completed or as a branch.

A delivery is a generator that yields what to publish and is sent the answer, so that the sender can put the steps of
a thousand deliveries into each request.
"""

from collections.abc import Callable, Generator, Iterable
from itertools import islice
from typing import NamedTuple, TypeVar

from backscroll.importers.completion import Redacting, compare
from backscroll.importers.model import Session, branch_id, fingerprint, slices
from service.wire.answers import MessageEvent, Refused, Retained
from service.wire.requests import NewMessage, NewSession

Answer = Retained | Refused
Result = TypeVar("Result")
Steps = Generator[NewSession, Answer, Result]
Read = Callable[[str], Iterable[MessageEvent] | None]
"""Gives a retained session's messages by its id, or None if the key may not read them."""


class Mark(NamedTuple):
    """How far an earlier delivery of a session got, and under which id."""

    chat_session_id: str
    length: int
    fingerprint: str


class Outcome(NamedTuple):
    answer: Answer
    """The last one. Its `added` counts all slices."""
    completed: bool = False
    """The session is not the file's message for message: it was retained from a poorer reading."""


def probe(head: NewSession, id: str) -> NewSession:
    """A publication that changes nothing, and is answered with the session's id and length if it is retained."""
    return NewSession(owner=head.owner, chat_session_id=id, start=2, messages=[])


def deliver(session: Session, read: Read, mark: Mark | None = None, *, short: bool = False) -> Steps[Outcome]:
    """A `short` session is known to fit one slice."""
    root = id = session.head.chat_session_id
    held = 0
    if mark and fingerprint(islice(session.messages, mark.length)) == mark.fingerprint:
        # One message is sent again, since a publication needs one and its answer tells of a deletion.
        id, held = mark.chat_session_id, mark.length - 1
    while True:
        head = session.head.replace(chat_session_id=id)
        rest = islice(session.messages, held, None)
        answer, held, refused = yield from _send(head, held, [list(rest)] if short else slices(rest))
        if isinstance(answer, Retained) or answer.reason != "position_conflict":
            return Outcome(answer)
        if not session.verbatim and (completed := (yield from _complete(session, head, read))):
            return Outcome(completed, completed=True)

        # Find the first message that differs. Publishing what precedes it changes nothing, so halving works
        # even for a publisher, who may not read the session.
        while len(refused) > 1:
            half = refused[: len(refused) // 2]
            answer, held, _ = yield from _send(head, held, [half])
            if isinstance(answer, Refused) and answer.reason != "position_conflict":
                return Outcome(answer)
            refused = half if isinstance(answer, Refused) else refused[len(half) :]
        id, held = branch_id(root, id, islice(session.messages, held + 1)), 0


def _send(head: NewSession, held: int, runs: Iterable[list[NewMessage]]) -> Steps[tuple[Answer, int, list[NewMessage]]]:
    """Publish runs after `held` messages, until one is refused. End with the answer, the new `held` and that run."""
    added = 0
    for run in runs:
        answer = yield head.replace(messages=run, start=held + 1 if held else None)
        if isinstance(answer, Refused):
            return answer, held, run
        held, added = held + len(run), added + answer.added
        answer.added = added
    return answer, held, []


def _complete(session: Session, head: NewSession, read: Read) -> Steps[Answer | None]:
    found = yield probe(head, head.chat_session_id)
    if isinstance(found, Refused) or (retained := read(found.id)) is None:
        return None
    comparison = compare(session, retained)
    if comparison.redacted:  # A branch must not bring the text back either.
        session.messages = Redacting(session.messages, comparison.redacted)
    if not comparison.is_same_conversation:
        return None
    runs = list(slices(Redacting(comparison.missing, comparison.redacted))) or [[]]
    return (yield from _send(head, found.message_count, runs))[0]
