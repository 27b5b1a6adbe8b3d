"""Reads Markdown, giving up only those characters that are surely markup.

Assistants mix Markdown with globs, paths and bare code, which a plain parser would eat. Two steps prevent that:

1. The parser reads a copy in which doubtful markup is masked: `x**2 + y**2` becomes `xxx2 + yxx2`.
2. Each token is found again in that copy, which gives its span. If anything but markup lies between two tokens, the
   parser has dropped it, and the whole block is shown as it was written.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from service.web.code import coloured, language_of
from service.web.elements import Element, Node, Span, styled

_LINK_SCHEMES = ("http://", "https://", "mailto:")
# A few lines of table can ask for tens of thousands of empty cells.
_MOST_TOKENS = 10_000

_MASK = "x"
_MARKUP = re.compile(
    r"""(?P<sure>
            ^[ \t>]*\*[ ](?=[^*\n]*\w|\*)                   # a bullet
          | ^(?<![^\n]\n) (?:\*\*\*|---) (?=\n\n|\n?\Z)     # a rule, between blank lines
          | ^(?<![^\n]\n) \#[ ] (?=.*(?:\n\n|\n?\Z))        # a title, likewise
          | ^[ ]*`{3,}                                      # a fence
        )
      | (?P<code> (?<!`)(?P<ticks>`+)(?!`) .+? (?<!`)(?P=ticks)(?!`) )
      | (?<![A-Za-z0-9)\]/\\*._])                           # emphasis, around whole words
            (?P<stars>\*{2,3} | \*(?=[^*\n]*[ ]))           # one word between single stars may be a glob
            (?P<stressed>(?=[\w`"'“‘\[$€£¥]) (?:`[^`\n]+`|[^*`\n])+ (?<![\s/\\(\[,_=-]))
            (?P=stars) (?![A-Za-z0-9*/_]|\.\w)
      | [*_`] | \\\|                                        # the rest is doubtful: these, wherever they stand,
      | ^[ \t]*(?:\+ | \#(?=\s) | >(?=\S) | -(?=[- \t]*$))  # an added line, a comment, a prompt, an underline,
      | ^[ \t]*\#+(?=[ \t]*$) | ^(?<![^\n]\n)>(?=[ \t]*$)   # and a heading or a quotation of nothing
    """,
    re.MULTILINE | re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_QUOTE_MARKUP = re.compile(r"[\s>]*")
_TABLE_MARKUP = re.compile(r"[\s>|:-]*")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_LINK_SCHEMES)

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_PARSER = _Parser("js-default", {"html": False, "linkify": True})
# An image would load. The others hide characters that are as likely to be text.
_PARSER.disable(["image", "reference", "escape", "entity", "autolink", "lheading", "strikethrough"])
assert _PARSER.linkify
# Guessing would make links of file names such as setup.py.
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})


def markdown(text: str, span: Span) -> list[Node]:
    """Lay out a span of the text."""
    start, end = span
    # A carriage return is read as a space, so that offsets and lines stay as they are.
    masked = _MARKUP.sub(_mask, text[start:end].replace("\r", " ").replace("\0", _MASK))
    tokens = _PARSER.parse(masked)
    if len(tokens) > _MOST_TOKENS:
        return [_as_written(span)]
    return list(_Aligner(text, masked, start).blocks(SyntaxTreeNode(tokens)))


def fenced_code(info: Span | None, code: list[Node]) -> Element:
    return Element(tag="pre", children=[styled("language", info), *code] if info else code)


def _mask(found: re.Match[str]) -> str:
    if found["sure"]:
        return found[0]
    if found["code"]:
        return found[0].replace("|", _MASK)
    if found["stars"]:
        return found["stars"] + _MARKUP.sub(_mask, _MASK + found["stressed"])[1:] + found["stars"]
    return re.sub(r"\S", _MASK, found[0])


def _as_written(span: Span) -> Element:
    return Element(tag="p", children=[span])


class _TextDropped(Exception):
    """The parser's tokens do not account for all of a block's characters."""


class _Aligner:
    """Walks the parser's tree and the masked text together. The spans that it returns are in the whole text."""

    def __init__(self, text: str, masked: str, offset: int) -> None:
        self._text, self._masked, self._offset = text, masked, offset
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", masked)), len(masked)]
        self._cursor = self._end = 0

    def blocks(self, root: SyntaxTreeNode) -> Iterator[Node]:
        for block in root.children:
            start, self._end = self._lines(block)
            self._cursor = start
            try:
                nodes = self._nodes(block, _SPACE)
                if self._masked[self._cursor : self._end].strip():
                    raise _TextDropped
            except _TextDropped:
                nodes = [_as_written(self._span(start, self._end))]
            yield from nodes

    def _nodes(self, node: SyntaxTreeNode, gap: re.Pattern[str]) -> list[Node]:
        """`gap` matches the markup of enclosing blocks, which may stand between this node's tokens."""
        match node.type:
            case "text":
                return [self._take(node.content, gap)] if node.content else []
            case "inline":
                return self._children(node, gap)
            case "softbreak" | "hardbreak":
                return [self._line_break(node)]
            case "code_inline":
                self._take(node.markup, gap)
                children: list[Node] = [self._take(node.content, _SPACE)]
                self._take(node.markup, _SPACE)
            case "strong" | "em":
                self._take(node.markup, gap)
                children = self._children(node, gap)
                self._take(node.markup, gap)
            case "heading" | "hr":
                self._take(node.markup, gap)
                children = self._children(node, gap)
            case "list_item":
                # A number is kept as text, since a browser would count for itself.
                marker = self._take(node.info + node.markup, gap)
                children = [*([styled("number", marker)] if node.info else []), *self._children(node, gap)]
            case "blockquote":
                children = self._children(node, _QUOTE_MARKUP)
                self._skip_to(self._lines(node)[1], _QUOTE_MARKUP)
            case "table":
                children = self._children(node, _TABLE_MARKUP)
                self._skip_to(self._lines(node)[1], _TABLE_MARKUP)
            case "link":
                return self._link(node, gap)
            case "fence" | "code_block":
                return [self._code(node, gap)]
            case _:
                children = self._children(node, gap)
        alignment = str(node.attrs.get("style", "")).replace("text-align:", "align-")
        return [Element(tag=node.tag, style=alignment or None, children=children)]

    def _children(self, node: SyntaxTreeNode, gap: re.Pattern[str]) -> list[Node]:
        return [laid_out for child in node.children for laid_out in self._nodes(child, gap)]

    def _line_break(self, node: SyntaxTreeNode) -> Span:
        """In a paragraph at the margin it includes the next line's indentation, which bare code depends on."""
        start, end = self._take("\n", _SPACE)
        inline = node.parent
        if inline and inline.type == "inline" and inline.level == 1:
            rest = self._masked[self._cursor : self._end]
            indentation = len(rest) - len(rest.lstrip(" \t"))
            self._cursor += indentation
            end += indentation
        return start, end

    def _link(self, node: SyntaxTreeNode, gap: re.Pattern[str]) -> list[Node]:
        """The destination is shown too, whatever the link's text claims."""
        masked_href = str(node.attrs["href"])
        if node.markup == "linkify":
            start, end = self._take(masked_href, gap)
            return [Element(tag="a", href=self._text[start:end], children=[(start, end)])]
        self._take("[", gap)
        label = self._children(node, gap)
        self._take("]", gap)
        start, end = self._take(f"({masked_href})", _SPACE)
        href = self._text[start + 1 : end - 1]
        if not _PARSER.validateLink(href):
            raise _TextDropped
        return [Element(tag="a", href=href, children=label), styled("destination", (start, end))]

    def _code(self, node: SyntaxTreeNode, gap: re.Pattern[str]) -> Element:
        """Code that is indented, or fenced inside a list or a quotation."""
        info = None
        if node.markup:
            self._take(node.markup, gap)
            info = self._take(node.info.strip(), _SPACE)
            self._take("\n", _SPACE)
        language = language_of(self._text[slice(*info)]) if info else ""
        # The lines are apart in the text, with the enclosing block's indentation between them.
        lines = [self._take(line, gap) for line in re.findall(".*\n|.+", node.content)]
        code = [node for line in lines for node in coloured(self._text, line, language)]
        if node.markup and self._cursor < self._lines(node)[1]:
            self._take(node.markup, gap)
        return fenced_code(info, code)

    def _take(self, token: str, gap: re.Pattern[str]) -> Span:
        start = self._masked.find(token, self._cursor, self._end)
        if start < 0:
            raise _TextDropped
        self._skip_to(start, gap)
        self._cursor += len(token)
        return self._span(start, self._cursor)

    def _skip_to(self, offset: int, gap: re.Pattern[str]) -> None:
        if not gap.fullmatch(self._masked, self._cursor, offset):
            raise _TextDropped
        self._cursor = offset

    def _lines(self, node: SyntaxTreeNode) -> Span:
        assert node.map
        return self._line_starts[node.map[0]], self._line_starts[node.map[1]]

    def _span(self, start: int, end: int) -> Span:
        return self._offset + start, self._offset + end
