import json
import re
import signal

import pytest

from service.wire.common import Evidence
from service.wire.requests import NewMessage, NewSession
from tests.cli.shell import chat, retain

HOSTILE = "walrus \x1b]0;title\x07 \x1b[2J \x9b31m \x08\x7f\u202e [bold]tags[/nope] :smile:\r#9 forged"


def test_show_prints_every_page_or_the_part_asked_for(client, shell):
    [id] = retain(client, chat("c", *(f"line {number}" for number in range(1, 251))))
    assert re.findall(r"line (\d+)", shell.run("show", id).stdout) == [str(number) for number in range(1, 251)]
    whole = shell.json("show", id)
    assert (len(whole["events"]), whole["session"]["id"], "pageNextAfter" in whole) == (250, id, False)
    part = shell.json("show", "c", "--position", 240, "--limit", 2)
    assert [event["position"] for event in part["events"]] == [240, 241]


def test_follow_prints_each_event_once_and_ends_quietly_on_ctrl_c(client, shell):
    [id] = retain(client, chat("c", "first"))
    with shell.start("show", id, "--follow", "--json") as following:
        try:
            assert [event["content"] for event in json.loads(following.stdout.readline())["events"]] == ["first"]
            client.publish([chat("c", "second", start=2)])
            assert [event["content"] for event in json.loads(following.stdout.readline())["events"]] == ["second"]
        finally:
            following.send_signal(signal.SIGINT)
        assert (following.wait(), following.stderr.read()) == (130, "")


def test_a_note_is_shown_and_its_request_id_makes_it_repeatable(client, shell):
    [id] = retain(client, chat("c", "hello"))
    repeats = [shell.json("note", id, "- check this", "--request-id", "r1") for _ in range(2)]
    assert [answer["reused"] for answer in repeats] == [False, True]
    shell.run("note", id, "other", "--request-id", "r1", code=6)
    shell.run("note", "c", "-", input="from\na file\n")
    shown = shell.run("show", id).stdout
    assert (shown.count("- check this"), shown.count("  from\n  a file\n")) == (1, 1)


@pytest.mark.parametrize("command", [("search", "walrus"), ("list",), ("show", "c"), ("show", "c", "--json")])
def test_a_transcript_cannot_act_on_the_terminal(client, shell, command):
    message = NewMessage("user", HOSTILE, name=HOSTILE, evidence=[Evidence(label=HOSTILE, locator=HOSTILE)])
    retain(client, NewSession(chat_session_id="c", title=HOSTILE, model_id=HOSTILE, messages=[message]))
    for output in (shell.on_terminal(*command, NO_COLOR="1", COLUMNS="140"), shell.run(*command).stdout):
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|^#9", output, re.MULTILINE)
        assert "[bold]tags[/nope] :smile:" in output
    if "--json" in command:
        assert json.loads(output)["events"][0]["content"] == HOSTILE


def test_a_closed_pipe_ends_the_command_quietly(client, shell):
    [id] = retain(client, chat("c", *["long line " * 500] * 100))
    with shell.start("show", id) as showing:
        showing.stdout.readline()
        showing.stdout.close()
        assert (showing.wait(), showing.stderr.read()) == (0, "")
