"""Finds the code in a message, with or without a fence, and colours it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from service.web.elements import Node, Span, styled

_LINE = r"(?:.*\n|.+\Z)"
# Aider's edit blocks and Git's conflicts. The files that they quote may have fences of their own.
_EDIT = rf"<{{7}}\ .*\n (?:(?![<>]{{7}}\ ).*\n)*+ >{{7}}\ {_LINE}"
_BLOCK = re.compile(
    rf"""^(?:
        (?P<fence>`{{3,}}+|~{{3,}}+) (?P<info>[^`\n]*) \n (?P<fenced>(?:(?>{_EDIT}|{_LINE}))*?)
            (?:\ {{0,3}}(?P=fence)[`~]*[ \t\r]*$ | \Z)
      | (?P<tagged> <(?P<tag>source|code|pre|codeblock|sourcecode)> (?P<language>\w*) \r?\n (?:.*\n)*? </(?P=tag)>.* )
      | (?P<edit> {_EDIT} )
      | (?P<diff>
            (?:diff\ -.*\n(?:(?:index|new|deleted|old|similarity|rename)\ .*\n)* | ---\ .*\n(?=\+\+\+\ ) | @@\ -\d.*\n)
                (?:(?=[-+@\\\ \t]){_LINE})+
          | (?:-.*\n)++ (?=\+) (?:(?=[-+\ \t]){_LINE})+
        )
    )""",
    re.MULTILINE | re.VERBOSE,
)

# The first that fits a token is its CSS class.
_STYLES = [
    (token.Comment, "comment"),
    (token.Generic.Prompt, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Name.Tag, "name"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Name.Decorator, "number"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Builtin, "name"),
    (token.Generic.Subheading, "name"),
    (token.Generic.Inserted, "inserted"),
    (token.Generic.Deleted, "deleted"),
]


class CodeBlock(NamedTuple):
    whole: Span
    body: Span
    """Without the lines of its fence, if it has one."""
    info: Span | None
    """What follows the opening fence."""
    language: str


def code_blocks(text: str) -> Iterator[CodeBlock]:
    """The blocks that start at the left margin, in order."""
    for found in _BLOCK.finditer(text):
        if found["fence"]:
            yield CodeBlock(found.span(), found.span("fenced"), found.span("info"), language_of(found["info"]))
        else:
            yield CodeBlock(found.span(), found.span(), None, "diff" if found["diff"] else found["language"] or "")


def language_of(info: str) -> str:
    return next(iter(info.split()), "")


def coloured(text: str, span: Span, language: str) -> list[Node]:
    """Nodes that cover the span exactly."""
    start, end = span
    if not (lexer := _lexer(language)):
        return [span]
    nodes: list[Node] = []
    # Lexers expect a final line break. The offsets that some of them report are wrong, so lengths are added up.
    tokens = lexer.get_tokens_unprocessed(text[start:end] + "\n")
    for style, run in groupby(tokens, key=lambda found: _style(found[1])):
        stop = min(end, start + sum(len(value) for _, _, value in run))
        if stop > start:
            nodes.append(styled(f"code-{style}", (start, stop)) if style else (start, stop))
        start = stop
    return [*nodes, (start, end)] if start < end else nodes


@lru_cache(maxsize=256)
def _style(kind: token._TokenType) -> str | None:
    return next((style for family, style in _STYLES if token.is_token_subtype(kind, family)), None)


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None
