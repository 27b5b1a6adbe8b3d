"""What the Markdown renderer may and may not produce."""

from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.web.markdown import render

TAGS = {"p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "span", "blockquote", "ul", "ol", "li"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{level}" for level in range(1, 7))}
ATTRIBUTES = {"class", "href", "title", "target", "rel", "start"}
FRAGMENTS = [
    *("<script>", "</script>", "<img src=x onerror=f()>", "<!--", "<svg/onload=f()>", "&lt;", "&#106;", '"', "'"),
    *("[a](", "![a](", "](", ")", "<", ">", "[r]: ", "[r]", "javascript:f()", "JaVa\tScript:", "data:text/html,"),
    *("http://127.0.0.1/", "//127.0.0.1/", "/sessions/", "\n", "\n\n", " ", "`", "\n```", "html\n", "python ", "\\"),
    *("|a|b|\n|:-:|-:|\n", "|", "**", "__", "~~", "# ", "> ", "- ", "3. "),
]


def html_of(text: str) -> str:
    [html] = render([text])
    assert html is not None
    return html


def elements(html: str) -> list[tuple[str, dict]]:
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_no_text_becomes_markup_that_runs_or_loads(text):
    for tag, attributes in elements(html_of(text)):
        assert tag in TAGS
        assert attributes.keys() <= ATTRIBUTES
        if "href" in attributes:
            assert attributes["href"].lower().startswith(("http://", "https://", "mailto:"))
            assert "noreferrer" in attributes["rel"]


def test_a_link_shows_its_real_destination():
    _, (_, link) = elements(html_of('[your bank](http://127.0.0.1/other "your bank")'))
    assert link["title"] == "http://127.0.0.1/other"


def test_bare_urls_are_links_and_file_names_are_not():
    links = [attributes["href"] for tag, attributes in elements(html_of("setup.py http://127.0.0.1/a")) if tag == "a"]
    assert links == ["http://127.0.0.1/a"]


@pytest.mark.parametrize("text", ["call __init__ first", "[spec]: http-caching"])
def test_text_that_only_looks_like_markdown_stays_visible(text):
    assert text in html_of(text)


def test_code_is_coloured_when_its_language_is_known_and_escaped_either_way():
    known, unknown = (html_of(f"```{language}\nreturn '<b>'\n```") for language in ("python", "no-such-language"))
    assert '<span class="code-k">return</span>' in known
    assert "<span" not in unknown
    assert "&lt;b&gt;" in known
    assert "&lt;b&gt;" in unknown


def test_a_text_that_would_swell_is_left_as_it_is():
    table = "|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "|x\n" * 250
    assert render([table, "*fine*"]) == [None, "<p><em>fine</em></p>\n"]
