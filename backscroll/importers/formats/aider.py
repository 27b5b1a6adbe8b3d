"""Aider's `.aider.chat.history.md`. `####` starts a line of the person's, `>` one of the program's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from backscroll.importers.logs import Log
from backscroll.importers.model import Session, fingerprint, said
from backscroll.importers.sources import Source
from service.wire.common import Role

NAME = "aider"
LABEL = "Aider history"

_START = re.compile(r"^# aider chat started at (.*)$", re.MULTILINE)
_MODEL = re.compile(r"^> (?:Main )?[Mm]odels?: (\S+)", re.MULTILINE)
_FENCE = re.compile(r" {0,3}(`{3,})")
# Aider ends each line that it writes itself so, unless an editor has since trimmed the file.
_BREAK = "  "
_UNTRIMMED = re.compile(rf"^(####|>) .*{_BREAK}$", re.MULTILINE)


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return bool(_START.match(head.lstrip()))


def read(source: Source) -> Iterator[Session]:
    source.may_be_empty = True
    line, (before, *chats) = 1, _START.split(source.whole_text())
    for started, chat in zip(chats[::2], chats[1::2], strict=True):
        line, before = line + before.count("\n"), chat
        runs = groupby(_lines(chat), itemgetter(0))
        messages = [one for role, run in runs for one in said(role, "\n".join(map(itemgetter(1), run)).strip("\n"))]
        if not any(message.role != "tool" for message in messages):
            messages = []  # The program started, and nothing was said.
        log = Log(f"{started.strip().replace(' ', 'T')}-{fingerprint(messages[:1])}", line)
        log.model = model[1] if (model := _MODEL.search(chat)) else None
        log.cwd = str(source.path.parent) if source.path.is_absolute() else None
        with suppress(ValueError):
            log.started_at = round(datetime.fromisoformat(started.strip()).timestamp() * 1000)
        yield log.session(NAME, messages, source)


def _lines(chat: str) -> Iterator[tuple[Role, str]]:
    """A reply may have headings and quotations too. They lack the break, or in a trimmed file stand in a fence or
    follow a colon."""
    is_untrimmed, fence, last = bool(_UNTRIMMED.search(chat)), "", ""
    role: Role = "tool"
    for line in chat.split("\n"):
        mark, _, rest = line.partition(" ")
        if mark in ("####", ">") and (line.endswith(_BREAK) if is_untrimmed else not (fence or last.endswith(":"))):
            role, line, fence, last = "user" if mark == "####" else "tool", rest.removesuffix(_BREAK), "", ""
        elif line.strip():
            role, last = "assistant", line.rstrip()
            if (opened := _FENCE.match(line)) and opened[1].startswith(fence):
                fence = "" if fence else opened[1]
        yield role, line
