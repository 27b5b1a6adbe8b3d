"""What every command needs to write to a terminal."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

INDENT = "  "
HIGHLIGHT = "bold red"

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
# Controls other than tab and line feed, the characters that reorder or break a line, and lone surrogates.
HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSPACED = "[\u2e80-\u9fff\uff00-\uffef\U0001f300-\U0003ffff]"
_BLANKS = re.compile(r"[\t\n ]+")


def safe(text: str) -> str:
    """Untrusted text, made harmless: colour codes are dropped and other controls become U+FFFD.

    Tabs and line feeds stay. Give the result to Rich as a `Text`, so that it is not read as markup.
    """
    plain = _COLOUR_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return HARMFUL.sub("\ufffd", plain)


def one_line(text: str) -> str:
    """Like `safe`, with each run of tabs, line feeds and spaces as one space."""
    return _BLANKS.sub(" ", safe(text))


def tell(message: str) -> None:
    """Say something to the user, apart from the command's output."""
    sys.stdout.flush()
    print(one_line(message), file=sys.stderr)


def console() -> "Console":
    """A console on standard output that interprets nothing in its text, and is plain under NO_COLOR."""
    from rich.console import Console

    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return Console(markup=False, emoji=False, highlight=False, color_system="auto" if styled else None)


def highlighted(text: str, highlights: Iterable[tuple[int, int]], clean: Callable[[str], str]) -> "Text":
    from rich.text import Text

    # The offsets count in the text as it was sent, so cut it before cleaning it.
    marked, done = Text(), 0
    for start, end in highlights:
        marked.append(clean(text[done:start]))
        marked.append(clean(text[max(start, done) : end]), HIGHLIGHT)
        done = max(done, end)
    return marked.append(clean(text[done:]))


def print_indented(console: "Console", text: "Text", width: int) -> None:
    """Print text, wrapped, clear of the margin where a heading could be forged."""
    text.expand_tabs(4)
    with console:
        for paragraph in text.split(allow_blank=True):
            for line in paragraph.divide(_breaks(paragraph.plain, max(width - len(INDENT), 2))):
                line.rstrip()
                console.print(text.assemble(INDENT, line), soft_wrap=True)


def _breaks(line: str, width: int) -> Iterator[int]:
    """Where to wrap. Rich does so only at spaces, which leaves Chinese and Japanese ragged."""
    from rich.cells import cell_len

    used = 0
    for piece in re.finditer(rf"{_UNSPACED}[、。！？」）]?\s*|(?:(?!{_UNSPACED})\S){{1,{width}}}\s*|\s+", line):
        if used and used + cell_len(piece[0].rstrip()) > width:
            yield piece.start()
            used = 0
        used += cell_len(piece[0])


def local_time(epoch_milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(epoch_milliseconds // 1000))


def examples(*lines: str) -> str:
    """The `epilog` of a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)
