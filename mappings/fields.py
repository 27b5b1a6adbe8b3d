"""The names of the index's fields, and of the tokens that describe a message."""

import hashlib
from typing import Final, NamedTuple


class FieldGroup(NamedTuple):
    """Two fields that hold the same text, position for position: its words as written, and their stems."""

    words: str
    stems: str


DIALOGUE: Final = FieldGroup("dialogue_words", "dialogue_stems")
BACKGROUND: Final = FieldGroup("background_words", "background_stems")
TITLE: Final = FieldGroup("title_words", "title_stems")
OPENING: Final = FieldGroup("opening_words", "opening_stems")
"""The first user message, again, for the `titles` scope."""

GROUP_BY_ROLE: Final = {"user": DIALOGUE, "assistant": DIALOGUE, "tool": BACKGROUND, "system": BACKGROUND}

# Each of these tokens is three edits from any word, so that no typo matches it.
ERROR_TOKEN: Final = "@@@error"


def role_token(role: str) -> str:
    return f"@@@{role}"


def tool_token(name: str) -> str:
    """A digest, because a name may hold spaces and be longer than a token."""
    return "@@@" + hashlib.blake2b(name.encode(), digest_size=10).hexdigest()


# Each document has one of these five, which says what it is and holds its project's number.
HEAD_OF: Final = "head_of"
LONG_HEAD_OF: Final = "long_head_of"  # The head of a session whose text is in part documents.
PART_OF: Final = "part_of"
TOMBSTONE_OF: Final = "tombstone_of"
MARKER_OF: Final = "marker_of"
KINDS: Final = (HEAD_OF, LONG_HEAD_OF, PART_OF, TOMBSTONE_OF, MARKER_OF)

NUMBER: Final = "number"
"""The session's, or 0 in a marker. `NUMBER_COLUMN` has the same value, with no index."""
NUMBER_COLUMN: Final = "number_column"
PART: Final = "part"
"""The `part_key` of the text that the document holds: `FIRST_PART` in a head, and `NO_PART` in a long head."""
CUT_MESSAGE: Final = "cut_message"
"""In a piece of a large message: the session's number in the high 32 bits, and the message's position."""
SEQUENCE: Final = "sequence"
"""The document's version. In a marker, the watermark."""
HORIZON: Final = "horizon"

AUDIENCE: Final = "audience"
"""Parts have this and the filters' fields as well as heads, so that no search needs a join."""
LAST_ACTIVITY_AT: Final = "last_activity_at"
"""Heads alone have this and `TOOLS`, since an append moves them."""
TOOLS: Final = "tools"

_PIECE_BITS = 16


def part_key(position: int, piece: int) -> int:
    """Name a part by one number, which sorts as the parts follow each other."""
    return position << _PIECE_BITS | piece


def position_and_piece(part: int) -> tuple[int, int]:
    return divmod(part, 1 << _PIECE_BITS)


FIRST_PART: Final = part_key(1, 0)
NO_PART: Final = 0
