"""Cuts a preview out of a message: one line of plain text, between word boundaries."""

import re

LENGTH = 200
CORE_LENGTH = 150
"""The stretch whose terms choose the preview. The rest is what leads into it."""
ELLIPSIS = "…"

_BLANKS = re.compile(r"[\s\x01-\x1f\x7f-\x9f]+")
_FIRST_BREAKS = (re.compile(r".*?\s", re.DOTALL), re.compile(r".*?\W", re.DOTALL))
_LAST_BREAKS = (re.compile(r".*(?=\s)", re.DOTALL), re.compile(r".*(?=\W)", re.DOTALL))
_BREAK_REACH = 30

Span = tuple[int, int]


def cut(text: str, name_start: int, name_end: int, end: int, spans: list[Span], best: int) -> tuple[str, list[Span]]:
    """Cut around `spans[best]` in the message that lies in `text`, and return the highlights within the preview."""
    anchor, anchor_end = spans[best]
    # The name is shown only where it is what matched.
    first = name_start if spans[0][0] < name_end and anchor - name_start < LENGTH else name_end + 1
    first = min(first, name_start if anchor < name_end else anchor)
    start = max(first, min(anchor - (LENGTH - CORE_LENGTH), end - LENGTH))
    stop = min(end, max(start + LENGTH, min(anchor_end, start + 2 * LENGTH)))
    if start > first:
        start = _find_break(_FIRST_BREAKS, text, start - 1, min(anchor, start + _BREAK_REACH), start)
    if stop < end:
        stop = _find_break(_LAST_BREAKS, text, max(anchor_end, stop - _BREAK_REACH), stop + 1, stop)

    preview = ELLIPSIS if start > first else ""
    highlights: list[Span] = []
    done = start
    for span_start, span_end in spans:
        span_start, span_end = max(span_start, done), min(span_end, stop)
        if span_start >= span_end:
            continue
        if highlights and span_start == done:
            mark = highlights.pop()[0]
        else:
            lead = _one_line(text[done:span_start])
            preview += lead if highlights else lead.lstrip()
            mark = len(preview)
        preview += _one_line(text[span_start:span_end])
        highlights.append((mark, len(preview)))
        done = span_end
    preview += _one_line(text[done:stop]).rstrip()
    return preview + ELLIPSIS if stop < end else preview, highlights


def _find_break(patterns: tuple[re.Pattern[str], ...], text: str, start: int, end: int, otherwise: int) -> int:
    for pattern in patterns:
        if found := pattern.match(text, start, end):
            return found.end()
    return otherwise


def _one_line(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _BLANKS.sub(" ", text.replace("\0", ": "))
