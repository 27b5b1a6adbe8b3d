"""A session's events as text: a heading for each, with its content indented below."""

import json
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from backscroll.cli import terminal
from backscroll.cli.listing import write_resume_command
from backscroll.cli.terminal import local_time, one_line, safe
from backscroll.wording import counted
from service.wire.answers import ContextEvent, Event, Highlight, Item, MessageEvent, NoteEvent

LONGEST_WRAPPED = 20_000
"""Longer content is a log or a file, which Rich would be slow to wrap."""
LONGEST_WHOLE = 10_000
"""A longer message is clipped on a terminal, to its ends and to the text around its first hits."""
END_LENGTH = 1_000
HIT_MARGIN = 150
HITS_SHOWN = 20

_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "bold magenta", "system": "bold"}


class Transcript:
    """Writes a session's heading, and then the events that it is given."""

    def __init__(self, session: Item, *, full: bool) -> None:
        self._console = terminal.console()
        self._clips = sys.stdout.isatty() and not full
        _write_header(self._console, session)

    def write(self, event: Event, hits: Sequence[Highlight] = ()) -> None:
        heading, content = _describe(event)
        print()
        _write_line(self._console, heading, (f" · {local_time(event.at)}", "dim"))
        done = 0
        for start, end in _windows(len(content), hits) if self._clips else [(0, len(content))]:
            if start > done:
                _write_line(
                    self._console, (f"… {counted(start - done, 'character')} clipped; --full shows them", "dim")
                )
            inside = [(low - start, high - start) for low, high in hits if start <= low and high <= end]
            self._write_content(content[start:end].rstrip("\r\n"), inside)
            done = end
        for each in event.evidence if isinstance(event, MessageEvent) else ():
            self._write_content(one_line(f"Evidence: {each.label} <{each.locator}>"), [])

    def write_gap(self) -> None:
        print("\n⋮")

    def _write_content(self, content: str, hits: list[Highlight]) -> None:
        if sys.stdout.isatty() and len(content) <= LONGEST_WRAPPED:
            terminal.print_indented(self._console, terminal.highlighted(content, hits, safe), self._console.width)
        else:
            print(terminal.INDENT + safe(content).replace("\n", "\n" + terminal.INDENT))


def _windows(length: int, hits: Sequence[Highlight]) -> list[tuple[int, int]]:
    """The parts of a message to show, in order and apart from each other."""
    if length <= LONGEST_WHOLE:
        return [(0, length)]
    around = [(start - HIT_MARGIN, min(end + HIT_MARGIN, length)) for start, end in hits[:HITS_SHOWN]]
    windows = [(0, END_LENGTH)]
    for start, end in sorted([*around, (length - END_LENGTH, length)]):
        if start <= windows[-1][1] + HIT_MARGIN:
            windows[-1] = windows[-1][0], max(end, windows[-1][1])
        else:
            windows.append((start, end))
    return windows


def _write_header(console: Console, session: Item) -> None:
    facts = [
        session.owner,
        session.source_type,
        session.visibility,
        session.status if session.status != "active" else None,
        session.model_id,
        counted(session.message_count, "message"),
        f"started {local_time(session.started_at)}",
    ]
    _write_line(console, (session.title or session.chat_session_id, "bold"))
    _write_line(console, (" · ".join(filter(None, facts)), "dim"))
    if labels := [
        *(f"[{tag}]" for tag in session.tags),
        *(f"{key}={value}" for key, value in session.metadata.items()),
    ]:
        _write_line(console, (" ".join(labels), "yellow"))
    _write_line(console, (session.link.url, "cyan"))
    write_resume_command(console, session)


def _describe(event: Event) -> tuple[tuple[str, str], str]:
    """Return an event's heading, with its style, and its content."""
    if isinstance(event, MessageEvent):
        name = f" ({'calls ' * event.is_tool_call}{event.name})" if event.name else ""
        heading = f"#{event.position} {event.role}{name}{' failed' * event.is_error}"
        return (heading, "bold red" if event.is_error else _ROLE_STYLES[event.role]), event.content
    if isinstance(event, NoteEvent):
        return (f"Private note ({event.author})", "bold yellow"), event.note
    if isinstance(event, ContextEvent):
        return ("Context", "bold"), json.dumps(event.context, ensure_ascii=False)
    messages = ", ".join(f"#{position}" for position in event.positions)
    return ("Redaction", "bold"), f"Text was redacted{messages and ' in '}{messages}."


def _write_line(console: Console, *parts: tuple[str, str]) -> None:
    line = Text.assemble(*((one_line(text), style) for text, style in parts))
    if console.color_system:
        console.print(line, soft_wrap=True)
    else:
        print(line.plain)
