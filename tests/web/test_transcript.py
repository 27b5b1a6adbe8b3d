"""Reading a session in the browser."""

import json

import pytest
from playwright.sync_api import expect

from service.wire import limits
from tests import harness
from tests.web.browser import sign_in
from tests.web.sessions import link, retain


def message(page, position):
    return page.locator(f'.event[data-position="{position}"]')


def positions(page):
    return page.locator(".event").evaluate_all("events => events.map(event => Number(event.dataset.position))")


def test_a_result_opens_at_its_match_and_reads_on_in_both_directions(page, ada):
    texts = [f"line {position}" for position in range(1, 2001)]
    texts[1199] = "the **Café** was refunded"
    retain(ada, *texts)
    sign_in(page, ada.key, "/?q=cafe+refunds")
    page.locator(".result").click()
    expect(message(page, 1200)).to_be_in_viewport()
    expect(message(page, 1200).locator("mark")).to_have_text(["Café", "refunded"])
    assert len(positions(page)) < 200

    transcript = page.locator(".transcript")
    first = positions(page)[0]
    transcript.evaluate("pane => pane.scrollTo(0, 0)")
    expect(message(page, first - 1)).to_be_attached()
    expect(message(page, first)).to_be_in_viewport()
    last = positions(page)[-1]
    transcript.evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
    expect(message(page, last + 1)).to_be_attached()
    shown = positions(page)
    assert shown == list(range(shown[0], shown[-1] + 1))

    page.get_by_label("Latest message").click()
    expect(message(page, 2000)).to_be_in_viewport()
    page.get_by_label("First message").click()
    expect(message(page, 1)).to_be_in_viewport()
    page.wait_for_function("() => history.state.transcript?.position === 1")
    page.reload()
    expect(message(page, 1)).to_be_in_viewport()


def test_new_messages_arrive_live_until_the_session_is_deleted(page, ada):
    session = retain(ada, "first", source_id="live")
    sign_in(page, ada.key, link(ada, session))
    expect(message(page, 1)).to_be_visible()
    retain(ada, "first", "second", source_id="live")
    expect(page.locator(".event .body")).to_have_text(["first", "second"])
    expect(page.locator("#session .meta")).to_contain_text("2 messages")
    ada.delete(session)
    expect(page.get_by_role("heading", name="This session is not available")).to_be_visible()
    expect(page.locator(".event")).to_have_count(0)


def test_new_messages_do_not_move_a_reader_who_is_further_up(page, ada):
    texts = [f"line {position}" for position in range(1, 151)]
    sign_in(page, ada.key, link(ada, retain(ada, *texts, source_id="live")))
    expect(message(page, 1)).to_be_in_viewport()
    retain(ada, *texts, "news", source_id="live")
    expect(page.get_by_role("button", name="1 new message")).to_be_visible()
    expect(message(page, 1)).to_be_in_viewport()
    page.get_by_role("button", name="1 new message").click()
    expect(message(page, 151)).to_be_in_viewport()


def test_markdown_is_rendered_and_marks_cross_its_elements(page, ada):
    text = "## Fix\n\n```python\nimport os\nos.path.join(a)\n```"
    sign_in(page, ada.key, link(ada, retain(ada, "help", text), q="os.path.join"))
    expect(message(page, 2).get_by_role("heading")).to_have_text("Fix")
    expect(message(page, 2).locator("pre .code-keyword")).to_have_text("import")
    assert "".join(message(page, 2).locator("mark").all_text_contents()) == "os.path.join"
    message(page, 2).get_by_label("Show the text as sent").click()
    assert message(page, 2).locator(".body").text_content() == text


def test_long_tool_output_is_folded_and_keeps_its_digits(page, ada):
    output = json.dumps({"rows": list(range(600)), "id": 12345678901234567890123})
    sign_in(page, ada.key, link(ada, retain(ada, "run it", {"role": "tool", "name": "sql", "content": output})))
    tool = message(page, 2)
    expect(tool).to_contain_text('"id": 12345678901234567890123')
    folded = tool.bounding_box()["height"]
    tool.get_by_role("button", name="Show all").click()
    assert tool.bounding_box()["height"] > 4 * folded


def test_the_largest_message_opens_at_its_match_a_window_at_a_time(page, ada):
    filler = "*all* work and no play\n" * (limits.MESSAGE_BYTES // 2 // 23 - 1)
    [session] = ada.publish(harness.session("large", "hello", f"{filler}needle\n{filler}"))
    sign_in(page, ada.key, link(ada, session, position=2, q="needle"))
    expect(message(page, 2).locator("mark")).to_be_in_viewport()
    shown = len(message(page, 2).text_content())
    assert shown < 50_000
    message(page, 2).get_by_role("button", name="Show more").click()
    assert shown < len(message(page, 2).text_content()) < 100_000


def test_a_position_past_the_end_opens_the_session_all_the_same(page, ada):
    sign_in(page, ada.key, link(ada, retain(ada, "one", "two"), position=900))
    expect(page.locator(".event .body")).to_have_text(["one", "two"])


def test_a_pasted_error_keeps_its_lines_and_is_marked(page, ada):
    error = "\n".join(f'File "src/module_{line}/pay.py", line {line}, in charge(card.token)' for line in range(100))
    retain(ada, "it broke", {"role": "tool", "content": error})
    sign_in(page, ada.key)
    page.get_by_role("searchbox").fill(error)
    expect(page.locator("#total")).to_have_text("1 session")
    page.locator(".result").click()
    expect(message(page, 2).locator("mark.best")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(error)


def test_words_are_marked_inside_names_and_follow_the_search_that_opened_them(page, ada):
    retain(ada, "TimeoutError in read_timeout, after two timeouts; a rerun helps, so run it")
    sign_in(page, ada.key)
    for query, marks in [("timeout", ["Timeout", "timeout", "timeouts"]), ("run", ["run"])]:
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".preview mark")).to_have_text(marks)
        page.locator(".result").click()
        expect(message(page, 1).locator("mark")).to_have_text(marks)


def test_a_reader_at_the_end_follows_a_burst_of_messages(page, ada):
    sign_in(page, ada.key, link(ada, retain(ada, "first", source_id="live")))
    expect(message(page, 1)).to_be_visible()
    retain(ada, "first", *(f"line {position}" for position in range(2, 57)), source_id="live")
    expect(message(page, 56)).to_be_in_viewport()


def test_the_stepper_reaches_matches_far_outside_the_window(page, ada):
    retain(ada, *("a NumberKind" if position in (2, 6, 8, 315) else "filler" for position in range(1, 400)))
    sign_in(page, ada.key, "/?q=NumberKind")
    page.locator(".result").click()
    for rank, position in enumerate((2, 6, 8, 315, 2)):
        expect(page.locator(".stepper output")).to_have_text(f"{rank % 4 + 1} of 4")
        expect(message(page, position).locator("mark")).to_be_in_viewport()
        page.keyboard.press("n")


def test_a_session_leaves_when_it_is_unshared_and_opens_when_it_is_shared_again(page, ada, bob):
    session = retain(ada, "hello", readers=["bob"])
    sign_in(page, bob.key, link(ada, session))
    expect(page.locator(".result")).to_have_count(1)
    ada.patch(session, readers=[])
    expect(page.locator("#app")).not_to_contain_text("hello")
    ada.patch(session, readers=["bob"])
    expect(message(page, 1)).to_be_visible()
    expect(page.locator(".result")).to_have_count(1)


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
def test_commands_paths_and_diffs_keep_their_characters(page, ada, role):
    texts = [
        "rm -rf build/*.o dist/*.whl",
        "x**2 + y**2",
        r"C:\Users\me\.ssh\_config",
        "@@ -1,2 +1,2 @@\n- old\n+ new",
        "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE",
    ]
    sign_in(page, ada.key, link(ada, retain(ada, *({"role": role, "content": text} for text in texts))))
    expect(page.locator(".event .body")).to_have_text(texts, use_inner_text=True)


def test_each_paragraph_and_each_piece_of_code_runs_in_its_own_direction(page, ada):
    sign_in(page, ada.key, link(ada, retain(ada, "hello", "**Done**\n\nשלום `rm -rf ./build/`")))
    english, hebrew = (message(page, 2).locator("p").nth(index) for index in (0, 1))
    expect(english).to_have_css("direction", "ltr")
    expect(hebrew).to_have_css("direction", "rtl")
    expect(hebrew.locator("code")).to_have_css("direction", "ltr")


def test_a_result_stands_under_its_call_and_a_failure_is_marked(page, ada):
    calls = [{"role": "assistant", "name": name, "content": f"{name}()", "isToolCall": True} for name in ("a", "b")]
    results = [{"role": "tool", "name": name, "content": "done", "isError": name == "b"} for name in ("a", "b")]
    sign_in(page, ada.key, link(ada, retain(ada, *calls, *results)))
    expect(message(page, 4).locator(".badge")).to_have_text("Failed")
    assert positions(page) == [1, 3, 2, 4]
