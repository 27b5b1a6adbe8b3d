"""Cursor's agent transcripts: JSON Lines, or the older plain text with a `user:` or `assistant:` line before a turn."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dateutil.parser import parse

from backscroll.importers.blocks import Blocks
from backscroll.importers.logs import Log
from backscroll.importers.model import Session, answered, called, said
from backscroll.importers.records import records
from backscroll.importers.sources import Source
from service.wire.requests import NewMessage

NAME = "cursor"
LABEL = "Cursor transcript"

_TURN = re.compile(r"^(user|assistant):[ \t]*$", re.MULTILINE)
# A marker's own line, and the indented lines below it.
_MARKED = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?(.*)((?:\n(?:[ \t].*)?(?=\n|\Z))*)", re.MULTILINE)
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_TIME = re.compile(r"<timestamp>([^<(]{1,60})\(UTC([+-][\d:]{1,5})?\)</timestamp>")


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    is_text = bool(_TURN.match(head.replace("\r", "").lstrip()))
    return is_text or any("role" in sample and isinstance(sample.get("message"), dict) for sample in samples)


def read(source: Source) -> Iterator[Session]:
    found = _lines(source) if source.head.lstrip().startswith("{") else _text(source)
    messages = [own for message in found for own in _own_words(message)]
    path = source.path
    log = Log(path.stem or None, parent=path.parent.parent.name if path.parent.name == "subagents" else None)
    if not any(message.at for message in messages):
        log.started_at = source.tree.modified_at(path)
    yield log.session(NAME, messages, source)


def _lines(source: Source) -> Iterator[NewMessage]:
    blocks = Blocks(source)
    for _, record in records(source, dict[str, Any], live=True):
        match record:
            case {"role": "user" | "assistant" as role, "message": {"content": content}}:
                yield from blocks.messages(role, content)
            case _:
                source.drop("record of type", record.get("type") or record.get("role"), record)


def _text(source: Source) -> Iterator[NewMessage]:
    _, *turns = _TURN.split(source.whole_text())
    for speaker, turn in zip(turns[::2], turns[1::2], strict=True):
        if speaker == "user":
            yield from said("user", turn.strip())
            continue
        end, tool = 0, None
        for marked in _MARKED.finditer(turn):
            yield from said("assistant", turn[end : marked.start()].strip())
            (kind, heading, indented), end = marked.groups(), marked.end()
            body = textwrap.dedent(indented).strip()
            if kind == "Thinking":
                yield from said("assistant", f"{heading}\n{body}".strip(), name="thinking")
            elif kind == "Tool call":
                yield from called(tool := heading.strip(), body)
            else:
                yield from answered(heading.strip() or tool, body)
        yield from said("assistant", turn[end:].strip())


def _own_words(message: NewMessage) -> list[NewMessage]:
    """Part the person's query from what the editor put around it, which becomes a system message."""
    if message.role != "user" or not (query := _QUERY.search(message.content)):
        return [message]
    around, at = message.content.replace(query[0], ""), None
    if stamp := _TIME.search(around):
        with suppress(ValueError, OverflowError):
            at = round(parse(f"{stamp[1]} {stamp[2] or '+0'}").timestamp() * 1000)
            around = around.replace(stamp[0], "")
    return said("system", around.strip(), at) + said("user", query[1].strip(), at)
