import re

import pytest
from rich.cells import cell_len

from service.wire.common import ScenarioRef
from tests.cli.shell import chat, retain

STYLE = re.compile(r"\x1b\[[0-9;]*m")


def names(answer):
    return [item["chatSessionId"] for item in answer["items"]]


def test_a_pipe_gets_a_plain_line_for_each_session(client, shell):
    [id] = retain(client, chat("c1", "hello", "the walrus\tsleeps\nhere", title="Two\nlines"))
    [line] = shell.run("search", "walrus").stdout.splitlines()
    found, chat_id, active, count, title, preview, position = line.split("\t")
    assert (found, chat_id, count, title, position) == (id, "c1", "2", "Two lines", "2")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", active)
    assert "walrus sleeps here" in preview
    assert shell.run("list").stdout == f"{id}\tc1\t{active}\t2\tTwo lines\thello\n"


def test_a_terminal_gets_highlights_unless_no_color_is_set(client, shell):
    retain(client, chat("c", "😀 \x07 the walrus sleeps"))
    assert re.findall(r"\x1b\[1;31m(.*?)\x1b", shell.on_terminal("search", "walrus")) == ["walrus"]
    assert "\x1b" not in shell.on_terminal("search", "walrus", NO_COLOR="1")


@pytest.mark.parametrize("width", [50, 100])
def test_a_table_fits_the_terminal_and_keeps_ids_whole(client, shell, width):
    [id] = retain(client, chat("c", "京都の紅葉を見に行きました。" * 20, title="秋の旅行" * 30))
    screen = STYLE.sub("", shell.on_terminal("search", "紅葉", COLUMNS=str(width)))
    assert id in screen
    assert max(map(cell_len, screen.splitlines())) <= width


def test_each_filter_reaches_the_server(client, shell):
    old = {"started_at": "2020-01-01T00:00:00Z", "model_id": "m1"}
    study = {"source_type": "scenario", "parent_ref": ScenarioRef(kind="scenario", scenario_id="s1")}
    retain(
        client,
        chat("old", "walrus", "tusks", **old),
        chat("study", "seal", "walrus", **study),
        chat("archived", "walrus", status="archived"),
    )
    for options, expected in {
        "--scope titles": ["old"],
        "--role assistant,tool": ["study"],
        "--exclude tusks --exclude narwhal": ["study"],
        "--source scenario --source eval": ["study"],
        "--status archived": ["archived"],
        "--after 3d": ["study"],
        "--before 2021-01-01": ["old"],
        "--owner nobody": [],
        "--chat-session-id old": ["old"],
        "--model m1": ["old"],
        "--parent s1": ["study"],
        "narwhal --match all": [],
    }.items():
        assert names(shell.json("search", "walrus", *options.split())) == expected, options
    assert names(shell.json("list", "--source=scenario")) == ["study"]


def test_pages_are_joined_into_one_answer(client, shell):
    retain(client, *(chat(f"c{number}", "walrus") for number in range(230)))
    whole = shell.json("search", "walrus", "--all")
    assert (len(set(names(whole))), whole["total"], "nextCursor" in whole) == (230, 230, False)

    first = shell.json("search", "walrus", "-n210")
    rest = shell.json("search", "walrus", "--cursor", first["nextCursor"])
    assert names(first) + names(rest) == names(whole)
    assert "50 of 230 sessions" in shell.run("search", "walrus").stderr


def test_dashed_words_are_text_but_mistyped_options_are_errors(client, shell):
    retain(client, chat("c", "never rm -rf, or push --force"), chat("other", "rm the file"))
    searched = shell.run("search", "rm", "-rf", "--limit", 5)
    assert searched.stdout.count("\n") == 1
    assert "-rf is not an option" in searched.stderr
    assert "\tc\t" in shell.run("search", "--", "push", "--force").stdout
    assert "\tc\t" in shell.run("search", "-", input="push --force\n").stdout
    for typo in ("--jsn", "-json"):
        assert "Did you mean --json?" in shell.run("search", "rm", typo, code=2).stderr
    assert "needs a value" in shell.run("search", "rm", "--owner", code=2).stderr


def test_a_search_says_when_it_allowed_typos_or_found_nothing(client, shell):
    retain(client, chat("c", "the walrus sleeps"))
    assert "typos" in shell.run("search", "walrsu").stderr
    assert shell.run("search", "narwhal", code=1).stdout == ""
    assert shell.json("search", "narwhal")["total"] == 0
