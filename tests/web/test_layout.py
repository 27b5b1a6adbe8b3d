"""What a message's layout may and may not do to its text."""

import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.web.elements import Element
from service.web.layout import lay_out

TAGS = {"p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "span", "blockquote", "ul", "ol", "li", "div"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{level}" for level in range(1, 7))}
FRAGMENTS = [
    *("<script>", "</script>", "<img src=x onerror=f()>", "<!--", "<svg/onload=f()>", "&lt;", "&#106;", '"', "'"),
    *("[a](", "![a](", "](", ")", "<", ">", "[r]: ", "[r]", "javascript:f()", "JaVa\tScript:", "data:text/html,"),
    *("http://127.0.0.1/", "//127.0.0.1/", "/sessions/", "\n", "\n\n", " ", "`", "\n```", "html\n", "python ", "\\"),
    *("|a|b|\n|:-:|-:|\n", "|", "**", "__", "~~", "# ", "> ", "- ", "3. ", "word"),
]
MARKUP = re.compile(r"[\s`*#>|:~\[\]()-]")
"""All that an assistant's prose may lose."""
EVERY = 20
"""Of the corpora's messages, to keep the test quick."""
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


def walk(nodes):
    for node in nodes:
        yield node
        yield from walk(node.children) if isinstance(node, Element) else ()


def shown(text, *, prose):
    return "".join(text[slice(*node)] for node in walk(lay_out(text, prose=prose)) if not isinstance(node, Element))


def check_nothing_is_lost(text, *, prose):
    if prose:
        assert MARKUP.sub("", shown(text, prose=True)) == MARKUP.sub("", text)
    else:
        assert shown(text, prose=False) == text


@settings(max_examples=400)
@given(texts, st.booleans())
def test_no_text_becomes_markup_that_runs_or_loads_and_only_markup_is_lost(text, prose):
    for element in (node for node in walk(lay_out(text, prose=prose)) if isinstance(node, Element)):
        assert element.tag in TAGS
        assert element.href is None or element.href.lower().startswith(("http://", "https://", "mailto:"))
    check_nothing_is_lost(text, prose=prose)


@pytest.mark.parametrize(
    "text", ["call __init__ first", "[spec]: http-caching", "2 * 3 * 4", r"a\_b\*", "&amp; <b>", "*args, **kwargs"]
)
def test_text_that_only_looks_like_markdown_stays(text):
    assert shown(text, prose=True) == text


def test_a_pipe_in_code_stays_in_its_cell():
    assert "a | b" in shown("| run | does |\n|---|---|\n| `a | b` | pipes |", prose=True)
    assert "pipes" in shown("| run | does |\n|---|---|\n| `a | b` | pipes |", prose=True)


@pytest.mark.parametrize("name", ["tau-airline", "aider-swebench"])
def test_real_sessions_lose_no_character(shared, name):
    with gzip.open(shared / "data" / "corpora" / f"{name}.jsonl.gz") as lines:
        messages = {(one["role"], one["content"]) for line in lines for one in json.loads(line)["messages"]}
    for role, text in sorted(messages)[::EVERY]:
        check_nothing_is_lost(text[:32_000], prose=role == "assistant")
