import pytest
from playwright.sync_api import expect

from tests.web.browser import CHROMIUM, chromium

expect.set_options(timeout=15_000)


# Playwright keeps an event loop running in this thread, which other packages' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, installation):
    """A tab in a new profile. A script error or a breach of the content security policy fails the test."""
    faults = []
    with browser.new_context(base_url=installation.url, viewport={"width": 1280, "height": 800}) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context.new_page()
    assert not faults
