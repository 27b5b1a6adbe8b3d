"""Cuts a JSON array, or a run of objects, into records by their braces alone.

A parser cannot go on after a syntax error. This can, as long as the record's braces and quotation marks pair up.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_TEXT = rb'[^"\\]*+(?:\\.[^"\\]*+)*+'
STRING = rb'"' + _TEXT + rb'"'
_REST_OF_STRING = re.compile(_TEXT + rb'("?)', re.DOTALL)
# Up to the next brace or, failing that, the start of a string that goes on in the next chunk.
_NEXT_MARK = re.compile(rb'[^"{}]*+(?:' + STRING + rb'[^"{}]*+)*+(.?)', re.DOTALL)
_SEPARATORS = re.compile(rb"(?:[\s,\[\]]|\xef\xbb\xbf)*+")


class Place(NamedTuple):
    number: int
    line: int


class Cutter:
    """Whatever stands between two objects, other than separators, is a record too, so that it is reported."""

    def __init__(self) -> None:
        self.line = 1
        self._place: Place | None = None
        self._count = 0
        self._depth = 0
        self._is_object = False
        self._in_string = False
        self._open_arrays = 0

    def is_inside(self, place: Place) -> bool:
        """Whether the text so far has left this record open."""
        return self._place == place and (self._depth > 0 or self._in_string)

    @property
    def unfinished_at(self) -> int | None:
        """The line of the record or array that the text so far has not closed."""
        if self._place and self.is_inside(self._place):
            return self._place.line
        return self.line if self._open_arrays > 0 and not self._place else None

    def cut(self, chunks: Iterable[bytes]) -> Iterator[tuple[Place, bytes]]:
        """The fragments of each record, in order."""
        rest = b""
        for chunk in chunks:
            data = rest + chunk
            # Neither an escape nor a CRLF may be cut in two.
            end = len(data) - (data.endswith(b"\r") or (len(data) - len(data.rstrip(b"\\"))) % 2)
            rest = data[end:]
            yield from self._cut(data[:end])

    def _cut(self, data: bytes) -> Iterator[tuple[Place, bytes]]:
        start = 0
        while start < len(data):
            if self._place is None:
                gap = _match(_SEPARATORS, data, start)[0]
                self._open_arrays += gap.count(b"[") - gap.count(b"]")
                self._pass(gap)
                if (start := start + len(gap)) == len(data):
                    return
                self._count += 1
                self._place = Place(self._count, self.line)
                self._is_object = data.startswith(b"{", start)
            place, end = self._place, self._scan(data, start)
            yield place, self._pass(data[start:end])
            start = end

    def _scan(self, data: bytes, at: int) -> int:
        """Where the record ends, or else the data."""
        while at < len(data):
            found = _match(_REST_OF_STRING if self._in_string else _NEXT_MARK, data, at)
            at, mark = found.end(), found[1]
            if mark == b'"':
                self._in_string = not self._in_string
            elif not mark:
                break
            elif self._is_object:
                self._depth += 1 if mark == b"{" else -1
                if not self._depth:
                    self._place = None
                    return at
            elif mark == b"{":
                self._place = None
                return at - 1
        return len(data)

    def _pass(self, data: bytes) -> bytes:
        self.line += data.count(b"\n")
        if b"\r" in data:
            self.line += data.count(b"\r") - data.count(b"\r\n")
        return data


def _match(pattern: re.Pattern[bytes], data: bytes, at: int) -> re.Match[bytes]:
    found = pattern.match(data, at)
    assert found, "each pattern matches the empty text"
    return found
