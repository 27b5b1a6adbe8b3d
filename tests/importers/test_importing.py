"""Importing adds only what is new, and shares only what it is told to."""

import threading

import pytest

from backscroll.client import Unreachable
from backscroll.importers import model, sender, spool
from backscroll.importers.options import Options
from backscroll.importers.watching import watch
from service.wire import limits
from service.wire.requests import SessionPatch, SessionQuery
from tests.importers.support import SAMPLES, imported, items, log_line, native, read, retained, turns, write_lines


@pytest.fixture
def bring(tmp_path):
    def bring(client, *records, **options):
        return imported(client, [write_lines(tmp_path / "f", *records)], **options)

    return bring


@pytest.fixture(params=["short", "long"])
def length(request, monkeypatch):
    """Under `long`, a few short messages are spilled and sliced as megabytes of them would be."""
    if request.param == "long":
        monkeypatch.setattr(model, "SLICE_BYTES", 100)
        monkeypatch.setattr(sender, "SLICE_BYTES", 100)
        monkeypatch.setattr(spool, "_HELD_BYTES", 100)


def test_every_format_is_retained_as_read_and_searchable_on_return(ada):
    first = imported(ada, [SAMPLES])
    found = ada.sessions(SessionQuery(q="catfish", scope="transcripts"))
    assert ([item.title for item in found.items], found.snapshot.pending) == (["Lease review"], False)
    expected = {
        each.chat_session_id: [text for _, text in turns(each)] for each in read(SAMPLES).sessions if each.messages
    }
    assert retained(ada) == expected
    assert (first.added, first.skipped, first.errors) == (len(expected), {"no messages": 1}, 0)
    assert items(ada)["cx-1"].first_message_preview == "Rename the café table"

    again = imported(ada, [SAMPLES])
    assert (again.messages, again.unchanged) == (0, again.found)


def test_a_grown_conversation_is_appended_to(ada, bring, length):
    bring(ada, *map(log_line, "abcd"))
    report = bring(ada, *map(log_line, "abcdefghi"))
    assert (report.added, report.grown, report.messages) == (0, 1, 5)
    assert bring(ada, *map(log_line, "ab")).unchanged == 1
    assert retained(ada) == {"log": list("abcdefghi")}


def test_an_edited_branch_is_its_own_session_and_keeps_its_id_as_it_grows(ada, bring, length):
    bring(ada, *map(log_line, "abcdefgh"))
    assert bring(ada, *map(log_line, "abcdeX")).branches == 1
    assert bring(ada, *map(log_line, "abcdeXYZ")).grown == 1
    assert bring(ada, *map(log_line, "abcdeXQ")).branches == 1
    assert bring(ada, *map(log_line, "W")).branches == 1
    versions = ["W", "abcdeXQ", "abcdeXYZ", "abcdefgh"]
    for version in versions:
        assert bring(ada, *map(log_line, version)).unchanged == 1
    sessions = retained(ada)
    assert sorted(map("".join, sessions.values())) == versions
    assert sessions["log"] == list("abcdefgh")


def test_one_id_may_come_several_times_in_a_file(ada, bring):
    records = [native("a", "1"), native("a", "1", "2"), native("a", "1", "X"), native("a", "1", "X", "Y")]
    bring(ada, *records)
    assert sorted(retained(ada).values()) == [["1", "2"], ["1", "X", "Y"]]
    assert bring(ada, *records).unchanged == 4


def test_a_deleted_session_or_branch_stays_deleted(ada, bring):
    records = [native("gone", "1"), native("kept", "1", "2"), native("kept", "1", "X")]
    bring(ada, *records)
    for id, item in items(ada).items():
        if id != "kept":
            ada.delete(item.id)
    report = bring(ada, *records, native("gone", "edited"), native("kept", "1", "X", "Y"))
    assert (report.skipped, report.errors, list(items(ada))) == ({"deleted earlier": 4}, 0, ["kept"])
    assert bring(ada, native("gone", "1", recreate=True)).added == 1


def test_an_interrupted_import_continues(ada, bring, length, monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS_PER_REQUEST", 2)
    records = [native(str(number), *"abcdefgh") for number in range(7)]
    publish, calls = ada.publish, iter(range(3))

    def flaky(sessions):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return publish(sessions)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ada, "publish", flaky)
        bring(ada, *records)
    before = sum(map(len, retained(ada).values()))
    assert 0 < before < 56
    assert bring(ada, *records).messages == 56 - before
    assert retained(ada) == {str(number): list("abcdefgh") for number in range(7)}


def test_a_session_that_only_the_server_refuses_costs_that_session_alone(ada, bring):
    too_much = native("bad", "x", context={"participants": ["p" * limits.CONTEXT_LENGTH]})
    report = bring(ada, native("a", "x"), too_much, native("b", "x"), native("c", "x"))
    assert (report.errors, set(items(ada))) == (1, {"a", "b", "c"})


def test_a_log_is_titled_late_but_never_renamed(ada, bring):
    bring(ada, log_line("a"))
    for title in ("First", "Second"):
        bring(ada, log_line("a"), {"type": "ai-title", "aiTitle": title})
        assert items(ada)["log"].title == "First"


@pytest.mark.parametrize(
    ("publisher", "visibility", "shared"),
    [
        (False, None, set()),
        (False, "file", {"project", "room"}),
        (False, "project", {"silent", "private", "project", "room"}),
        (True, None, {"project", "room"}),
        (True, "private", set()),
    ],
)
def test_who_reads_is_up_to_the_option_and_else_to_a_publisher(publisher, visibility, shared, connect, bring):
    bob = connect("bob")
    records = [native(each, "x", visibility=each) for each in ("private", "project")]
    records += [native("silent", "x"), native("room", "x", readers=["bob"])]
    report = bring(connect("ada", publisher=publisher), *records, visibility=visibility)
    assert (report.added, set(items(bob))) == (4, shared)
    assert ("--visibility file" in "".join(report.summary())) == (not publisher and not visibility)


def test_a_session_that_cannot_be_private_is_refused_when_privacy_is_asked_for(ada, bring):
    records = [native("run", "x", sourceType="eval"), native("chat", "x")]
    assert (bring(ada, *records, visibility="private").errors, set(items(ada))) == (1, {"chat"})
    assert "The whole project can read 1 session" in "".join(bring(ada, *records).summary())


@pytest.mark.parametrize("sharing", [{"visibility": "project"}, {"readers": ["bob"]}], ids=["project", "readers"])
def test_a_session_shared_since_grows_unless_privacy_is_asked_for(sharing, ada, bring, length):
    bring(ada, native("a", *"1234"))
    ada.patch(items(ada)["a"].id, SessionPatch(**sharing))
    assert bring(ada, native("a", *"12345678"), visibility="private").errors == 1
    assert bring(ada, native("a", *"12345678", visibility="private"), visibility="file").errors == 1
    assert bring(ada, native("a", *"12345678")).messages == 4


def test_a_member_imports_anothers_session_only_as_their_own(ada, bring):
    records = [native("mine", "x", owner="ada"), native("theirs", "x", owner="bob")]
    assert (bring(ada, *records).errors, set(items(ada))) == (1, {"mine"})
    assert bring(ada, *records, owner="ada").errors == 0
    assert items(ada)["theirs"].owner == "ada"


def test_a_publisher_keeps_owners_apart_and_finds_branches_that_it_cannot_read(ada, connect, bring):
    source, bob = connect("source", publisher=True), connect("bob")
    records = [native("a", "1", "2", owner="ada"), native("a", "3", owner="bob"), native("a", "1", "X", owner="ada")]
    assert (bring(source, *records).added, bring(source, *records).unchanged) == (3, 3)
    assert (sorted(retained(ada).values()), retained(bob), retained(source)) == (
        [["1", "2"], ["1", "X"]],
        {"a": ["3"]},
        {},
    )


def test_watching_follows_logs_through_an_outage_and_sends_only_their_ends(ada, tmp_path, monkeypatch):
    write_lines(tmp_path / "old.jsonl", log_line("a"), "nonsense", log_line("b"))
    errors, sent, stop = [], [], threading.Event()
    deadline = threading.Timer(60, stop.set)
    deadline.start()
    rounds = watch(ada, [tmp_path], Options(), errors.append, stop)
    publish, outages = ada.publish, [Unreachable("The server is away.")]

    def flaky(sessions):
        if outages:
            raise outages.pop()
        sent.extend(message.content for session in sessions for message in session.messages)
        return publish(sessions)

    try:
        assert next(rounds).added == 1
        monkeypatch.setattr(ada, "publish", flaky)
        write_lines(tmp_path / "old.jsonl", log_line("a"), "nonsense", log_line("b"), log_line("c"), '{"type": "us')
        (tmp_path / "new").mkdir()
        write_lines(tmp_path / "new/log.jsonl", log_line("d", sessionId="new"))
        while retained(ada) != {"log": ["a", "b", "c"], "new": ["d"]}:
            next(rounds)
    finally:
        deadline.cancel()
        rounds.close()
    assert "a" not in sent
    assert len(errors) == 2 and "old.jsonl:2" in errors[0] and "Trying again" in errors[1]
