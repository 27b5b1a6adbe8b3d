"""Cuts a preview out of a message: one line of plain text, between word boundaries."""

import re

from mappings.decoding import Span

LENGTH = 200
CORE_LENGTH = 150
"""The stretch whose terms choose the preview. The rest is what leads into it."""
ELLIPSIS = "…"

_BLANKS = re.compile(r"[\s\x01-\x1f\x7f-\x9f]+")
_AFTER_FIRST_BREAK = re.compile(r"\w*\W")
_BEFORE_LAST_BREAK = re.compile(r".*(?=\W)", re.DOTALL)
_BREAK_REACH = 30


def cut(text: str, message: Span, spans: list[Span], anchor: Span) -> tuple[str, list[Span]]:
    """Cut a message of the text around the anchor. Return that, and where the spans, given in order, lie in it."""
    start, stop = first, end = message
    if end - first > LENGTH:
        start = min(anchor[0] - (LENGTH - CORE_LENGTH), end - LENGTH)
        start = first if start <= first else _break_after(text, start, anchor[0])
        stop = max(start + LENGTH, min(anchor[1], start + 2 * LENGTH))
        stop = end if stop >= end else _break_before(text, stop, anchor[1])

    preview = ELLIPSIS if start > first else ""
    highlights: list[Span] = []
    done = start
    for span_start, span_end in spans:
        if span_end <= done or span_start >= stop:
            continue
        if span_start <= done and highlights:
            mark = highlights.pop()[0]
        else:
            lead = _one_line(text[done:span_start])
            preview += lead if highlights else lead.lstrip()
            mark = len(preview)
        preview += _one_line(text[max(span_start, done) : min(span_end, stop)])
        highlights.append((mark, len(preview)))
        done = span_end
    preview += _one_line(text[done:stop]).rstrip()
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
    return text if text.isprintable() and "  " not in text else _BLANKS.sub(" ", text.replace("\0", ": "))
