"""Opens files, zips, gzip, Zstandard and standard input as streams of text."""

import gzip
import io
import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Any, cast

from backscroll.importers import companions
from backscroll.importers.model import Broken
from backscroll.importers.options import Options
from backscroll.importers.report import Report
from backscroll.importers.trees import Archive, Tree

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
HEAD_LENGTH = 256 * 1024
# What reading a file that is damaged, cut short or not in the encoding named can raise.
READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error, zipfile.BadZipFile, zstd.ZstdError)
NOT_TEXT = "holds bytes that are not UTF-8. Name the file's encoding, as in --encoding cp1252"

_DEEPEST_ARCHIVE = 3
_WORD_FIELDS = {"text", "value", "content", "message", "parts", "prompt", "transcript", "thinking"}


@dataclass
class Input:
    """A file. `name` is for messages, `path` is its place in `tree`, and `named` is false in a folder or zip."""

    name: str
    path: PurePath
    tree: Tree
    named: bool
    options: Options
    report: Report


@dataclass
class Source(Input):
    """An input as a stream of text. `head` is a copy of its start, and `line` is that of the record being read."""

    text: IO[str]
    head: str
    line: int = 1
    # Whether having no message is usual, as for the log of a session in which nothing was said.
    may_be_empty: bool = False

    def place(self, line: int) -> str:
        return f"{self.name}:{line}"

    def broken(self, line: int, cause: object) -> None:
        self.report.error(self.place(line), cause)

    def leave_out(self, kind: object) -> None:
        """Count something that is not imported and is no error, such as an image."""
        self.report.left_out[str(kind)[:40]] += 1

    def drop(self, what: str, kind: object, value: Any) -> None:
        """Leave out a record or block of an unknown kind. It is an error if someone's words go with it."""
        if holds_words(value):
            self.broken(self.line, f"a {what} {str(kind)[:40]!r} is not known, so its text was not imported")
        else:
            self.leave_out(kind)

    def whole_text(self) -> str:
        """All of a file that is not JSON, with plain line ends."""
        text = self.text.read().replace("\r\n", "\n").replace("\0", "\ufffd")
        try:
            text.encode()
        except UnicodeError:
            raise Broken(NOT_TEXT) from None
        return text

    def neighbour(self, path: PurePath) -> Iterator["Source"]:
        """Another file of the same tree, if it can be read. Its faults are reported when it is itself imported."""
        with suppress(*READ_ERRORS), self.tree.open(path) as stream:
            yield from sources_in(stream, Input(str(path), path, self.tree, False, self.options, Report()))


def holds_words(value: Any) -> bool:
    if isinstance(value, dict):
        return any(holds_words(inner) for key, inner in value.items() if key in _WORD_FIELDS or isinstance(inner, dict))
    if isinstance(value, list):
        return any(map(holds_words, value))
    return isinstance(value, str) and bool(value.strip())


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that can be rewound. A pipe cannot, so it is copied to a nameless temporary file."""
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        if not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
        yield stream


def sources_in(stream: IO[bytes], input: Input, depth: int = 0) -> Iterator[Source]:
    """The stream itself or, if it is an archive, what it holds. Each source lasts until the next is taken."""
    try:
        start = stream.read(4)
        stream.seek(0)
        compression = gzip if start.startswith(b"\x1f\x8b") else zstd if start == b"\x28\xb5\x2f\xfd" else None
        if depth < _DEEPEST_ARCHIVE and compression:
            with compression.open(stream, "rb") as inner:
                yield from sources_in(cast(IO[bytes], inner), input, depth + 1)
        elif depth < _DEEPEST_ARCHIVE and start in (b"PK\x03\x04", b"PK\x05\x06"):
            yield from _members(stream, input, depth + 1)
        else:
            # Bytes that are not text survive as surrogates, so that only the record holding them is broken.
            encoding = input.options.encoding or json.detect_encoding(start)
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
            yield Source(**vars(input), text=text, head=_head(text))
    except READ_ERRORS as error:
        input.report.error(input.name, f"cannot be read: {error}")


def _members(stream: IO[bytes], input: Input, depth: int) -> Iterator[Source]:
    with zipfile.ZipFile(stream) as archive:
        tree = Archive(archive)
        uploads = companions.uploads(tree.files(PurePath(), deep=True), tree)
        for member in archive.infolist():
            path, name = PurePath(member.filename), f"{input.name}/{member.filename}"
            if member.is_dir():
                continue
            if path in uploads or companions.is_companion(path):
                input.report.passed_over += 1
                continue
            try:
                inner = archive.open(member)
            except (RuntimeError, *READ_ERRORS) as error:  # The first is for a password or an unknown compression.
                input.report.error(name, f"cannot be read: {error}")
                continue
            with inner:
                yield from sources_in(inner, replace(input, name=name, path=path, tree=tree, named=False), depth)


def _head(text: IO[str]) -> str:
    pieces: list[str] = []
    # The reader meets the same damage again, and reports it after the records that precede it.
    with suppress(UnicodeError, EOFError):
        while len(pieces) < HEAD_LENGTH // 4096 and (piece := text.read(4096)):
            pieces.append(piece)
    text.seek(0)
    return "".join(pieces)
