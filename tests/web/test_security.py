"""Transcripts and other sites are untrusted."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from service.web.rendering import TEXT_LENGTH, TEXTS_PER_REQUEST
from tests.web.browser import sign_in
from tests.web.sessions import retain


def render(member, texts):
    headers = {"authorization": f"Bearer {member.key}"}
    body = {"texts": [{"text": text, "prose": True} for text in texts]}
    return member.project.installation.http.post("/web/layouts", json=body, headers=headers)


@pytest.fixture
def other_site():
    """A loopback server that records the paths asked of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_hostile_markup_is_shown_as_text_and_loads_nothing(page, ada, other_site):
    url = other_site.url
    tag = f"<img src={url}/img onerror=window.ran=1>"
    html = f"{tag}<script src={url}/js></script><iframe src={url}/frame></iframe><style>@import '{url}/css';</style>"
    markdown = f"**hostile** ![image]({url}/image) [run](javascript:window.ran=1)\n\n```{tag}\n{html}\n```\n\n{html}"
    session = retain(
        ada,
        f"hostile {tag}",
        {"role": "assistant", "content": markdown, "name": tag, "evidence": [{"label": tag, "locator": tag}]},
        {"role": "tool", "content": html},
        title=tag,
        modelId=tag,
        context={"participants": [tag]},
    )
    ada.note(session, html)
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    sign_in(page, ada.key, "/?q=hostile")
    expect(page.locator(".result h2")).to_have_text(tag)
    page.locator(".result").click()
    expect(page.locator(".prose strong")).to_have_text("hostile")
    for place in (".prose pre", ".assistant .prose > p:last-child", ".event.tool .plain", ".note .plain"):
        expect(page.locator(place)).to_contain_text(html)
    page.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text(tag)

    assert page.locator(":is(#panes, dialog) :is(img, script, iframe, style, [href^=javascript])").count() == 0
    assert page.evaluate("window.ran") is None
    assert other_site.paths == []
    assert all(request.startswith(ada.project.url) for request in requested)


def test_another_site_cannot_act_for_a_signed_in_member(page, ada, other_site):
    sign_in(page, ada.key)
    page.goto(other_site.url)
    url = f"{ada.project.url}{ada.base}/publications"
    with page.expect_response(url) as forged:
        forge = "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body: '{}'}).catch(String)"
        page.evaluate(forge, url)
    assert forged.value.status == 401


@pytest.mark.parametrize("path", ["/", "/sessions/any", "/static/index.html", "/static/icon.svg"])
def test_every_document_is_served_under_the_policy(installation, path):
    headers = installation.http.get(path).raise_for_status().headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"


def test_rendering_needs_a_key_and_bounds_its_input(ada):
    assert ada.project.installation.http.post("/web/layouts", json={"texts": []}).status_code == 401
    for texts, status in [
        (["a" * (TEXT_LENGTH + 1)], 400),
        (["a"] * (TEXTS_PER_REQUEST + 1), 400),
        (["a" * 8_000_000], 413),
    ]:
        answer = render(ada, texts)
        assert (answer.status_code, answer.json()["code"]) == (status, "VALIDATION_ERROR")


def test_rendering_that_takes_too_long_is_given_up_and_the_next_succeeds(ada):
    # The Java lexer takes quadratic time over this.
    slow = f"```java\n{'<<a' * 10_000}\n```"
    assert render(ada, [slow] * TEXTS_PER_REQUEST).json() == []
    assert render(ada, ["a"]).json() == [[{"tag": "p", "children": [[0, 1]]}]]
