"""Times come in as epoch milliseconds or ISO 8601, and are kept and sent as epoch milliseconds."""

import re
import time
from datetime import UTC, datetime, timedelta

_COMPACT_DATE = re.compile("(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])")
_AGE = re.compile("([0-9]{1,5})(h|d|w|mo|y)")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "mo": 30 * 24, "y": 365 * 24}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def to_millis(value: float | str) -> int:
    """Read a time. One without a zone is in UTC."""
    try:
        if isinstance(value, str) and (not value.removeprefix("-").isdecimal() or _COMPACT_DATE.fullmatch(value)):
            moment = datetime.fromisoformat(value.upper())
            millis = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND
        else:
            millis = int(value)
    except (ValueError, OverflowError):
        raise ValueError("expected epoch milliseconds or an ISO 8601 time such as 2026-03-01T09:30:00Z") from None
    if not _EARLIEST <= millis <= _LATEST:
        raise ValueError("expected a time between the years 1 and 9999, in epoch milliseconds or ISO 8601")
    return millis


def moment_to_millis(value: float | str, now: int) -> int:
    """Read a time, or an age such as `2w`."""
    if isinstance(value, str) and (age := _AGE.fullmatch(value.lower())):
        return now - int(age[1]) * _HOURS[age[2]] * 3_600_000
    try:
        return to_millis(value)
    except ValueError:
        raise ValueError(
            "expected a date such as 2026-03-01, an ISO 8601 time, epoch milliseconds, "
            "or an age such as 12h, 3d, 2w, 6mo or 1y"
        ) from None
