"""`--json`: the API's answers, as JSON that is harmless on a terminal too."""

import sys
from collections.abc import Iterable
from typing import Annotated

from pydantic_core import to_json
from typer import Option

from backscroll.cli.terminal import HARMFUL
from service.wire.answers import Answer

Json = Annotated[bool, Option("--json", help="Print the answer as JSON.")]


def print_json(answer: object) -> None:
    _write(_encode(answer), "\n")


def print_joined(pages: Iterable[Answer], listed: str) -> None:
    """Print pages as one answer: the last page, with the `listed` field of them all. One is held at a time."""
    # Nothing is written before the first page has come, so that a refusal leaves no broken JSON.
    opening, separator = f'{{"{listed}":[', ""
    for page in pages:
        others = page.model_dump(exclude_unset=True)
        entries = _encode(others.pop(listed))[1:-1]
        _write(opening, entries and separator, entries)
        opening, separator = "", "," if entries else separator
    _write("],", _encode(others)[1:], "\n")


def _encode(value: object) -> str:
    text = value.to_json() if isinstance(value, Answer) else to_json(value, by_alias=True).decode()
    return HARMFUL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _write(*parts: str) -> None:
    # JSON is UTF-8 whatever the locale.
    sys.stdout.buffer.write("".join(parts).encode())
    sys.stdout.flush()
