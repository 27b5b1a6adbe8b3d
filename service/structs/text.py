"""Reads JSON the way the log retains it: NUL and lone surrogates become U+FFFD."""

import re

_REPLACEMENT = rb"\ufffd"
_SUSPECT = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole surrogate pair are matched only to be stepped over.
_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(\\u(?:0000|[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def mend_escapes(document: bytearray) -> bytearray:
    """Replace, in place, the JSON escapes that no store can hold."""
    if _SUSPECT.search(document):
        for escape in _ESCAPE.finditer(document):
            if escape.lastindex:
                document[escape.start() : escape.end()] = _REPLACEMENT
    return document
