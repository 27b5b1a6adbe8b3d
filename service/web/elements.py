"""How a message is laid out: a tree of elements whose leaves are spans of the message.

The tree holds no text of its own. So it cannot alter a word or carry markup into the page, and a search's highlights,
which are offsets into the message, apply to it directly.
"""

from pydantic import BaseModel

Span = tuple[int, int]
"""The [start, end) of some text, in code points."""


class Element(BaseModel):
    tag: str
    children: list["Element | Span"]
    style: str | None = None
    """A CSS class."""
    href: str | None = None


Node = Element | Span


def styled(style: str, span: Span) -> Element:
    return Element(tag="span", style=style, children=[span])
