"""The formats, one module each. To add one, write its module and list it in `FORMATS`."""

from collections.abc import Iterator
from typing import Any, Protocol

from backscroll.importers.formats import (
    aider,
    anthropic,
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    copilot,
    cursor,
    gemini,
    librechat,
    native,
    open_webui,
    openai,
    opencode,
    otlp,
    sharegpt,
    table,
)
from backscroll.importers.model import Session
from backscroll.importers.records import samples
from backscroll.importers.sources import Source


class Format(Protocol):
    NAME: str
    LABEL: str

    def recognises(self, samples: list[dict[str, Any]], head: str) -> bool:
        """Whether a file is in this format, going by its first JSON records or else its first text."""

    def read(self, source: Source) -> Iterator[Session]:
        """The file's sessions. A broken record goes to `source.broken`; raising `Broken` gives up the file."""


# The first that recognises a file reads it, so the more particular come first.
FORMATS: list[Format] = [
    *(otlp, chatgpt, claude_ai, open_webui, librechat),
    *(gemini, copilot, opencode, claude_code, codex, cursor, aider),
    *(sharegpt, anthropic, native, openai, table),
]
BY_NAME = {format.NAME: format for format in FORMATS}


def recognise(source: Source) -> Format | None:
    """The format of a source. One that the user chose holds for all but the files that hold no conversations."""
    chosen = BY_NAME.get(source.options.format or "")
    if source.named and (chosen or source.head.strip() == "[]"):
        return chosen or native
    found = samples(source.head)
    format = next((format for format in FORMATS if format.recognises(found, source.head)), None)
    return format and (chosen or format)


def listed() -> str:
    return ", ".join(format.LABEL for format in FORMATS)
