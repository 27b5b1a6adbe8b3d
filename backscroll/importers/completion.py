"""Compares a conversation with a retained session that differs from it, because the file was once read less well.

Retained messages never change, so what the session lacks goes to its end. That keeps its link, notes, tags and access.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from backscroll.importers.model import Session
from service.wire.answers import MessageEvent
from service.wire.redacted import REDACTED, hidden_in
from service.wire.requests import NewMessage


class Comparison(NamedTuple):
    missing: list[NewMessage]
    """What the file has and the retained session lacks."""
    is_same_conversation: bool
    """False if the retained session has words that the file has lost, as after an edit."""
    redacted: set[str]
    """The texts of the file that were redacted in the retained session."""


def compare(session: Session, retained: Iterable[MessageEvent]) -> Comparison:
    own, aside = Counter(map(_key, session.messages)), Counter(map(_key, session.set_aside))
    held: Counter[int] = Counter()
    unmatched: list[MessageEvent] = []
    for event in retained:
        if aside[key := _key(event)]:
            aside[key] -= 1
        elif held[key] < own[key]:
            held[key] += 1
        else:
            unmatched.append(event)
    missing: dict[int, NewMessage] = {}
    for position, message in enumerate(session.messages, 1):
        if held[key := _key(message)]:
            held[key] -= 1
        else:
            missing[position] = message

    is_same, redacted = True, set[str]()
    for event in unmatched:
        if REDACTED in event.content and (hidden := _take_redacted(event, missing, session)) is not None:
            redacted.update(filter(None, hidden))
        elif is_same:
            is_same = _take_pieces(event, missing, session) or (session.live and _take_start(event, missing))
    return Comparison(list(missing.values()), is_same, redacted)


@dataclass
class Redacting:
    """Messages without some texts. It can be iterated again."""

    messages: Iterable[NewMessage]
    texts: set[str]

    def __iter__(self) -> Iterator[NewMessage]:
        pattern = re.compile("|".join(map(re.escape, sorted({*self.texts, REDACTED}, key=len, reverse=True))))
        return (replace(message, content=pattern.sub(REDACTED, message.content)) for message in self.messages)


def _key(message: NewMessage | MessageEvent) -> int:
    """Roles do not count, since a better reader tells injected text from a person's."""
    return hash(message.content.strip())


def _candidates(missing: dict[int, NewMessage], session: Session) -> list[tuple[int, NewMessage]]:
    """Those that were set aside have the position 0."""
    return [*missing.items(), *((0, message) for message in session.set_aside)]


def _take_redacted(event: MessageEvent, missing: dict[int, NewMessage], session: Session) -> list[str] | None:
    """Take the message that was redacted: of those that fit, the most alike in role, time and position."""
    fitting = [
        (
            (message.role != event.role, message.at != event.at, not position, abs(position - event.position)),
            position,
            hidden,
        )
        for position, message in _candidates(missing, session)
        if (hidden := hidden_in(event.content, message.content)) is not None
    ]
    if not fitting:
        return None
    _, position, hidden = min(fitting)
    missing.pop(position, None)
    # A message that was redacted whole says nothing of its words elsewhere.
    return hidden if event.content != REDACTED else []


def _take_pieces(event: MessageEvent, missing: dict[int, NewMessage], session: Session) -> bool:
    """Take the messages that were retained as one."""
    rest, pieces = event.content, []
    for position, message in _candidates(missing, session):
        if message.at in (None, event.at) and (text := message.content.strip()) in rest:
            rest = rest.replace(text, "", 1)
            pieces.append(position)
    for position in () if rest.strip() else pieces:
        missing.pop(position, None)
    return not rest.strip()


def _take_start(event: MessageEvent, missing: dict[int, NewMessage]) -> bool:
    """Shorten a message that has grown to what is new in it."""
    for position, message in missing.items():
        if message.role == event.role and message.content.startswith(event.content):
            missing[position] = replace(message, content=message.content.removeprefix(event.content).lstrip("\n"))
            return True
    return False
