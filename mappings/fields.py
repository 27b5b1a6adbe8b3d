"""The names of the index's fields.

Text is kept by source: a role, the title or the opening message. Each source has its words in order, for phrases and
prefixes, and its stems. The roles are also merged, with counts, so that an ordinary word is one look-up for its stem
and one for its typed form. A role's own stems serve only a role filter, and leave out those that are among its words
and are their own stems.
"""

from typing import Final, Literal, NamedTuple, get_args

Role = Literal["user", "assistant", "tool", "system"]

ROLES: Final[tuple[Role, ...]] = get_args(Role)
TITLE: Final = "title"
OPENING: Final = "opening"
SOURCES: Final = (*ROLES, TITLE, OPENING)

LETTERS: Final = {"user": "u", "assistant": "a", "tool": "t", "system": "s", TITLE: "T", OPENING: "O"}
"""What stands for each source in a string with a letter for each message. The roles' letters are stored."""
ROLE_BY_LETTER: Final = {LETTERS[role]: role for role in ROLES}

DIALOGUE_WEIGHT: Final = 3
SHELVES = 64


def weight_of(role: str) -> int:
    """Return how many times a word counts: more in dialogue than in tool output or a system prompt."""
    return DIALOGUE_WEIGHT if role in ("user", "assistant") else 1


class Shelf(NamedTuple):
    """One set of text fields. The engine keeps rarities, average lengths and words by field, so with projects dealt
    over many sets, one project's text rarely moves another's ranking or slows its prefixes."""

    number: int

    def words(self, source: str) -> str:
        return f"{source}_words_{self.number}"

    def stems(self, source: str = "transcript") -> str:
        return f"{source}_stems_{self.number}"

    def forms(self) -> str:
        return f"transcript_forms_{self.number}"


def shelf_of(project: int) -> Shelf:
    return Shelf(project % SHELVES)


# Each document has one of these five, which says what it is and holds its project's number.
HEAD_OF: Final = "head_of"
LONG_HEAD_OF: Final = "long_head_of"  # The head of a session whose text is in parts.
PART_OF: Final = "part_of"
TOMBSTONE_OF: Final = "tombstone_of"
MARKER_OF: Final = "marker_of"
KINDS: Final = (HEAD_OF, LONG_HEAD_OF, PART_OF, TOMBSTONE_OF, MARKER_OF)

NUMBER: Final = "number"
SLOT: Final = "slot"
"""Which document of its project this is: see `slot`."""
SEQUENCE: Final = "sequence"
HORIZON: Final = "horizon"

# Parts have these as well as heads, so that no search needs a join.
AUDIENCE: Final = "audience"
SOURCE_TYPE: Final = "source_type"
OWNER: Final = "owner"
CHAT_SESSION_ID: Final = "chat_session_id"
MODEL_ID: Final = "model_id"
PARENT_IDS: Final = "parent_ids"
STARTED_AT: Final = "started_at"

LAST_ACTIVITY_AT: Final = "last_activity_at"
"""Heads alone have it, since each append moves it."""


def slot(number: int, part: int | None = None) -> int:
    """Pack a session's number and a part into one value, so that a search reads one per match. The marker has 0."""
    return number << 32 | (0 if part is None else part + 1)


def number_in(slot: int) -> int:
    """Return the number of the session that a slot belongs to."""
    return slot >> 32
