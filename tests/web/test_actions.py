"""Changing a session, and noting it, in the browser."""

from playwright.sync_api import expect

from tests.importers.support import read
from tests.web.browser import sign_in
from tests.web.sessions import link, retain


def test_an_owner_renames_shares_archives_and_deletes(page, ada):
    session = retain(ada, "hello", title="Draft")
    for name in ("bob", "carol"):
        ada.project.key(name)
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
    page.get_by_label("Find members").fill("dave")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("no other member called “dave”")
    page.get_by_label("Find members").fill("@Bob, carol ")
    save()
    expect(page.get_by_text("Shared with bob and carol.")).to_be_visible()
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
    expect(page.locator(".toolbar").get_by_role("button")).to_have_count(4)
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
    page.reload()
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_label("Private note")).to_have_value("")
    expect(page.locator('.event[data-position="1"]')).to_be_in_viewport()
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".note .plain")).to_have_text(["follow up on Monday"])
    expect(page.locator(".note")).to_be_in_viewport()


def test_typing_in_a_transcript_changes_nothing_and_a_double_click_archives_once(page, ada):
    session = retain(ada, "hello")
    sign_in(page, ada.key, link(ada, session))
    page.get_by_label("Messages", exact=True).press_sequentially("hello dears")
    head = ada.head
    page.get_by_role("button", name="Archive", exact=True).dblclick(delay=100)
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert (head, ada.head, ada.read(session)["session"]["status"]) == (1, 2, "archived")


def test_a_selection_is_redacted_as_it_was_sent(page, ada):
    session = retain(ada, "my card is zq4111x", "I saw **zq4111x**")
    sign_in(page, ada.key, link(ada, session))
    page.locator(".event .body strong").select_text()
    page.get_by_role("button", name="Redact selection").click()
    page.get_by_role("dialog").get_by_role("button", name="Redact").click()
    expect(page.locator(".event .body")).to_have_text(["my card is [redacted]", "I saw [redacted]"])
    expect(page.locator("#app")).not_to_contain_text("zq4111x")


def test_tags_and_metadata_are_edited_and_stay_text(page, ada):
    session, hostile = retain(ada, "hello"), "<img src=x onerror=alert(1)>"
    sign_in(page, ada.key, link(ada, session))
    page.get_by_role("button", name="Add tag").click()
    page.keyboard.type(f"{hostile}\n")
    expect(page.locator(".result .tag")).to_have_text(hostile)
    page.get_by_role("button", name="Details").click()
    page.get_by_role("button", name="Edit metadata").click()
    page.get_by_label("Key", exact=True).fill("repo")
    page.get_by_label("Value", exact=True).fill(hostile)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#session .meta")).to_contain_text(hostile)
    assert ada.read(session)["session"]["metadata"] == {"repo": hostile}


def test_a_whole_result_is_tagged_shared_and_exported(page, ada, bob):
    for text in ("parcel one", "parcel two", "other"):
        retain(ada, text, source_id=text)
    sign_in(page, ada.key, "/?q=parcel")

    def choose(verb):
        page.get_by_label("All results").click()
        page.get_by_role("button", name=f"{verb} all").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"{verb} 2 sessions")
        return page.get_by_role("dialog").get_by_role("button", name=verb, exact=True)

    confirm = choose("Tag")
    page.locator("input[name=tag]").fill("post")
    confirm.click()
    expect(page.locator(".result .tag")).to_have_text(["post", "post"])
    confirm = choose("Share")
    page.get_by_label("bob", exact=True).check()
    confirm.click()
    expect(page.get_by_text("Shared 2 sessions with bob.")).to_be_visible()
    assert sorted(bob.walk(tag="post")) == ["parcel one", "parcel two"]
    with page.expect_download() as download:
        choose("Export").click()
    exported = read(download.value.path())
    assert (sorted(exported.ids), exported.errors, exported.sessions[0].tags) == (
        ["parcel one", "parcel two"],
        [],
        ["post"],
    )
