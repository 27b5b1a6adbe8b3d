"""Reads times as people and spreadsheets write them, and never guesses between day and month."""

import re
from datetime import UTC, datetime, timedelta

from dateutil import parser

from backscroll.importers.model import Broken, moment
from backscroll.importers.options import DateOrder
from service.wire.times import to_millis

_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?")
_DAY_AND_MONTH = re.compile(r"(?<![0-9:./-])([0-9]{1,2})([./-]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9:])")
_EAST_ASIAN = re.compile(r"([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]")
# dateutil reads "GMT+2" as POSIX does, two hours behind, and people mean the opposite.
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC) ?(?=[+-][0-9])| \([A-Za-z ]+\)$")
# Spreadsheets count days from here. The range is the years 1954 to 2119.
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_SERIAL_DAYS = range(20_000, 80_000)
_EARLIEST_SECONDS = 10**8
_NO_DATE = datetime(1, 1, 1, tzinfo=UTC).replace(tzinfo=None)


class Ambiguous(Broken):
    """A date that reads as two different days."""


def order_shown(text: str) -> DateOrder | None:
    """The order that a date proves, as 13/02/2024 does. Dates with dots are day first wherever they are used."""
    if found := _DAY_AND_MONTH.search(text):
        if int(found[3]) > 12:
            return "mdy"
        if int(found[1]) > 12 or found[2] == ".":
            return "dmy"
    return None


def read_time(text: str, order: DateOrder | None) -> int:
    """Epoch milliseconds. A time without a zone is in UTC."""
    try:
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        try:
            return to_millis(text)
        except ValueError:
            return _from_words(text, order)
    except Ambiguous:
        raise
    except (ValueError, OverflowError):
        raise Broken(f"{text[:60]!r} is not a time. Write it like 2026-03-01 09:30:00+01:00") from None


def _from_number(text: str) -> int:
    number = float(text.replace(",", "."))
    if int(number) in _SERIAL_DAYS:
        return to_millis((_DAY_ZERO + timedelta(seconds=round(number * 86_400))).isoformat())
    if len(text) in (8, 12, 14) and text[:2] in ("19", "20") and text.isdecimal():
        return to_millis(parser.parse(text).isoformat())
    if number < _EARLIEST_SECONDS or (millis := moment(number)) is None:
        raise ValueError(text)
    return millis


def _from_words(text: str, order: DateOrder | None) -> int:
    def year_first(found: re.Match[str]) -> str:
        day, month, year = int(found[1]), int(found[3]), parser.parserinfo().convertyear(int(found[4]))
        if order is None and day != month:
            raise Ambiguous(f"{text!r} may be day first or month first. Pass --date-order dmy or --date-order mdy")
        if order == "mdy":
            day, month = month, day
        return datetime(year, month, day, tzinfo=UTC).date().isoformat()

    plain = _DAY_AND_MONTH.sub(year_first, _EAST_ASIAN.sub(r"\1-\2-\3 ", _NAMED_OFFSET.sub("", text)), 1)
    try:
        return to_millis(plain)
    except ValueError:
        parsed = parser.parse(plain, default=_NO_DATE, tzinfos=_offset)
    if parsed.year == _NO_DATE.year:
        raise ValueError(text)
    return to_millis(parsed.isoformat())


def _offset(name: str | None, offset: int | None) -> int:
    """An abbreviation such as CST names several zones, so only an offset will do."""
    if name and offset is None:
        raise ValueError(name)
    return offset or 0
