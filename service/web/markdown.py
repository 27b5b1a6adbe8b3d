"""Turns untrusted Markdown into HTML that runs nothing and loads nothing."""

from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_LINK_SCHEMES = ("http://", "https://", "mailto:")
# A few lines of table can ask for tens of thousands of empty cells.
_HTML_LENGTH = 500_000

_FORMATTER = HtmlFormatter(nowrap=True, classprefix="code-")


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _coloured(code: str, language: str, _attributes: str) -> str:
    """Return "" to have the parser escape the code itself."""
    lexer = _lexer(language)
    return highlight(code, lexer, _FORMATTER) if lexer else ""


class _Renderer(RendererHTML):
    """The parser calls a public method for the token of the same name."""

    def link_open(self, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType) -> str:
        link = tokens[index]
        href = link.attrs["href"]
        # The title shows the real destination, whatever the link's text claims. An empty one escapes validation.
        link.attrs = {"href": href, "title": href, "target": "_blank", "rel": "noopener noreferrer"} if href else {}
        return self.renderToken(tokens, index, options, env)

    def td_open(self, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType) -> str:
        # The content security policy allows no inline style.
        if style := tokens[index].attrs.pop("style", None):
            tokens[index].attrSet("class", str(style).replace("text-align:", "align-"))
        return self.renderToken(tokens, index, options, env)

    th_open = td_open

    def strong_open(self, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType) -> str:
        # In a transcript, __init__ is far more often a name than bold text.
        return "__" if tokens[index].markup == "__" else self.renderToken(tokens, index, options, env)

    strong_close = strong_open


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_LINK_SCHEMES)


_PARSER = _Parser(
    "js-default", {"html": False, "breaks": True, "linkify": True, "highlight": _coloured}, renderer_cls=_Renderer
)
# An image would load. A reference definition would hide its line, which a search may have matched.
_PARSER.disable(["image", "reference"])
assert _PARSER.linkify
# Guessing would make links of file names such as setup.py.
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})


def render(texts: list[str]) -> list[str | None]:
    """Return the HTML of each text, or None for one that is better shown as it is."""
    pages = (_PARSER.render(text) for text in texts)
    return [html if len(html) <= _HTML_LENGTH else None for html in pages]
