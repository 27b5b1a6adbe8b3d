"""Cuts dialogue into passages, each of which gets one vector. Nothing here does I/O.

A message's prose is split into pieces, and one role's consecutive pieces are packed into a passage while they fit. A
passage never spans two publications, so an append leaves the earlier passages as they are.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

LENGTH = 600
"""Characters in a passage: about 130 tokens, the length that small embedding models are trained on."""
SHORTEST = 12
"""Less, such as "ok, thanks", is about nothing."""
MESSAGE_LENGTH = 20_000
"""How much of a message is read."""
MOST_PIECES = 8
"""Of one message. What goes on for longer is mostly a pasted log or document."""

DIALOGUE = ("user", "assistant")
TITLE = "title"
"""Stands as the role of the passage for a session's title and opening message."""

_CODE_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:\1[`~]*[ \t\r]*$|\Z)", re.MULTILINE | re.DOTALL)
_BREAKS = (". ", "? ", "! ", "。", " ")


class Message(Protocol):
    @property
    def position(self) -> int: ...
    @property
    def sequence(self) -> int: ...
    @property
    def role(self) -> str: ...
    @property
    def content(self) -> str: ...


class Passage(NamedTuple):
    role: str
    sequence: int
    positions: list[int]
    """The message that each piece is from."""
    pieces: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.pieces)


def of_title(title: str | None, opening: str | None) -> Passage:
    return Passage(TITLE, 0, [], [". ".join(filter(None, (title, opening)))[:LENGTH].strip()])


def of_messages(messages: Iterable[Message]) -> list[Passage]:
    runs: defaultdict[tuple[int, str], list[Passage]] = defaultdict(list)
    for message in messages:
        run = runs[message.sequence, message.role]
        for piece in _split(message.content):
            if not run or len(run[-1].text) + len(piece) >= LENGTH:
                run.append(Passage(message.role, message.sequence, [], []))
            run[-1].positions.append(message.position)
            run[-1].pieces.append(piece)
    return [passage for run in runs.values() for passage in run if len(passage.text.encode()) >= SHORTEST]


def _split(content: str) -> Iterator[str]:
    """Split a message's prose, between sentences if possible."""
    prose = " ".join(_CODE_FENCE.sub(" ", content[:MESSAGE_LENGTH]).split())
    for _ in range(MOST_PIECES):
        if prose:
            end = _first_break(prose)
            yield prose[:end].rstrip()
            prose = prose[end:].lstrip()


def _first_break(prose: str) -> int:
    if len(prose) <= LENGTH:
        return len(prose)
    limit = min(LENGTH, len(prose) * 2 // 3)  # Leave the last piece more than a few words.
    for mark in _BREAKS:
        if (found := prose.rfind(mark, limit // 2, limit)) >= 0:
            return found + len(mark)
    return limit
