"""Streams the records of JSON Lines, of a JSON array, or of indented objects one after another."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TypeVar

import ijson
import msgspec

from backscroll.importers.model import Broken
from backscroll.importers.sources import Source
from service.wire.text import mend_escapes

Shape = TypeVar("Shape")
# A record's JSON. A very long line comes in pieces, so that a format may stream it.
Record = bytes | bytearray | Iterator[bytearray]

RECORD_BYTES = 64 * 1024 * 1024
_LONG_LINE = 4 * 1024 * 1024
_PIECE_LENGTH = 256 * 1024
_SAMPLES = 30
_LINE_END = re.compile(r"\r\n?|\n")
NOT_TEXT = "holds bytes that are not UTF-8. Name the file's encoding, as in --encoding cp1252"
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Unfinished(Broken):
    """The start of a JSON object."""


def records(source: Source, shape: type[Shape], *, live: bool = False) -> Iterator[tuple[int, Shape]]:
    """Each record that has this shape, with its line. The others are reported as broken.

    In a `live` log, a line that is no object is left out, and the last line may be unfinished.
    """
    suspect: tuple[int, Broken] | None = None
    for line, record in raw_records(source):
        if suspect:
            source.broken(*suspect)
            suspect = None
        try:
            data = whole(record)
            if live and not data.startswith(b"{") and not isinstance(decode(data, object), dict):
                source.leave_out("line that is no object")
            else:
                yield line, decode(data, shape)
        except Broken as error:
            if live and isinstance(error, Unfinished):
                suspect = line, error
            else:
                source.broken(line, error)
    if suspect:
        source.leave_out("unfinished last line")


def raw_records(source: Source) -> Iterator[tuple[int, Record]]:
    return _document(source) if _is_document(source.head) else _lines(source)


def whole(record: Record) -> bytes | bytearray:
    if isinstance(record, bytes | bytearray):
        return record
    data = bytearray()
    for piece in record:
        data += piece
        if len(data) > RECORD_BYTES:
            raise Broken(f"the line is over {RECORD_BYTES >> 20} MB, the limit for a record of this format")
    return data


def decode(data: bytes | bytearray, shape: type[Shape]) -> Shape:
    try:
        # Data frames write the count 12 as 12.0 or "12", which only lax decoding takes.
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError as error:
        # Decoding stops at the first fault, which may lie before the place where a line was cut short.
        if shape is not object:
            decode(data, object)
        raise Broken(str(error)) from None
    except (ValueError, RecursionError) as error:
        if "UTF-8" in str(error).upper():
            raise Broken(NOT_TEXT) from None
        cut = data.startswith(b"{") and ("truncated" in str(error) or not data.endswith(b"}"))
        raise (Unfinished if cut else Broken)(
            f"not valid JSON ({str(error).removeprefix('JSON is malformed: ')})"
        ) from None


def encode(value: object) -> bytes:
    """The JSON of a value that ijson has built."""
    try:
        return _encode(value)
    except RecursionError:
        raise Broken("the record is nested too deeply") from None


def syntax_fault(error: Exception) -> str:
    """What ijson's error says, without its excerpt of the file."""
    message = error.args[0] if isinstance(error.args[0], str) else error.args[0].decode(errors="replace")
    if "UTF8" in message or isinstance(error, UnicodeError):
        return NOT_TEXT
    return f"not valid JSON ({message.splitlines()[0].rstrip('.')})"


def samples(head: str) -> list[dict[str, Any]]:
    """The first records, for telling formats apart. One that is broken or cut off is given as far as it goes."""
    if _is_document(head):
        found = _partial(head)
        found = found if isinstance(found, list) else [found]
    else:
        found = [_partial(line) for line in _LINE_END.split(head, _SAMPLES) if line.lstrip().startswith("{")]
    return [record for record in found[:_SAMPLES] if isinstance(record, dict)]


def _is_document(head: str) -> bool:
    """Whether records may span lines, or share one, rather than take a line each."""
    first, rest = [*_LINE_END.split(head.lstrip(), 1), ""][:2]
    if first.startswith("["):
        return not (first.rstrip().endswith("]") and rest.lstrip().startswith("{"))
    return first.startswith("{") and not first.rstrip().endswith("}") and rest.lstrip("\r\n")[:1] in (" ", "\t", '"')


def _bytes(text: str) -> bytearray:
    return mend_escapes(bytearray(text, "utf-8", "surrogateescape"))


def _partial(text: str) -> Any:
    data = bytes(mend_escapes(bytearray(text, "utf-8", "replace")))
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data)
    builder = ijson.ObjectBuilder()
    with suppress(ijson.JSONError, ValueError):
        for event, value in islice(ijson.basic_parse(data), 20_000):
            builder.event(event, value)
    return getattr(builder, "value", None)


def _pieces(texts: Iterator[str]) -> Iterator[bytearray]:
    """Text as mended bytes. Pieces end at a quotation mark, so that no escape is cut in two."""
    held: list[str] = []
    for text in texts:
        before, mark, after = text.rpartition('"')
        if mark:
            yield _bytes("".join([*held, before, mark]))
            held.clear()
        held.append(after)
    if rest := "".join(held):
        yield _bytes(rest)


def _lines(source: Source) -> Iterator[tuple[int, Record]]:
    def rest_of_line() -> Iterator[str]:
        while text := source.text.readline(_PIECE_LENGTH):
            yield text
            if text.endswith(("\n", "\r")):
                return

    line = 0
    while text := source.text.readline(_LONG_LINE):
        line += 1
        if len(text) == _LONG_LINE and not text.endswith(("\n", "\r")):
            rest = rest_of_line()
            yield line, _pieces(chain([text], rest))
            for _ in rest:
                pass
        # Files joined with `cat` keep their byte-order marks.
        elif text := text.strip(" \t\r\n\ufeff"):
            yield line, _bytes(text)


def _document(source: Source) -> Iterator[tuple[int, Record]]:
    """The parser is fed a line at a time, since it cannot say on which line a record began or an error lies."""
    found = ijson.sendable_list()
    prefix = "item" if source.head.lstrip().startswith("[") else ""
    parser = ijson.items_coro(found, prefix, multiple_values=True)
    line, start = 1, 0

    def take() -> Iterator[tuple[int, Record]]:
        for index, value in enumerate(found):
            began = line if index or not start else start
            try:
                yield began, encode(value)
            except Broken as error:
                source.broken(began, error)
        found.clear()

    try:
        for piece in _pieces(iter(lambda: source.text.read(_PIECE_LENGTH), "")):
            for part in bytes(piece).splitlines(keepends=True):
                parser.send(part)
                if not start and b"{" in part:
                    start = line
                if found:
                    yield from take()
                    start = line if part.rfind(b"{") > part.rfind(b"}") else 0
                line += part[-1] in b"\r\n"
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        yield from take()
        source.broken(line, f"{syntax_fault(error)}. The rest of the file cannot be read")
