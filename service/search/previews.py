"""What a preview shows: the telling lines of a pasted text, and one line of plain text cut out of a message."""

import re

from mappings import analysis
from mappings.decoding import Span, decode

LENGTH = 200
CORE_LENGTH = 150
"""The part whose terms choose the preview. The rest is what leads into it."""
ELLIPSIS = "…"

_BLANKS = re.compile(r"[\s\x01-\x1f\x7f-\x9f]+")
_AFTER_FIRST_BREAK = re.compile(r"\w*\W")
_BEFORE_LAST_BREAK = re.compile(r".*(?=\W)", re.DOTALL)
_BREAK_REACH = 30

MOST_LINES = 48
_WORDS_IN_LINE = 24
# `KeyError: 'id'`, `shop.Order.DoesNotExist: ...` or `fatal: ...` anywhere, or such a name alone on its line.
_ERROR_NAME = r"(?:[\w$]++\.)*+(?:[A-Z]++[a-z]++[A-Z]\w*+|\w*(?i:error|exception|warning|fatal|panic))"
_ERROR = re.compile(rf"(?<![\w$.]){_ERROR_NAME}(?: ?\[?[A-Z][A-Z_0-9]++\]?)?:\s+\S|^E?\s*+{_ERROR_NAME}\s*$")


def telling_lines(pasted: str) -> dict[str, float]:
    """Weigh the lines of a text, given as their folded letters. A long line counts as several.

    Their lengths weigh 1 in all. The last line that states an error weighs 1 more, and earlier ones a half.
    """
    lines: list[list[str]] = []
    errors: list[str] = []
    for line in analysis.plain_reading(decode(pasted)).splitlines():
        cut = error.start() if (error := _ERROR.search(line)) else len(line)
        before, stated = analysis.words(line[:cut]), analysis.words(line[cut:])
        for words in (before, stated):
            lines += [words[start : start + _WORDS_IN_LINE] for start in range(0, len(words), _WORDS_IN_LINE)]
        errors += ["".join(stated[:_WORDS_IN_LINE])] if stated else []
    total = sum(map(len, lines))
    weights = {"".join(words): len(words) / total for words in lines}
    for error_line in set(errors):
        weights[error_line] += 1 if error_line == errors[-1] else 0.5
    return dict(sorted(weights.items(), key=lambda line: -line[1])[:MOST_LINES])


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
