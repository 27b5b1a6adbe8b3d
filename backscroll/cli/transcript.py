"""A session's events as text: a heading for each, with its content indented below."""

import json
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from backscroll.cli import terminal
from backscroll.cli.terminal import local_time, one_line, safe
from backscroll.wording import counted
from service.wire.answers import ContextEvent, Event, EventPage, Item, MessageEvent, NoteEvent

# Longer content is a log or a file, which Rich would be slow to wrap.
LONGEST_WRAPPED = 20_000

_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "bold magenta", "system": "bold"}


def write_transcript(pages: Iterable[EventPage]) -> None:
    console = terminal.console()
    for number, page in enumerate(pages):
        if number == 0:
            _write_header(console, page.session)
        for event in page.events:
            _write_event(console, event)
        sys.stdout.flush()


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
    _write_line(console, (session.link.url, "cyan"))


def _write_event(console: Console, event: Event) -> None:
    if isinstance(event, MessageEvent):
        name = f" ({event.name})" if event.name else ""
        heading = (f"#{event.position} {event.role}{name}", _ROLE_STYLES[event.role])
        evidence = (one_line(f"Evidence: {each.label} <{each.locator}>") for each in event.evidence)
        content = "\n".join([event.content, *evidence])
    elif isinstance(event, NoteEvent):
        heading, content = (f"Private note ({event.author})", "bold yellow"), event.note
    elif isinstance(event, ContextEvent):
        heading, content = ("Context", "bold"), json.dumps(event.context, ensure_ascii=False)
    else:
        messages = ", ".join(f"#{position}" for position in event.positions)
        heading, content = ("Redaction", "bold"), f"Text was redacted{messages and ' in '}{messages}."

    print()
    _write_line(console, heading, (f" · {local_time(event.at)}", "dim"))
    content = safe(content).rstrip("\n")
    if sys.stdout.isatty() and len(content) <= LONGEST_WRAPPED:
        terminal.print_indented(console, Text(content), console.width)
    else:
        print(terminal.INDENT + content.replace("\n", "\n" + terminal.INDENT))


def _write_line(console: Console, *parts: tuple[str, str]) -> None:
    line = Text.assemble(*((one_line(text), style) for text, style in parts))
    if console.color_system:
        console.print(line, soft_wrap=True)
    else:
        print(line.plain)
