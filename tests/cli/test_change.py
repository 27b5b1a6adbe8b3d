"""Counting, changing, exporting and redacting from the command line."""

import json

import pytest

from backscroll.errors import ExitCode
from service.wire.requests import NewMessage, SessionQuery
from tests.cli.shell import chat, retain

CARD = "4111 1111 1111 1111"


@pytest.fixture
def ids(client):
    return retain(
        client,
        chat("a", "a refund please", "done", model_id="big", metadata={"repo": "\x1b[31mshop"}),
        chat("b", "no refund without insurance", model_id="big"),
        chat("c", "I want to pay", f"my card is {CARD}", model_id="small"),
    )


def listed(client, **filters):
    return sorted(item.chat_session_id for item in client.every_session(SessionQuery(**filters)))


def test_counts_are_lines_in_a_pipe_and_bars_on_a_terminal(shell, ids):
    assert shell.run("count", "--by", "model").stdout == "big\t2\nsmall\t1\n"
    assert shell.run("count", "refund", "without:insurance").stdout == "1\n"
    drawn = shell.on_terminal("count", "--by", "repo")
    assert ("█" in drawn, "shop" in drawn, "\x1b[31mshop" in drawn) == (True, True, False)


def test_a_change_to_a_whole_search_shows_a_sample_asks_and_can_be_repeated(shell, client, ids):
    declined = shell.run("tag", "-q", "refund", "triage", input="n\n", code=1)
    assert ("2 sessions?" in declined.stderr, "a refund please" in declined.stderr) == (True, True)
    assert listed(client, tag=["triage"]) == []
    assert shell.run("tag", "-q", "refund", "triage", input="y\n").stdout == "Tagged 2 sessions.\n"
    assert "2 needed no change" in shell.run("tag", "-q", "refund", "triage", "--yes").stdout
    assert shell.run("delete", "-q", "refnud", "--yes").stdout == "Deleted 0 sessions.\n"


def test_sessions_are_renamed_archived_and_deleted_by_either_id(shell, client, ids):
    shell.run("rename", "a", "The refund")
    shell.run("archive", ids[1])
    shell.run("delete", "-", "--yes", input=f"{ids[2]}\tc\n")
    assert (client.read(ids[0]).session.title, listed(client), listed(client, status="all")) == (
        "The refund",
        ["a"],
        ["a", "b"],
    )
    shell.run("delete", "nothing", code=ExitCode.NOT_FOUND)


def test_sharing_names_a_stranger_and_warns_of_secrets(shell, bob, ids):
    assert "Did you mean bob?" in shell.run("share", "a", "--with", "Bob", code=ExitCode.BAD_INPUT).stderr
    warned = shell.run("share", "c", "--with", "bob", input="n\n", code=1).stderr
    assert ("card-number" in warned, CARD in warned) == (True, False)
    shell.run("share", "a", "--with", "bob")
    assert bob.walk() == ["a"]


def test_secrets_are_listed_masked_and_redacted_when_confirmed(shell, client, ids):
    found = shell.run("redact", "--secrets", input="y\n").stdout
    assert (f"{ids[2]}\tcard-number\t********1111" in found, CARD in found) == (True, False)
    assert list(client.events(ids[2]))[1].content == "my card is [redacted]"
    assert "2 occurrences in 2 sessions" in shell.run("redact", "--yes", input="efun\n").stdout


def test_an_export_takes_ids_a_limit_and_other_formats_and_never_widens(shell, ids):
    (line,) = shell.run("export", "--id", "a", "--format", "openai").stdout.splitlines()
    assert [message["content"] for message in json.loads(line)["messages"]] == ["a refund please", "done"]
    assert "a refund please" in shell.run("export", ids[0], "--format", "markdown").stdout
    assert len(shell.run("export", "--limit", 2).stdout.splitlines()) == 2
    assert shell.run("export", "insurance", "--exclude", "refund").stdout == shell.run("export", "refnud").stdout == ""


def test_following_a_search_prints_each_new_match_once(shell, client, ids):
    def fail(name, times):
        failed = NewMessage("tool", "boom", "pay", is_error=True)
        client.publish([chat(name).replace(messages=[failed] * times)])

    fail("before", 1)
    with shell.start("search", "is:error", "--follow") as following:
        assert "Waiting" in following.stderr.readline()
        fail("first", 1)
        assert "\tfirst\t" in following.stdout.readline()
        fail("first", 2)
        fail("second", 1)
        assert "\tsecond\t" in following.stdout.readline()
        following.terminate()


def test_grep_prints_the_matches_with_their_neighbours(shell, client):
    retain(client, chat("long", *(f"line-{n}-" + " walrus" * (n == 250) for n in range(1, 400))))
    shown = shell.run("show", "long", "--grep", "walruses").stdout
    assert [n for n in range(1, 400) if f"line-{n}-" in shown] == [249, 250, 251]
