"""Messages that are too many, or too large, to be decoded at once."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.reads import LARGE_PAGE_BYTES
from service.structs.stretches import STRETCH_BYTES
from tests.contract.support import contents, failure, read_prefix
from tests.harness import session

LOOKS_LIKE_A_CUT = '"},{"role": \\'


def many():
    return [{"role": "user", "content": f"{number} {LOOKS_LIKE_A_CUT * 40}"} for number in range(4_000)]


@pytest.mark.parametrize("layout", [{}, {"ensure_ascii": False}, {"indent": 1, "sort_keys": True}], ids=str)
def test_messages_read_back_whole_wherever_they_are_cut(ada, layout):
    large = "".join(random.Random(1).choices(["a", "é", "東", "😀", "\\", '"', "\n", "\\u0041"], k=STRETCH_BYTES))
    sent = session("one", *many(), large, "\\" * STRETCH_BYTES, *many()[:9])
    (answer,) = ada.call("POST", "/publications", content=json.dumps({"sessions": [sent]}, **layout))["sessions"]

    assert contents(ada, answer["id"]) == [message["content"] for message in sent["messages"]]
    assert ada.try_publish(sent).json()["sessions"][0]["added"] == 0


@pytest.mark.parametrize("wrong", [{"role": "judge"}, {"content": 7}, {"at": "soon"}, {"tone": "dry"}], ids=str)
@pytest.mark.parametrize("beside", ["small", "x" * 3 * STRETCH_BYTES], ids=len)
def test_a_bad_message_far_into_a_list_is_named_by_its_own_index(ada, beside, wrong):
    refused = ada.try_publish(session("one", *many(), beside, {"role": "user", "content": "fine"} | wrong, beside))

    assert failure(refused, 400)["field"] == f"sessions[0].messages[4001].{next(iter(wrong))}"


def test_a_large_message_keeps_its_name_time_evidence_and_usage(ada):
    rest = {"name": "cat", "at": 5, "evidence": [{"label": "a", "locator": "b"}], "usage": {"inputTokens": 3}}
    message = {"role": "tool", "content": "é" * 2 * STRETCH_BYTES} | rest
    (one,) = ada.publish(session("one", "hello", message, "bye"))

    assert read_prefix(ada, one)[0][1].items() >= message.items()
    assert ada.read(one, limit=1)["session"]["cumulativeInputTokens"] == 3


def test_bad_evidence_that_looks_like_a_message_is_named_too(ada):
    evidence = [{"label": "a", "locator": "b"}, {"name": "c"}]
    refused = ada.try_publish(session("one", {"role": "user", "content": "x" * STRETCH_BYTES, "evidence": evidence}))

    assert failure(refused, 400)["field"] == "sessions[0].messages[0].evidence[1].name"


def test_a_long_list_of_blocks_in_place_of_a_content_is_named(ada):
    blocks = [{"type": "text", "text": "x" * 3 * STRETCH_BYTES}, *[{"content": "x" * STRETCH_BYTES}] * 3]
    refused = ada.try_publish(session("one", {"role": "tool", "content": blocks}))

    assert failure(refused, 400)["field"] == "sessions[0].messages[0].content"


@pytest.mark.parametrize(
    ("name", "value"),
    [("context", {"approvals": [0] * 2**21}), ("readers", ["a"] * 2**22), ("title", "x" * 2**22)],
    ids=len,
)
def test_a_field_far_past_its_limit_is_refused_by_its_size(ada, name, value):
    (one,) = ada.publish(session("one", "hello"))
    published = ada.try_publish(session("two", "hello"), session("three", "hello", **{name: value}))
    patched = ada.request("PATCH", f"/sessions/{one}", json={name: value})

    assert (failure(published, 400)["field"], failure(patched, 400)["field"]) == (f"sessions[1].{name}", name)
    assert all("far past its limit" in refused.text for refused in (published, patched))


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("name", {"name": "x" * 2**22}),
        ("evidence", {"evidence": [{"label": "a", "locator": "b"}] * 2**17}),
        ("evidence[0].locator", {"evidence": [{"label": "a", "locator": "x" * 2**22}]}),
    ],
    ids=["name", "evidence", "locator"],
)
def test_a_field_of_a_message_far_past_its_limit_is_refused_before_it_is_read(ada, field, fields):
    refused = ada.try_publish(session("one", "x" * 2 * STRETCH_BYTES, {"role": "user", "content": "hello"} | fields))

    assert failure(refused, 400)["field"] == f"sessions[0].messages[1].{field}"
    assert "Send" in refused.json()["message"]


def test_a_message_with_much_evidence_reads_back(ada):
    evidence = [{"label": str(number), "locator": "é" * 3_000} for number in range(1_000)]
    (one,) = ada.publish(session("one", {"role": "user", "content": "hello", "evidence": evidence}))

    assert ada.read(one)["events"][0]["evidence"] == evidence


def test_the_longest_readers_that_are_allowed_are_taken_however_they_are_escaped(ada):
    readers = [chr(0x1F600 + number % 50) * 511 + chr(0x1F600 + number // 50) for number in range(1_000)]
    body = json.dumps({"sessions": [session("one", "hello", readers=readers)]})
    (answer,) = ada.call("POST", "/publications", content=body)["sessions"]

    assert ada.read(answer["id"])["session"]["readers"] == readers


def test_too_many_sessions_are_refused_before_they_are_read(ada):
    body = json.dumps({"sessions": [{"chatSessionId": 7, "title": "half an emoji: \ud83d"}] * 100_000})

    assert failure(ada.request("POST", "/publications", content=body), 413)["field"] == "sessions"
    assert failure(ada.request("POST", "/publications", content=body[:-1]), 400)["field"] == "body"


def test_a_bad_field_of_a_context_is_named(ada):
    refused = ada.try_publish(session("one", "hello", context={"mood": 1}))

    assert failure(refused, 400)["field"] == "sessions[0].context.mood"


def test_large_pages_that_are_read_at_once_take_turns_and_all_arrive_whole(ada):
    large = "x" * 2 * LARGE_PAGE_BYTES
    (one,) = ada.publish(session("one", "hello", large))

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(lambda _: contents(ada, one) == ["hello", large], range(6)))
