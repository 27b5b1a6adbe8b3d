"""Opens files, folders, zips, gzip and standard input as streams of text."""

import gzip
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from backscroll.importers.options import Options
from backscroll.importers.report import Report

STANDARD_INPUT = Path("-")
HEAD_LENGTH = 256 * 1024
# What reading a file that is damaged, cut short or not in the encoding named can raise.
READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error, zipfile.BadZipFile)

# These files of an export hold a person's account details.
_NEVER_READ = {"users.json", "user.json", "login_history.json"}
_DEEPEST_ARCHIVE = 3


@dataclass
class Source:
    """One stream of text. `head` is a copy of its start, and `named` says that the user named this very file."""

    name: str
    text: IO[str]
    head: str
    named: bool
    options: Options
    report: Report

    def place(self, line: int) -> str:
        return f"{self.name}:{line}"

    def broken(self, line: int, cause: object) -> None:
        self.report.error(self.place(line), cause)

    def leave_out(self, kind: object) -> None:
        """Count something that is not imported and is no error, such as an image or an unknown type of record."""
        self.report.left_out[str(kind)[:40]] += 1


def files_under(path: Path, report: Report) -> Iterator[Path]:
    """A folder's regular files, in a fixed order. Links to folders are not followed."""
    for folder, folders, names in os.walk(path, onerror=lambda error: report.error(error.filename, error.strerror)):
        folders.sort()
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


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


def sources_in(
    stream: IO[bytes], name: str, options: Options, report: Report, *, named: bool, depth: int = 0
) -> Iterator[Source]:
    """The stream itself or, if it is an archive, what it holds. Each source lasts until the next is taken."""
    try:
        start = stream.read(4)
        stream.seek(0)
        if depth < _DEEPEST_ARCHIVE and start.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=stream, mode="rb") as inner:
                yield from sources_in(cast(IO[bytes], inner), name, options, report, named=named, depth=depth + 1)
        elif depth < _DEEPEST_ARCHIVE and start in (b"PK\x03\x04", b"PK\x05\x06"):
            yield from _members(stream, name, options, report, depth + 1)
        else:
            # Bytes that are not text survive as surrogates, so that only the record holding them is broken.
            encoding = options.encoding or json.detect_encoding(start)
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
            yield Source(name, text, _head(text), named, options, report)
    except READ_ERRORS as error:
        report.error(name, f"cannot be read: {error}")


def is_private(name: str) -> bool:
    return PurePosixPath(name).name.lower() in _NEVER_READ


def _members(stream: IO[bytes], name: str, options: Options, report: Report, depth: int) -> Iterator[Source]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if member.is_dir():
                continue
            if is_private(member.filename):
                report.passed_over += 1
                continue
            member_name = f"{name}/{member.filename}"
            try:
                inner = archive.open(member)
            except (RuntimeError, *READ_ERRORS) as error:  # The first is for a password or an unknown compression.
                report.error(member_name, f"cannot be read: {error}")
                continue
            with inner:
                yield from sources_in(inner, member_name, options, report, named=False, depth=depth)


def _head(text: IO[str]) -> str:
    pieces: list[str] = []
    # The reader meets the same damage again, and reports it after the records that precede it.
    with suppress(UnicodeError, EOFError):
        while len(pieces) < HEAD_LENGTH // 4096 and (piece := text.read(4096)):
            pieces.append(piece)
    text.seek(0)
    return "".join(pieces)
