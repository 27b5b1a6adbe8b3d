"""Asks before a command does something that is hard to take back."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from backscroll.cli.terminal import one_line
from backscroll.errors import ExitCode, Problem

Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def confirm(question: str) -> None:
    """Return if the answer is yes, and otherwise end the command."""
    sys.stdout.flush()
    print(one_line(question), "[y/N]", end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline(100)
    if not answer and sys.stderr.isatty() and not sys.stdin.isatty():
        # Standard input held the command's ids or text, and a person is still there to ask.
        with suppress(OSError), Path("/dev/tty").open("rb") as keyboard:
            answer = keyboard.readline(100)
    if not answer:
        print(file=sys.stderr)
        raise Problem("No answer came, so nothing was changed. Add --yes to go ahead unasked.", ExitCode.BAD_INPUT)
    if answer.strip().lower() not in (b"y", b"yes"):
        raise Problem("Nothing was changed.")
