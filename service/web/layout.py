"""Lays out a message: an assistant's prose as Markdown, and anything else as it was sent."""

import re

from pydantic import TypeAdapter

from service.web.code import CodeBlock, code_blocks, coloured
from service.web.elements import Element, Node, Span, styled
from service.web.markdown import fenced_code, markdown

_CODE_OR_URL = re.compile(r"(?P<code>(?<!`)(`+)[^`\n]+\2(?!`))|https?://[^\s<>\"'`\\]*[\w/=#]", re.ASCII)
# A tool's JSON result, or a call such as `search({"q": "refund"})`.
_JSON = re.compile(r'(?:[\w.-]+\()?(?P<json>[\[{][\s\[{]*".*[\]}])\)?\s*', re.DOTALL)
_LAYOUTS = TypeAdapter(list[list[Node]])


def layouts_as_json(texts: list[tuple[str, bool]]) -> bytes:
    """Each text comes with whether it is prose."""
    return _LAYOUTS.dump_json([lay_out(text, prose=prose) for text, prose in texts], exclude_none=True)


def lay_out(text: str, *, prose: bool) -> list[Node]:
    if found := _JSON.fullmatch(text):
        start, end = found.span("json")
        return [Element(tag="pre", children=[(0, start), *coloured(text, (start, end), "json"), (end, len(text))])]
    lay_out_text, lay_out_code = (markdown, _prose_code) if prose else (_text_as_sent, _code_as_sent)
    nodes: list[Node] = []
    start = 0
    for block in code_blocks(text):
        nodes += [*lay_out_text(text, (start, block.whole[0])), lay_out_code(text, block)]
        start = block.whole[1]
    return nodes + lay_out_text(text, (start, len(text)))


def _prose_code(text: str, block: CodeBlock) -> Element:
    return fenced_code(block.info, coloured(text, block.body, block.language))


def _code_as_sent(text: str, block: CodeBlock) -> Element:
    opening, closing = (block.whole[0], block.body[0]), (block.body[1], block.whole[1])
    body = coloured(text, block.body, block.language)
    return Element(tag="pre", children=[styled("fence", opening), *body, styled("fence", closing)])


def _text_as_sent(text: str, span: Span) -> list[Node]:
    """Every character. Code between backticks is set apart, so that it runs left to right in any script."""
    start, end = span
    nodes: list[Node] = []
    for found in _CODE_OR_URL.finditer(text, start, end):
        tag, href = ("code", None) if found["code"] else ("a", found[0])
        nodes += [(start, found.start()), Element(tag=tag, href=href, children=[found.span()])]
        start = found.end()
    return [*nodes, (start, end)]
