"""Sessions as a table for a terminal, and as plain lines for a pipe."""

import time
from typing import TYPE_CHECKING

from backscroll.cli import terminal
from backscroll.cli.terminal import one_line
from service.wire.answers import Item

if TYPE_CHECKING:
    from rich.console import Console

WIDEST = 140
NARROWEST_TITLE = 24

_DAY = 24 * 3600


def write_lines(items: list[Item]) -> None:
    for item in items:
        active = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(item.last_activity_at // 1000))
        preview = item.match_preview or item.first_message_preview
        fields = [item.id, item.chat_session_id, active, item.message_count, item.title or "", preview]
        if item.match:
            fields.append(item.match.position)
        print("\t".join(one_line(str(field)).strip() for field in fields))


class Table:
    """A row for each session, above the passage that matched. The first page sets the columns for the rest."""

    def __init__(self, first_page: list[Item]) -> None:
        self._console = terminal.console()
        self._width = min(self._console.width, WIDEST)
        self._id_width = max(len(item.id) for item in first_page)
        self._title_width = self._width - self._id_width - len("  ") - len("  MESSAGES  2000-01-01")
        self._narrow = self._title_width < NARROWEST_TITLE
        if not self._narrow:
            header = f"{'ID':{self._id_width}}  {'TITLE':{self._title_width}}  MESSAGES  ACTIVE"
            self._console.print(header, style="dim")

    def write(self, items: list[Item]) -> None:
        with self._console:
            for item in items:
                self._write_row(item)
                if item.match_preview:
                    self._write_preview(item, item.match_preview)
                if item.match_preview or item.title_highlights:
                    write_resume_command(self._console, item)
                if item.match_preview or item.title_highlights or self._narrow:
                    self._console.line()

    def _write_row(self, item: Item) -> None:
        from rich.text import Text

        id, active = one_line(item.id), _when(item.last_activity_at)
        title = Text(one_line(item.first_message_preview).strip() or "(untitled)")
        if item.title:
            title = terminal.highlighted(item.title, item.title_highlights or [], one_line)
        title.stylize("bold" if item.match_preview or item.title_highlights or self._narrow else "none")
        if item.tags:
            title = Text.assemble((one_line("".join(f"[{tag}] " for tag in item.tags)), "yellow"), title)
        if self._narrow:
            title.truncate(self._width, overflow="ellipsis")
            row = Text.assemble(title, "\n", (id, "cyan"), (f"  {active}", "dim"))
        else:
            title.truncate(self._title_width, overflow="ellipsis", pad=True)
            facts = f"  {item.message_count:8,}  {active}"
            row = Text.assemble((f"{id:{self._id_width}}  ", "cyan"), title, (facts, "dim"))
        self._console.print(row)

    def _write_preview(self, item: Item, preview: str) -> None:
        text = terminal.highlighted(preview, item.match.highlights if item.match else [], one_line)
        if item.match:
            text = text.assemble((f"#{item.match.position} {item.match.role}: ", "green"), text)
        terminal.print_indented(self._console, text, self._width)


def write_resume_command(console: "Console", item: Item) -> None:
    """It is left to the terminal to wrap, so that it can be copied as one line."""
    if command := item.resume_command:
        console.print(terminal.INDENT + command, style="dim", soft_wrap=True)


def _when(epoch_milliseconds: int) -> str:
    seconds = int(time.time() - epoch_milliseconds / 1000)
    if not -60 < seconds < 30 * _DAY:
        return terminal.local_time(epoch_milliseconds)[:10]
    for unit, length in (("d", _DAY), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit} ago"
    return "just now"
