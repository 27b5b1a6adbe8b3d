"""Redaction, retention and erasing a person."""

import json

import pytest

from tests.contract.support import contents, failure, try_note
from tests.harness import eventually, session

SECRET = "zq4111x"
DAYS_AGO = "2020-01-01T00:00:00Z"


def planted(name, **fields):
    """A session with the secret in each kind of field."""
    said = {"role": "user", "content": f"card {SECRET} please", "evidence": [{"label": SECRET, "locator": SECRET}]}
    used = {"role": "tool", "name": SECRET, "content": "sand " * 9_000 + SECRET}
    described = {"title": f"on {SECRET}", "lockReason": SECRET, "context": {"approvals": {SECRET: [SECRET]}}}
    return session(name, said, "thanks", used, **described, metadata={"card": SECRET}, tags=[SECRET], **fields)


def test_the_text_goes_from_every_field_and_ids_positions_and_links_stay(ada, bob):
    (one,) = ada.publish(planted("a", readers=["bob"]))
    bob.note(one, f"saw {SECRET}")
    before = ada.read(one)
    assert ada.search(SECRET)["total"] == 1

    assert ada.redact(one, text=SECRET)["replaced"] == 11
    after = ada.read(one)
    assert SECRET not in json.dumps([after, bob.read(one), ada.list(), ada.search("card")])
    assert [ada.search(SECRET, scope=scope)["total"] for scope in ("titles", "all")] == [0, 0]
    assert [event["id"] for event in after["events"][:3]] == [event["id"] for event in before["events"]]
    assert (after["events"][0]["content"], after["session"]["link"]) == (
        "card [redacted] please",
        before["session"]["link"],
    )


def test_a_polling_reader_is_told_which_positions_to_read_again(ada):
    (one,) = ada.publish(session("a", "hello", SECRET, "bye"))
    cursor = ada.read(one)["resumeAfter"]
    ada.redact(one, position=2)
    (event,) = ada.read(one, after=cursor)["events"]
    assert (event["kind"], event["positions"], contents(ada, one)) == ("redaction", [2], ["hello", "[redacted]", "bye"])


def test_a_retry_neither_conflicts_nor_restores_and_a_right_guess_looks_like_a_wrong_one(ada):
    (one,) = ada.publish(session("a", f"pin {SECRET} ok"))
    ada.note(one, SECRET)
    ada.redact(one, text=SECRET)
    right, wrong = (ada.try_publish(session("a", f"pin {guess} ok")).json() for guess in (SECRET, "1234"))
    assert (right, right["sessions"][0]["added"], contents(ada, one)) == (wrong, 0, ["pin [redacted] ok"])
    assert try_note(ada, one, SECRET).json()["note"]["note"] == "[redacted]"
    failure(ada.try_publish(session("a", f"key {SECRET} ok")), 409, reason="position_conflict")


def test_only_who_may_delete_may_redact(ada, bob):
    shared, private = ada.publish(session("a", SECRET, visibility="project"), session("b", SECRET))
    for one, status in ((shared, 403), (private, 404)):
        failure(bob.request("POST", f"/sessions/{one}/redactions", json={"text": SECRET}), status)


@pytest.mark.parametrize("sent", [{"text": ""}, {"position": 2}, {}, {"text": "a", "position": 1}])
def test_a_bad_redaction_is_a_400(ada, sent):
    failure(ada.request("POST", f"/sessions/{ada.publish(session('a', 'kelp'))[0]}/redactions", json=sent), 400)


def test_text_that_is_not_there_changes_nothing(ada):
    (one,) = ada.publish(session("a", "kelp"))
    assert ada.redact(one, text="reef") == {"sequence": ada.head, "replaced": 0}
    assert len(ada.read(one)["events"]) == 1


def test_retention_shows_what_would_go_asks_and_then_erases_by_last_activity(installation, ada):
    old = {"role": "user", "content": "kelp", "at": DAYS_AGO}
    ada.publish(session("old", old), session("archived", old, status="archived"), session("revived", old, "kelp"))
    command = ("admin", "retention", "--project", ada.project.id, "30")
    declined = installation.run(*command, input="n\n")
    assert (declined.returncode, "erases 2 sessions" in declined.stderr, len(ada.walk(status="all"))) == (1, True, 3)

    assert installation.run(*command, input="y\n").returncode == 0
    eventually(lambda: ada.walk(status="all") == ["revived"])
    assert ada.search("kelp", status="all")["total"] == 1
    failure(ada.try_publish(session("late", old)), 409, reason="expired")


def test_erasing_a_person_takes_all_their_sessions_and_tells_only_how_many(installation, ada, bob):
    ada.publish(session("hers", "kelp", metadata={"user": "u1"}, status="archived"), session("stays", "kelp"))
    bob.publish(session("his", "kelp"), session("about her", "kelp", metadata={"user": "u1"}))
    command = ("admin", "erase", "--project", ada.project.id, "--yes")
    assert installation.run(*command, "--meta", "user=u1").stdout == "Erased 2 sessions.\n"
    assert installation.run(*command, "--owner", "bob").stdout == "Erased 1 session.\n"
    assert (ada.walk(status="all"), bob.walk(status="all")) == (["stays"], [])
