"""Who the page acts for."""

from playwright.sync_api import expect

from service.access import admin
from tests.web.browser import sign_in
from tests.web.sessions import link, retain


def ticket_link(project, member):
    return f"{project.url}/#ticket={project.key(member, ticket=True)}"


def identity(page):
    return page.locator("#identity strong")


def test_a_one_time_link_signs_in_once_and_leaves_the_address_bar(page, browser, ada):
    once = ticket_link(ada.project, "ada")
    page.goto(once)
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()
    assert page.url == f"{ada.project.url}/"
    page.reload()
    expect(identity(page)).to_have_text("ada")
    assert page.context.cookies() == []

    with browser.new_context() as stranger:
        other = stranger.new_page()
        other.goto(once)
        expect(other.get_by_role("alert")).not_to_be_empty()
        expect(other.get_by_role("heading", name="Sign in to Backscroll")).to_be_visible()


def test_a_link_to_a_session_survives_a_wrong_key_and_sign_in(page, ada):
    session = retain(ada, "one", "two", "three")
    page.goto(link(ada, session, position=2))
    page.get_by_label("Key", exact=True).fill("not-a-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).not_to_be_empty()
    page.get_by_label("Key", exact=True).fill(ada.key)
    page.keyboard.press("Enter")
    expect(page.locator(".target .body")).to_have_text("two")


def test_a_link_from_someone_else_cannot_replace_the_member_unasked(page, ada):
    sign_in(page, ada.key)
    page.goto(ticket_link(ada.project, "mallory"))
    expect(page.get_by_role("dialog")).to_contain_text("This link signs you in as mallory")
    page.keyboard.press("Enter")
    expect(identity(page)).to_have_text("ada")


def test_signing_out_forgets_the_key_in_every_tab(page, ada):
    sign_in(page, ada.key)
    other = page.context.new_page()
    other.goto("/")
    expect(identity(other)).to_have_text("ada")
    page.get_by_label("Account and settings").click()
    page.get_by_role("button", name="Sign out").click()
    for tab in (page, other):
        expect(tab.get_by_role("heading", name="Sign in to Backscroll")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_a_link_into_another_project_says_so(page, ada):
    sign_in(page, ada.key, f"/sessions/{retain(ada, 'hello')}?project=elsewhere")
    expect(page.get_by_role("heading", name="This session is in another project")).to_be_visible()


def test_an_impersonating_key_has_the_feed_and_title_search(page, ada):
    retain(ada, "opening", "buried", title="Quarterly budget")
    retain(ada, "unrelated")
    sign_in(page, ada.project.key("ada", impersonated_by="support"))
    expect(page.locator(".result")).to_have_count(2)
    page.get_by_role("searchbox").fill("budget")
    expect(page.locator("#total")).to_have_text("1 session")
    expect(page.get_by_label("Search in")).to_have_count(0)
    page.locator(".result").click()
    expect(page.get_by_role("heading", name="Transcripts are closed to this key")).to_be_visible()


def test_a_revoked_key_returns_to_sign_in(page, ada):
    sign_in(page, ada.key)
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()
    ada.project.installation.admin(admin.revoke_key, ada.key)
    page.get_by_role("searchbox").fill("anything")
    expect(page.get_by_text("Your key no longer works")).to_be_visible()


def test_a_sign_in_link_outlasts_an_outage(page, ada):
    page.route("**/api/**", lambda route: route.abort())
    page.goto(ticket_link(ada.project, "ada"))
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute("**/api/**")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()
