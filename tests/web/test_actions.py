"""Changing a session, and noting it, in the browser."""

from playwright.sync_api import expect

from tests.web.browser import sign_in
from tests.web.sessions import link, retain


def test_an_owner_renames_shares_archives_and_deletes(page, ada):
    session = retain(ada, "hello", title="Draft")
    sign_in(page, ada.key, link(ada, session))

    def stored():
        return ada.read(session)["session"]

    def save():
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    page.get_by_role("button", name="Rename").click()
    page.keyboard.type("Final")
    save()
    expect(page.locator("#session h2")).to_have_text("Final")
    expect(page.locator(".result h2")).to_have_text("Final")

    page.get_by_role("button", name="Share").click()
    page.get_by_label("Readers, one member").fill("bob\n\n carol ")
    save()
    assert sorted(stored()["readers"]) == ["bob", "carol"]
    page.get_by_role("button", name="Share").click()
    page.get_by_label("Whole project").check()
    save()
    assert stored()["visibility"] == "project"

    page.get_by_role("button", name="Archive", exact=True).click()
    expect(page.locator(".result")).to_have_count(0)
    assert stored()["status"] == "archived"
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".result")).to_have_count(1)

    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    assert stored()["status"] == "active"
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()
    assert ada.request("GET", f"/sessions/{session}").status_code == 404


def test_a_reader_is_offered_only_what_the_key_allows(page, ada):
    sign_in(page, ada.project.key("bob"), link(ada, retain(ada, "hello", visibility="project")))
    expect(page.locator(".event .body")).to_have_text("hello")
    expect(page.locator(".toolbar").get_by_role("button")).to_have_count(3)
    expect(page.get_by_label("Private note")).to_have_count(0)
    page.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog")).to_contain_text("ada")


def test_a_note_whose_answer_was_lost_is_kept_and_recorded_once(page, ada):
    session = retain(ada, *(f"line {position}" for position in range(150)))
    sign_in(page, ada.key, link(ada, session))

    def lose_answer(route):
        route.fetch()
        route.abort()

    page.route("**/notes", lose_answer, times=1)
    page.get_by_label("Private note").fill("follow up on Monday")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_text("The note may not have been saved")).to_be_visible()
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_label("Private note")).to_have_value("")
    expect(page.locator(".note .plain")).to_have_text(["follow up on Monday"])
    expect(page.locator(".note")).to_be_in_viewport()
