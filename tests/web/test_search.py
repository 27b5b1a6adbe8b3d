"""Searching, filtering and paging in the browser."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.harness import session
from tests.web.browser import sign_in
from tests.web.sessions import retain


def titles(page):
    return page.locator(".result h2")


def invoices(member, count):
    return member.publish(*(session(str(number), f"invoice {number}") for number in range(count)))


def scroll_to_end(page):
    page.locator("#scroller").evaluate("list => list.scrollTo(0, list.scrollHeight)")


def test_results_follow_the_typing_and_say_how_they_matched(page, ada):
    retain(ada, "hello", "🎉🎉 the migration locked the orders table", title="Locks")
    retain(ada, "hello", "bake the sourdough longer", title="Bread")
    sign_in(page, ada.key)
    expect(titles(page)).to_have_count(2)

    page.keyboard.type("migr")
    expect(page.locator("#aside")).to_have_text("for “migr…”")
    expect(titles(page)).to_have_text(["Locks"])
    page.keyboard.type("ation orders")
    expect(page.locator(".preview mark")).to_have_text(["migration", "orders"])
    expect(page.locator("#aside")).to_be_empty()
    expect(page.locator("#total")).to_have_text("1 session")

    page.get_by_role("searchbox").fill("sourdoguh")
    expect(page.locator("#notices")).to_contain_text("“sourdough” for “sourdoguh”")
    page.locator(".result").click()
    expect(page.locator(".target mark")).to_have_text("sourdough")

    page.get_by_role("searchbox").fill("sourdough migration")
    expect(page.locator("#notices")).to_contain_text("None has them all")


def test_requiring_all_words_applies_to_one_search(page, ada):
    retain(ada, "the parcel was lost", title="Both")
    retain(ada, "a parcel", title="One")
    sign_in(page, ada.key, "/?q=why+is+my+parcel+lost")
    page.get_by_role("searchbox").fill("the parcel was lost")
    expect(page.locator("#notices")).to_contain_text("1 has them all")
    page.get_by_role("button", name="Require all words").click()
    expect(titles(page)).to_have_text(["Both"])
    page.get_by_role("searchbox").fill("where has my parcel gone")
    expect(titles(page)).to_have_count(2)


def test_a_chinese_question_gets_the_apis_answer(page, ada):
    ada.publish(
        session("exact", "周杰伦的专辑"), session("near", "周杰伦的歌"), session("longer", "周杰伦的专辑们很多很多")
    )
    expected = [item["firstMessagePreview"] for item in ada.search("周杰伦的专辑", scope="all")["items"]]
    sign_in(page, ada.key)
    page.get_by_role("searchbox").fill("周杰伦的专辑")
    expect(page.locator("#notices")).to_contain_text("some of the words")
    expect(titles(page)).to_have_text(expected)


def test_enter_and_the_logo_search_afresh(page, ada):
    retain(ada, "hello")
    sign_in(page, ada.key, "/?q=walrus")
    expect(page.locator("#total")).to_have_text("0 sessions")
    retain(ada, "a walrus")
    page.get_by_role("searchbox").press("Enter")
    expect(titles(page)).to_have_text(["a walrus"])
    for count in (2, 3):
        page.get_by_label("Backscroll home").click()
        expect(titles(page)).to_have_count(count)
        retain(ada, "more")


def test_a_reload_and_the_back_button_return_to_the_same_row(page, ada):
    invoices(ada, 330)
    sign_in(page, ada.key, "/?q=invoice")
    for shown in range(25, 325, 25):
        expect(titles(page)).to_have_count(shown)
        scroll_to_end(page)
    row = page.locator(f'.result[data-id="{page.locator(".result").nth(298).get_attribute("data-id")}"]')
    expect(row).to_be_in_viewport()
    page.wait_for_function("() => history.state.results?.index > 280")
    page.reload()
    expect(row).to_be_in_viewport()
    page.get_by_label("Status", exact=True).select_option(label="Archived")
    expect(titles(page)).to_have_count(0)
    page.go_back()
    expect(row).to_be_in_viewport()


def test_a_hanging_server_is_reported_and_its_last_total_withdrawn(page, ada):
    retain(ada, "parcel")
    sign_in(page, ada.key, "/?q=parcel")
    expect(page.locator("#total")).to_have_text("1 session")
    page.route("**/sessions?*", lambda route: None)
    page.get_by_role("searchbox").fill("walrus")
    expect(page.locator("#total")).to_have_text("Searching…")
    expect(page.get_by_text("The server is slow to answer")).to_be_visible()


def test_counts_and_the_chart_are_filters_and_the_box_completes_values(page, ada):
    for title, model, day in (("First", "gpt-4o", 1), ("Second", "haiku", 2), ("Third", "haiku", 2)):
        retain(ada, "parcel", title=title, modelId=model, startedAt=f"2026-03-0{day}T12:00:00Z")
    sign_in(page, ada.key, "/?q=parcel")
    page.get_by_role("button", name="haiku 2").click()
    expect(titles(page)).to_have_text(["Second", "Third"])
    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("button", name="Mar 1, 2026: 1 session").click()
    expect(titles(page)).to_have_text(["First"])

    page.get_by_label("Backscroll home").click()
    page.get_by_role("searchbox").press_sequentially("mod")
    page.get_by_role("option", name="model:").click()
    page.get_by_role("option", name="model:gpt-4o").click()
    expect(titles(page)).to_have_text(["First"])


def test_an_empty_project_says_how_to_bring_conversations_in(page, ada):
    sign_in(page, ada.key)
    expect(page.locator(".welcome")).to_contain_text("backscroll import")
    retain(ada, "hello")
    expect(titles(page)).to_have_text(["hello"])


@pytest.mark.parametrize(("width", "height"), [(320, 640), (640, 320)])
def test_a_phone_has_room_for_results_with_the_filters_open(page, ada, width, height):
    retain(ada, "parcel", modelId="m" * 200)
    page.set_viewport_size({"width": width, "height": height})
    sign_in(page, ada.key, "/?q=parcel")
    page.get_by_role("button", name="Filters").click()
    assert page.locator("#scroller").bounding_box()["height"] > 200
    page.locator(".result").click()
    expect(page.get_by_role("button", name="Delete")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_slow_answer_never_replaces_a_newer_one(page, ada):
    retain(ada, "apples", title="First")
    retain(ada, "pears", title="Second")
    sign_in(page, ada.key)
    held = []
    page.route(re.compile("q=apples"), lambda route: held.append(route))
    with page.expect_request(re.compile("q=apples")):
        page.get_by_role("searchbox").fill("apples")
    with page.expect_event("requestfailed", lambda request: "q=apples" in request.url):
        page.get_by_role("searchbox").fill("pears")
    expect(titles(page)).to_have_text(["Second"])


def test_each_filter_narrows_the_results_and_lives_in_the_address(page, ada):
    lately = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    retain(ada, "parcel", title="Asked", startedAt="2020-03-15T12:00:00Z")
    retain(ada, "hello", "parcel", title="Answered", startedAt=lately)
    retain(ada, "hello", "parcel broken", title="Evaluated", sourceType="eval", startedAt="2021-01-01T12:00:00Z")
    retain(ada, "parcel", title="Shelved", status="archived")
    sign_in(page, ada.key, "/?q=parcel")

    def check(expected):
        expect(titles(page)).to_have_text([expected])
        page.get_by_role("button", name="Clear filters").click()
        expect(titles(page)).to_have_count(3)

    for label, option, expected in [
        ("Search in", "Titles", "Asked"),
        ("Role", "User", "Asked"),
        ("Source", "Eval", "Evaluated"),
        ("Status", "Archived", "Shelved"),
        ("Started", "Past week", "Answered"),
    ]:
        page.get_by_label(label, exact=True).select_option(label=option)
        check(expected)

    page.get_by_label("Started", exact=True).select_option(label="Between dates")
    page.get_by_label("From", exact=True).fill("2020-03-14")
    page.get_by_label("Through", exact=True).fill("2020-03-16")
    expect(page).to_have_url(re.compile("to=2020-03-16"))
    page.reload()
    expect(page.get_by_label("From", exact=True)).to_have_value("2020-03-14")
    check("Asked")

    page.get_by_label("Without", exact=True).fill("hello")
    check("Asked")
    page.go_back()
    expect(page.get_by_label("Without", exact=True)).to_have_value("hello")
    expect(titles(page)).to_have_text(["Asked"])


def test_scrolling_shows_each_result_once(page, ada):
    invoices(ada, 60)
    sign_in(page, ada.key, "/?q=invoice")
    expect(page.locator("#total")).to_have_text("60 sessions")
    for shown in (25, 50):
        expect(titles(page)).to_have_count(shown)
        scroll_to_end(page)
    expect(page.get_by_text("That is all 60 sessions")).to_be_visible()
    assert sorted(titles(page).all_text_contents()) == sorted(f"invoice {number}" for number in range(60))


def test_a_changed_set_is_explained_and_can_be_refreshed(page, ada):
    sessions = invoices(ada, 40)
    sign_in(page, ada.key, "/?q=invoice")
    expect(titles(page)).to_have_count(25)
    ada.patch(sessions[0], status="archived")
    scroll_to_end(page)
    expect(page.get_by_role("alert")).to_contain_text("These results have changed")
    page.get_by_role("button", name="Refresh results").click()
    expect(page.locator("#total")).to_have_text("39 sessions")
    expect(titles(page)).to_have_count(39)


def test_a_failed_search_names_the_cause_and_can_be_retried(page, ada):
    retain(ada, "parcel")
    sign_in(page, ada.key)
    page.get_by_role("searchbox").fill("word " * 2000)
    expect(page.get_by_role("alert")).to_contain_text("at most 8 KB")
    page.context.set_offline(True)
    page.get_by_role("searchbox").fill("parcel")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(titles(page)).to_have_text(["parcel"])


def test_the_keyboard_alone_searches_opens_notes_and_returns(page, ada):
    retain(ada, "kettle one", "a second kettle", title="Older", startedAt=1_000_000)
    retain(ada, "kettle two", "another kettle", title="Newer")
    sign_in(page, ada.key, "/?sort=recent")
    press = page.keyboard.press
    page.keyboard.type("kettle")
    press("Enter")
    expect(page.locator(".result").first).to_be_focused()
    press("ArrowDown")
    press("Enter")
    expect(page.locator("#session h2")).to_have_text("Older")
    expect(page.get_by_label("Messages", exact=True)).to_be_focused()
    expect(page.locator(".stepper output")).to_have_text("1 of 2")
    press("n")
    expect(page.locator(".stepper output")).to_have_text("2 of 2")
    press("k")
    expect(page.locator("#session h2")).to_have_text("Newer")
    expect(page.get_by_label("Messages", exact=True)).to_be_focused()
    press("c")
    page.keyboard.type("just checking\n")
    expect(page.locator(".note .plain")).to_have_text("just checking")
    press("Escape")
    press("Escape")
    expect(page.locator("#session")).to_be_hidden()
    expect(page.locator(".result").first).to_be_focused()
    press("?")
    expect(page.get_by_role("dialog", name="Search tips and shortcuts")).to_be_visible()
    press("Escape")
    press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_switched(page, ada):
    body, white = page.locator("body"), "rgb(255, 255, 255)"
    page.emulate_media(color_scheme="dark")
    sign_in(page, ada.key)
    expect(body).not_to_have_css("background-color", white)
    page.get_by_label("Account and settings").click()
    page.get_by_role("button", name="Switch light and dark").click()
    page.reload()
    expect(body).to_have_css("background-color", white)


def test_a_phone_shows_one_pane_at_a_time_and_nothing_overflows(page, ada):
    retain(ada, "needle " + "x" * 900, f"```\n{'y' * 900}\n```", title="z" * 900, modelId="m" * 400)
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, ada.key, "/?q=needle")
    overflows = "pane => pane.scrollWidth > 360 || document.documentElement.scrollWidth > 360"
    expect(titles(page)).to_have_count(1)
    assert not page.locator("#scroller").evaluate(overflows)
    page.locator(".result").click()
    expect(page.locator("#list")).to_be_hidden()
    assert not page.locator(".transcript").evaluate(overflows)
    page.get_by_label("Back to the results").click()
    expect(titles(page)).to_be_in_viewport()
