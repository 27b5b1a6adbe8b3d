"""CSV as a spreadsheet saves it: a message a row, under a header that names the columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from backscroll.importers import dates, records
from backscroll.importers.model import Broken, Session, head, role_of, said
from backscroll.importers.options import DateOrder
from backscroll.importers.sources import NOT_TEXT, Source
from backscroll.importers.spool import Spool
from service.wire.requests import NewMessage

NAME = "csv"
LABEL = "CSV with columns for session id, role and content"

# Headings in lower case without punctuation, the likeliest first: beside "conversation id", "id" is the message's.
_HEADINGS = {
    "session": "sessionid chatsessionid conversationid chatid threadid session conversation chat thread id",
    "role": "role speaker sender author from",
    "content": "content text message messagetext body value",
    "time": "timestamp datetime createdat sentat at time created date timestamputc timeutc",
    "date": "date",
    "title": "title sessiontitle conversationtitle subject",
    "name": "name",
}
_REQUIRED = {"session", "role", "content"}
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
# A character may take four bytes.
_LONGEST = records.RECORD_BYTES // 4
_NOT_TEXT = re.compile("[\udc80-\udcff]")


@dataclass
class _Header:
    line: int
    separator: str
    cells: list[str]
    columns: dict[str, int]

    def cell(self, row: list[str], column: str) -> str:
        index = self.columns.get(column, len(row))
        return row[index] if index < len(row) else ""

    def time(self, row: list[str]) -> str:
        time = self.cell(row, "time").strip()
        return f"{self.cell(row, 'date').strip()} {time}".strip() if "date" in self.columns else time


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    """Under the header, a line that looks like JSON is part of a cell."""
    header = _find_header(head)
    return header is not None and not records.samples("".join(islice(io.StringIO(head, newline=""), header.line)))


def read(source: Source) -> Iterator[Session]:
    header = _find_header(source.head)
    if header is None:
        raise Broken("no header row names columns for the session id, role and content")
    order = source.options.date_order or _date_order(source, header)
    # Rows of sessions may be interleaved, so none is complete before the last row.
    lines: dict[str, int] = {}
    titles: dict[str, str] = {}
    with closing(Spool()) as spool:
        for line, row in _rows(source, header):
            if isinstance(row, csv.Error):
                source.broken(line, f"not valid CSV ({row}). Look for a stray quotation mark")
                continue
            # These faults are the whole file's. Importing its other rows would leave sessions with holes.
            if not (text := "".join(row)).isascii() and _NOT_TEXT.search(text):
                source.broken(line, f"{NOT_TEXT}. Nothing was imported from this file")
                return
            try:
                id, messages = _read_row(row, header, order)
            except dates.Ambiguous as error:
                source.broken(line, f"{error}. Nothing was imported from this file")
                return
            except Broken as error:
                source.broken(line, error)
                continue
            lines.setdefault(id, line)
            if id not in titles and (title := header.cell(row, "title").strip()):
                titles[id] = title
            spool.add(id, messages)
        for id, line in lines.items():
            described = head(NAME, id, [], title=titles.get(id))
            yield Session(described, spool.messages(id), source.place(line), verbatim=True)


def _read_row(row: list[str], header: _Header, order: DateOrder | None) -> tuple[str, list[NewMessage]]:
    if any(cell.strip() for cell in row[len(header.cells) :]):
        raise Broken(f"the row has more cells than the header. Put text with {header.separator!r} in quotation marks")
    if not (id := header.cell(row, "session").strip()):
        raise Broken("the row has no session id")
    if (role := role_of(speaker := header.cell(row, "role"))) is None:
        raise Broken(f"{speaker[:60]!r} is not a role. Use user, assistant, tool or system")
    at = dates.read_time(time, order) if (time := header.time(row)) else None
    # A line break in a cell is saved as the system saves lines, and the text must not differ by that.
    content = header.cell(row, "content").replace("\r\n", "\n").replace("\r", "\n")
    return id, said(role, content, at, header.cell(row, "name").strip())


def _find_header(text: str) -> _Header | None:
    for line, row in enumerate(islice(io.StringIO(text, newline=""), _TITLE_ROWS), 1):
        for separator in filter(row.__contains__, _SEPARATORS):
            with suppress(csv.Error):
                cells = next(csv.reader([row[:4096]], delimiter=separator))
                headings = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
                columns: dict[str, int] = {}
                for column, names in _HEADINGS.items():
                    index = next((headings.index(name) for name in names.split() if name in headings), None)
                    # A date column is the first half of the time, unless the time's column is whole.
                    if index is not None and (column != "date" or headings[columns["time"]] == "time"):
                        columns[column] = index
                if columns.keys() >= _REQUIRED:
                    return _Header(line, separator, cells, columns)
    return None


def _rows(source: Source, header: _Header) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """The rows under the header, each with its first line. Empty rows and repeats of the header are passed over."""
    csv.field_size_limit(_LONGEST)
    source.text.seek(0)
    spaced = all(cell.startswith(" ") for cell in header.cells[1:])
    for _ in range(header.line):
        source.text.readline()
    lines_read = header.line

    def next_line() -> str:
        nonlocal lines_read
        lines_read += 1
        if len(text := source.text.readline(_LONGEST + 1)) <= _LONGEST:
            return text
        while text and not text.endswith(("\n", "\r")):
            text = source.text.readline(_LONGEST)
        raise csv.Error(f"the line is over the limit of {_LONGEST:,} characters")

    reader = csv.reader(iter(next_line, ""), delimiter=header.separator, skipinitialspace=spaced, strict=True)
    role_heading = header.cell(header.cells, "role").strip()
    while True:
        line = lines_read + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, error
        else:
            if any(map(str.strip, row)) and header.cell(row, "role").strip() != role_heading:
                yield line, row


def _date_order(source: Source, header: _Header) -> DateOrder | None:
    """The order of day and month, if a row proves it. A file that starts with the year is not searched."""
    if "time" in header.columns:
        for _, row in _rows(source, header):
            time = header.time(row) if isinstance(row, list) else ""
            if time[:4].isdecimal():
                break
            if order := dates.order_shown(time):
                return order
    return None
