import json

import pytest

from tests.contract.support import at_once, contents, failure, read_prefix, retained
from tests.harness import session, source_ids

MB = 1024 * 1024
DESCRIBED = {
    "title": "A title",
    "origin": "slack",
    "status": "archived",
    "synthetic": True,
    "lockReason": "ended",
    "visibility": "project",
    "startedAt": 1234,
    "modelId": "m1",
    "parentRef": {"kind": "scenario", "scenarioId": "s1", "label": None},
}


def message(content="x", **fields):
    return {"role": "user", "content": content} | fields


def publish_raw(member, body):
    return member.request("POST", "/publications", content=body, headers={"content-type": "application/json"})


def test_an_item_has_the_contracts_fields_and_defaults(ada):
    sent = session("one", message("Be brief", role="system", at=1000), message("Hello", at="1970-01-01T01:00:05+01:00"))
    (one,) = ada.publish(sent | dict.fromkeys([*DESCRIBED, "owner", "sourceType", "readers", "context", "from"]))
    path = f"/sessions/{one}?project={ada.project.id}"
    assert ada.list()["items"] == [
        dict.fromkeys(["origin", "lockReason", "title", "modelId", "parentRef"])
        | {"id": one, "chatSessionId": "one", "projectId": ada.project.id, "owner": "ada", "ownedByViewer": True}
        | {"sourceType": "direct", "status": "active", "synthetic": False, "visibility": "private"}
        | {"firstMessagePreview": "Hello", "startedAt": 1000, "lastActivityAt": 5000, "messageCount": 2}
        | {"link": {"path": path, "url": ada.project.url + path}, "cumulativeUserMessageCount": 1}
        | {"tags": [], "metadata": {}}
    ]


def test_counters_add_up_what_was_reported_once(ada):
    first = [message(usage={"inputTokens": 3}), message(role="tool")]
    ada.publish(session("one", *first))
    ada.publish(session("one", *first, message(usage={"inputTokens": 4, "outputTokens": 0})))
    assert {name: value for name, value in ada.list()["items"][0].items() if name.startswith("cumulative")} == {
        "cumulativeUserMessageCount": 2,
        "cumulativeToolCallCount": 1,
        "cumulativeInputTokens": 7,
        "cumulativeOutputTokens": 0,
    }


def test_a_retry_is_a_no_op_and_an_overlap_adds_only_what_is_new(ada):
    first = ada.try_publish(session("one", "a", "b", "c")).json()
    before = retained(ada.project)
    again = ada.try_publish(session("one", message("a", at=5, name="other"), "b")).json()
    assert (again["sequence"], again["sessions"][0]["messageCount"]) == (first["sequence"], 3)
    assert retained(ada.project) == before
    (one,) = ada.publish(session("one", "c", "d", from_=3))
    assert (one, contents(ada, one)) == (first["sessions"][0]["id"], ["a", "b", "c", "d"])


def test_racing_retries_retain_each_message_once(ada):
    answers = at_once(lambda count: ada.publish(session("one", *"abcdefgh"[:count])), range(1, 9))
    (one,) = {ids[0] for ids in answers}
    assert contents(ada, one) == list("abcdefgh")


@pytest.mark.parametrize(
    ("reason", "sent"),
    [
        ("position_conflict", session("known", "a", "other", "c")),
        ("position_conflict", session("known", message("b"), "c", from_=2)),
        ("position_gap", session("known", "d", from_=4)),
        ("history_required", session("unknown", "b", from_=2)),
        ("history_required", session("root", "a")),
        ("deleted", session("deleted", "a")),
        ("deleted", session("deleted", "b", from_=2)),
        ("access_mismatch", session("known", "c", from_=3, visibility="private")),
        ("access_mismatch", session("room", "b", from_=2, readers=["bob"])),
    ],
)
def test_a_refused_session_is_untouched_and_the_others_are_retained(ada, reason, sent):
    ada.call("POST", "/sessions", json={"chatSessionId": "root"})
    ada.delete(*ada.publish(session("deleted", "a")))
    ada.publish(session("known", "a", "b", visibility="project"), session("room", "a", readers=["bob", "cy"]))
    details = failure(ada.try_publish(sent, session("good", "a"), session("late", "z", from_=9)), 409, reason=reason)
    assert details["refused"] == [
        {"chatSessionId": sent["chatSessionId"], "reason": reason},
        {"chatSessionId": "late", "reason": "history_required"},
    ]
    assert ([one["chatSessionId"] for one in details["sessions"]], details["sequence"]) == (["good"], ada.head)
    counts = {item["chatSessionId"]: item["messageCount"] for item in ada.list()["items"]}
    assert counts == {"known": 2, "room": 1, "good": 1}


def test_a_deleted_session_comes_back_only_as_a_new_one_on_request(ada):
    ids = ada.publish(session("one", "old"))
    for text in ("new", "newer"):
        ada.delete(ids[-1])
        ids += ada.publish(session("one", text, recreate=True))
        assert ada.publish(session("one", text, recreate=True)) == ids[-1:]
        assert contents(ada, ids[-1]) == [text]
        failure(ada.request("GET", f"/sessions/{ids[-2]}"), 404)
    assert source_ids(ada.search("old OR new OR newer", match="any")) == ["one"]


def test_descriptive_fields_count_only_at_creation_and_ignored_names_those_that_differ(ada):
    described = DESCRIBED | {"readers": ["bob"], "context": {"approvals": [1]}}
    full, bare = ada.publish(session("full", "a", **described), session("bare", "a"))
    assert DESCRIBED.items() <= ada.read(full)["session"].items()
    before = ada.read(bare)
    answer = ada.try_publish(session("full", "a", "b", **described), session("bare", "a", **described)).json()
    assert [set(one["ignored"]) for one in answer["sessions"]] == [set(), set(described)]
    assert ada.read(bare) == before


def test_a_late_retry_cannot_undo_a_change_of_access(ada, bob):
    shared, private = ada.publish(session("a", "x", visibility="project"), session("b", "x", visibility="private"))
    ada.patch(shared, visibility="private")
    ada.patch(private, visibility="project")
    ada.publish(session("a", "x", "y", visibility="project"), session("b", "x", visibility="private"))
    assert source_ids(bob.list()) == ["b"]


BAD = {
    "colour": session("bad", "x", colour="red"),
    "chatSessionId": session("", "x"),
    "messages": session("bad"),
    "from": session("bad", "x", from_=0),
    "title": session("bad", "x", title="é" * 1001),
    "status": session("bad", "x", status="open"),
    "sourceType": session("bad", "x", sourceType="chat"),
    "readers": session("bad", "x", readers=[str(n) for n in range(1001)]),
    "startedAt": session("bad", "x", startedAt=1e30),
    "parentRef.kind": session("bad", "x", parentRef={"kind": "other"}),
    "context": session("bad", "x", context={"approvals": "é" * 23_985}),
    "context.mood": session("bad", "x", context={"mood": 1}),
    "messages[1].role": session("bad", "x", message(role="robot")),
    "messages[0].content": session("bad", message(None)),
    "messages[0].at": session("bad", message(at="yesterday")),
    "messages[0].usage.inputTokens": session("bad", message(usage={"inputTokens": -1})),
    "messages[0].evidence[0].locator": session("bad", message(evidence=[{"label": "x"}])),
}


@pytest.mark.parametrize("field", BAD)
def test_a_bad_field_is_named_and_nothing_is_stored(ada, field):
    failure(ada.try_publish(session("good", "x"), BAD[field]), 400, naming=f"sessions[1].{field}")
    assert (ada.head, ada.list()["items"]) == (0, [])


def test_a_bad_kind_of_parent_is_answered_with_the_kinds(ada):
    assert "evalRun" in ada.try_publish(BAD["parentRef.kind"]).json()["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'{"sessions": []}', b'{"sessions": [{"chatSessionId": "\xff"}]}', b"[" * 100_000],
    ids=["empty", "cut", "list", "no sessions", "not UTF-8", "deep"],
)
def test_a_body_that_is_no_publication_is_a_400(ada, body):
    failure(publish_raw(ada, body), 400)


@pytest.mark.parametrize("depth", [20, 400, 900, 970, 1400, 11_000])
def test_a_nested_context_is_refused_or_reads_back(ada, depth):
    nested = "[" * depth + "]" * depth
    sent = json.dumps({"sessions": [session("one", "x", context={"approvals": "HERE"})]}).replace('"HERE"', nested)
    response = publish_raw(ada, sent)
    if depth == 20 or response.status_code == 200:
        assert nested in ada.request("GET", f"/sessions/{response.json()['sessions'][0]['id']}").text
    else:
        failure(response, 400)


def test_what_is_just_within_each_limit_is_retained(ada):
    readers = [f"{n:0200}" for n in range(1000)]
    full = session("full", "x", title="😀" * 1000, readers=readers, context={"approvals": "é" * 23_984})
    assert len(set(ada.publish(full, *(session(str(n), "x") for n in range(999))))) == 1000
    assert ada.search("x")["total"] == 1000


def test_what_is_too_large_is_a_413_and_nothing_is_stored(ada):
    failure(ada.try_publish(*(session(str(n), "x") for n in range(1001))), 413, naming="sessions")
    failure(ada.try_publish(session("one", "x", "é" * (8 * MB) + "x")), 413, naming="messages[1].content")
    failure(publish_raw(ada, b" " * (64 * MB + 1)), 413, naming="64 MB")
    failure(publish_raw(ada, (b" " * MB for _ in range(65))), 413, naming="64 MB")
    assert ada.head == 0


TEXTS = {
    "odd": ["", " \r\n\t", "\x1b[31m\x7f\u2028\ufeff", "e\u0301é", "\\u0000\\\\ud800", "'; DROP TABLE--", "\\N\n\\."],
    "unspaced": ["a", "漢😀é" * 20_000, "b", "😀" * 4096, "😀" * 4095 + "x", "c"],
    "spaced": ["naïve café " * 9_000, "x" * 100_000, " " * 40_000],
    "about a part": ["x" * size for size in range(16 * 1024 - 8, 16 * 1024 + 3)],
    "many": [f"message {n} " * (n % 40) for n in range(450)],
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_reads_back_as_it_was_sent_from_any_position(ada, kind):
    names = [None, "", "ツール"]
    sent = [message(text, name=names[n % 3], role="tool", at=n) for n, text in enumerate(TEXTS[kind])]
    for one in sent[1::2]:
        one |= {"evidence": [{"label": "log", "locator": f"file:{one['at']}"}], "usage": {"inputTokens": one["at"]}}
    ada.publish(session("one", *sent[:2]))
    (one,) = ada.publish(session("one", *sent))
    for start, limit in ((0, 200), (1, 7), (len(sent) - 1, 1)):
        events, _ = read_prefix(ada, one, limit, position=start + 1)
        assert len(events) == len(sent) - start
        assert all(message.items() <= event.items() for message, event in zip(sent[start:], events, strict=True))
        assert ada.publish(session("one", *sent[start:], from_=start + 1)) == [one]


def test_the_largest_messages_read_back_whole(ada):
    texts = [" " * (16 * MB - 2) + "é", "small", "é" + " " * (16 * MB - 2), "last"]
    (one,) = ada.publish(session("one", *texts))
    same = contents(ada, one) == texts  # A failure must not print them.
    ada.delete(one)
    assert same


def test_nul_and_lone_surrogates_become_replacement_characters(ada):
    text, mended = "a\0b\ud800c\udc00😀\\\0", "a\ufffdb\ufffdc\ufffd😀\\\ufffd"
    sent = session(text, message(text, name=text), title=text, context={"approvals": {text: text}})
    page = ada.read(publish_raw(ada, json.dumps({"sessions": [sent]})).json()["sessions"][0]["id"])
    assert {page["session"]["title"], page["session"]["chatSessionId"]} == {mended}
    assert {page["events"][0]["content"], page["events"][0]["name"]} == {mended}
    assert page["context"] == {"approvals": {mended: mended}}
