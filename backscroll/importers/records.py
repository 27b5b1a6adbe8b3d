"""Streams the records of JSON Lines, of a JSON array, or of indented objects one after another."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate, chain, groupby, islice, pairwise
from operator import itemgetter
from typing import Any, TypeVar

import ijson
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json

from backscroll.importers.documents import STRING, Cutter
from backscroll.importers.model import Broken
from backscroll.importers.sources import NOT_TEXT, Source
from service.wire.text import mend_escapes

Shape = TypeVar("Shape")
# A record's JSON. A very long one comes in pieces, so that a format may stream it.
Record = bytes | bytearray | Iterator[bytearray]

# What a decoded record may take in memory. Several copies are alive while it is turned into messages.
RECORD_BYTES = 40 * 1024 * 1024
_TOO_LARGE = (
    f"the record is over the limit of {RECORD_BYTES >> 20} MB in memory, "
    "where a text with an emoji takes 4 bytes a character"
)
# A native message of the greatest size may be three times as long in escapes.
_UNBROKEN_BYTES = 50 * 1024 * 1024
_TOKEN_BYTES = 32
_TOKEN = re.compile(STRING + rb"|[{\[,]", re.DOTALL)
_FOUR_BYTES_WIDE = re.compile(rb"[\xf0-\xf4]|\\u[dD][89abAB]")
_TWO_BYTES_WIDE = re.compile(rb"[\xc4-\xef]|\\u(?!00)")
_LONG_LINE = 4 * 1024 * 1024
_PIECE_LENGTH = 256 * 1024
_SAMPLES = 30
_LINE_END = re.compile(r"\r\n?|\n")
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")
# pydantic puts these in a path to say which member of a union it tried.
_UNION_ARMS = ("int", "float", "str", "constrained-str")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Foreign(BaseModel):
    """A record, or a part of one, as another program writes it. Fields that are not declared are ignored."""

    model_config = ConfigDict(defer_build=True)


class Unfinished(Broken):
    """The start of a JSON object."""


def records(source: Source, shape: type[Shape], *, live: bool = False) -> Iterator[tuple[int, Shape]]:
    """Each record that has this shape, with its line. The others are reported as broken.

    In a `live` log, a line that is no object is left out, and the last line may be unfinished.
    """
    suspect: tuple[int, Broken] | None = None
    source.may_be_empty = live
    for line, record in raw_records(source):
        source.line = line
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
            raise Broken(_TOO_LARGE)
    if any(size > RECORD_BYTES for size in accumulate(map(_decoded_size, _TOKEN.finditer(data)))):
        raise Broken(_TOO_LARGE)
    return data


def _decoded_size(token: re.Match[bytes]) -> int:
    """Python gives every character of a string the room that its widest needs."""
    span = token.string, token.start(), token.end()
    width = 4 if _FOUR_BYTES_WIDE.search(*span) else 2 if _TWO_BYTES_WIDE.search(*span) else 1
    return _TOKEN_BYTES + width * (token.end() - token.start())


def decode(data: bytes | bytearray, shape: type[Shape]) -> Shape:
    try:
        # Data frames write the count 12 as 12.0 or "12", which only lax validation takes.
        decoded: Shape = _adapter(shape).validate_json(data, strict=False, by_name=False)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        if fault["type"] != "json_invalid":
            raise Broken(explain(error)) from None
        cause = fault["ctx"]["error"].replace(" at line 1 column ", " at column ")
        if cause.startswith("invalid unicode code point"):
            raise Broken(NOT_TEXT) from None
        cut = data.startswith(b"{") and (cause.startswith("EOF") or not data.endswith(b"}"))
        raise (Unfinished if cut else Broken)(f"not valid JSON ({cause})") from None
    return decoded


def convert(value: object, shape: type[Shape], *within: str | int) -> Shape:
    """Give a shape to JSON that is already decoded. `within` is its path in the record."""
    try:
        converted: Shape = _adapter(shape).validate_python(value, strict=False, by_name=False)
    except ValidationError as error:
        raise Broken(explain(error, *within)) from None
    return converted


def explain(error: ValidationError, *within: str | int) -> str:
    """A record's fault and its path, without its text. A misspelt field comes before the one that it leaves missing."""
    faults = error.errors(include_url=False, include_input=False)
    fault = next((fault for fault in faults if fault["type"] in _UNKNOWN_FIELD), faults[0])
    steps, cause = [*within, *fault["loc"]], fault["msg"].removeprefix("Value error, ")
    if fault["type"] in _UNKNOWN_FIELD:
        cause = f"unknown field `{steps.pop()}`"
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step not in _UNION_ARMS)
    return f"{cause} - at `${path}`" if path else cause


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
    if _has_a_line_of_its_own(head):
        return False
    first, rest = [*_LINE_END.split(head.lstrip(), 1), ""][:2]
    if first.startswith("["):
        return not (first.rstrip().endswith("]") and rest.lstrip().startswith("{"))
    return first.startswith("{") and not first.rstrip().endswith("}") and rest.lstrip("\r\n")[:1] in (" ", "\t", '"')


def _has_a_line_of_its_own(head: str) -> bool:
    """Whether a whole object has a line that no document could give it. What stands above it is then broken."""
    lines = filter(None, map(str.strip, _LINE_END.split(head, _SAMPLES)))
    for line, following in pairwise([*lines, "{"]):
        if line in ("[", "{") or line.endswith(","):
            break
        if line.startswith("{") and following.startswith("{"):
            with suppress(Broken):
                return isinstance(decode(_bytes(line), object), dict)
    return False


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _partial(text: str) -> Any:
    data = bytes(mend_escapes(bytearray(text, "utf-8", "replace")))
    with suppress(ValueError):
        return from_json(data)
    builder = ijson.ObjectBuilder()
    with suppress(ijson.JSONError, ValueError):
        for event, value in islice(ijson.basic_parse(data), 20_000):
            builder.event(event, value)
    return getattr(builder, "value", None)


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    """Mended bytes. Pieces end at a quotation mark, so that no escape is cut in two."""
    held = bytearray()
    for chunk in chunks:
        before, mark, after = chunk.rpartition(b'"')
        if mark:
            held += before + mark
            yield mend_escapes(held)
            held = bytearray()
        held += after
        if len(held) > _UNBROKEN_BYTES:
            raise Broken(_TOO_LARGE)
    if held:
        yield mend_escapes(held)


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
            yield line, _pieces(map(_bytes, chain([text], rest)))
            for _ in rest:
                pass
        # Files joined with `cat` keep their byte-order marks.
        elif text := text.strip(" \t\r\n\ufeff"):
            yield line, mend_escapes(bytearray(_bytes(text)))


def _document(source: Source) -> Iterator[tuple[int, Record]]:
    cutter = Cutter()
    chunks = map(_bytes, iter(lambda: source.text.read(_PIECE_LENGTH), ""))
    for place, group in groupby(cutter.cut(chunks), itemgetter(0)):
        fragments, data = map(itemgetter(1), group), bytearray()
        for fragment in fragments:
            data += fragment
            if len(data) >= _LONG_LINE:
                yield place.line, _pieces(chain([bytes(data)], fragments))
                break
        else:
            if not cutter.is_inside(place):
                yield place.line, mend_escapes(data)
    if line := cutter.unfinished_at:
        cause = "the file is cut short, or a brace or quotation mark is unpaired"
        source.broken(line, f"not valid JSON ({cause}). The rest of the file cannot be read")
