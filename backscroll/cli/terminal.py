"""What every command needs to write to a terminal."""

import re
import sys

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
# Controls other than tab and line feed, the characters that reorder or break a line, and lone surrogates.
_HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BLANKS = re.compile(r"[\t\n ]+")


def safe(text: str) -> str:
    """Untrusted text, made harmless: colour codes are dropped and other controls become U+FFFD.

    Tabs and line feeds stay. Give the result to Rich as a `Text`, so that it is not read as markup.
    """
    plain = _COLOUR_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _HARMFUL.sub("\ufffd", plain)


def one_line(text: str) -> str:
    """Like `safe`, with each run of tabs, line feeds and spaces as one space."""
    return _BLANKS.sub(" ", safe(text))


def tell(message: str) -> None:
    """Say something to the user, apart from the command's output."""
    sys.stdout.flush()
    print(one_line(message), file=sys.stderr)


def examples(*lines: str) -> str:
    """The `epilog` of a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)
