"""The backup file: gzipped SQL, with each table's rows in a COPY block, as `pg_dump` writes them.

Only those blocks are ever read. No statement in a file is run.
"""

import gzip
import io
import os
import re
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from backscroll.errors import ExitCode, Problem
from backscroll.stack import postgres

START = b"-- A Backscroll backup. Load it with `backscroll restore`.\n"
END_OF_ROWS = b"\\.\n"
END = b"-- PostgreSQL database dump complete\n"
CHUNK_BYTES = 1024 * 1024

_COPY = re.compile(rb'COPY (?:(?P<schema>.+)\.)?"?(?P<table>[^ ".]+)"? \((?P<columns>.*)\) FROM stdin;\n')
_GZIP, _CUSTOM_FORMAT, _SQL_COMMENT = b"\x1f\x8b", b"PGDMP", b"--"


class Unusable(Problem):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The backup cannot be restored: {cause}. Nothing was changed.", ExitCode.BAD_INPUT)


class Block(NamedTuple):
    schema: bytes | None
    table: str
    columns: list[str]
    rows: Iterator[bytes]


def start_of_rows(table: str, columns: Sequence[str]) -> bytes:
    quoted = ", ".join(f'"{column}"' for column in columns)
    return f'COPY "{table}" ({quoted}) FROM stdin;\n'.encode()


@contextmanager
def writing(file: IO[bytes]) -> Iterator[IO[bytes]]:
    with gzip.GzipFile("", "wb", 3, file) as compressed, io.BufferedWriter(compressed, CHUNK_BYTES) as sql:
        sql.write(START)
        yield sql
        sql.write(END)


def blocks(file: io.BufferedReader) -> Iterator[Block]:
    """Yield the blocks of a backup or of a `pg_dump`. If this ends without an error, the file was whole."""
    is_complete = False
    lines = _lines(file)
    for line in lines:
        is_complete = is_complete or line == END
        if found := _COPY.fullmatch(line):
            columns = [column.strip('"') for column in found["columns"].decode(errors="replace").split(", ")]
            rows = _rows(lines)
            yield Block(found["schema"], found["table"].decode(errors="replace"), columns, rows)
            for _ in rows:
                pass
    if not is_complete:
        raise Unusable("its end is missing")


def _rows(lines: Iterator[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        if line == END_OF_ROWS:
            yield bytes(chunk)
            return
        chunk += line
        if len(chunk) > CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    raise Unusable("its end is missing")


def _lines(file: io.BufferedReader) -> Iterator[bytes]:
    start = file.peek(len(_CUSTOM_FORMAT))
    if start.startswith(_GZIP):
        try:
            yield from io.BufferedReader(cast(io.RawIOBase, gzip.GzipFile(fileobj=file)), CHUNK_BYTES)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise Unusable("its end is missing" if isinstance(error, EOFError) else "it is damaged") from None
    elif start.startswith(_CUSTOM_FORMAT):
        yield from _converted(file)
    elif start.startswith(_SQL_COMMENT):
        yield from file
    else:
        raise Unusable("it was made neither by `backscroll backup` nor by pg_dump, in its plain or custom format")


def _converted(file: io.BufferedReader) -> Iterator[bytes]:
    if not file.seekable():
        raise Unusable("pg_dump's custom format is read from a file, not from a pipe")
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    command = [str(postgres.programs() / "pg_restore"), "--data-only", "--file=-"]
    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as converter:
        assert converter.stdout
        yield from converter.stdout
    if converter.returncode:
        raise Unusable("it is damaged, or was made by a pg_dump later than 18")
