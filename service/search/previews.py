"""Cuts a preview out of a message: one line of plain text, between word boundaries."""

import re

LENGTH = 200
CORE_LENGTH = 150
"""The stretch whose terms choose the preview. The rest is what leads into it."""
ELLIPSIS = "…"

_BLANKS = re.compile(r"[\s\x01-\x1f\x7f-\x9f]+")
_AFTER_FIRST_BREAK = re.compile(r"\w*\W")
_BEFORE_LAST_BREAK = re.compile(r".*(?=\W)", re.DOTALL)
_BREAK_REACH = 30

Span = tuple[int, int]


def cut(text: str, limits: list[int], spans: list[Span], best: int) -> tuple[str, list[Span]]:
    """Cut around `spans[best]`, and return the highlights too. `limits` are where a message's name starts and ends in
    the text, and where its content ends."""
    name_start, name_end, end = limits
    anchor, anchor_end = spans[best]
    # The name is shown only where it is what matched.
    first = start = name_start if spans[0][0] < name_end else name_end + 1
    stop = end
    if end - first > LENGTH:
        start = min(anchor - (LENGTH - CORE_LENGTH), end - LENGTH)
        start = first if start <= first else _break_after(text, start, anchor)
        stop = max(start + LENGTH, min(anchor_end, start + 2 * LENGTH))
        stop = end if stop >= end else _break_before(text, stop, anchor_end)

    preview = ELLIPSIS if start > first else ""
    shown = text[start:stop]
    tidy = shown.isprintable() and "  " not in shown
    highlights: list[Span] = []
    done = start
    for span_start, span_end in spans:
        if span_end <= done or span_start >= stop:
            continue
        if span_start <= done and highlights:
            mark = highlights.pop()[0]
        else:
            lead = text[done:span_start] if tidy else _one_line(text[done:span_start])
            preview += lead if highlights else lead.lstrip()
            mark = len(preview)
        found = text[span_start if span_start > done else done : span_end if span_end < stop else stop]
        preview += found if tidy else _one_line(found)
        highlights.append((mark, len(preview)))
        done = span_end
    preview += (text[done:stop] if tidy else _one_line(text[done:stop])).rstrip()
    return preview + ELLIPSIS if stop < end else preview, highlights


def _break_after(text: str, start: int, latest: int) -> int:
    latest = min(latest, start + _BREAK_REACH)
    if (space := text.find(" ", start - 1, latest)) >= 0:
        return space + 1
    return found.end() if (found := _AFTER_FIRST_BREAK.match(text, start - 1, latest)) else start


def _break_before(text: str, stop: int, earliest: int) -> int:
    earliest = max(earliest, stop - _BREAK_REACH)
    if (space := text.rfind(" ", earliest, stop + 1)) >= 0:
        return space
    return found.end() if (found := _BEFORE_LAST_BREAK.match(text, earliest, stop + 1)) else stop


def _one_line(text: str) -> str:
    return _BLANKS.sub(" ", text.replace("\0", ": "))
