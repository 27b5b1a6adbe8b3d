"""The inputs of `../shared/cases/imports` and `../shared/data/more-imports`, each with its right result."""

import pytest

from tests.importers.support import read, turns


@pytest.fixture
def case(shared):
    def sessions(name, folder="cases/imports"):
        found = read(shared / folder / name)
        assert found.errors == []
        return {session.chat_session_id: session for session in found.sessions if session.messages}

    return sessions


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("queued-attachment.jsonl", "Leave the marmalade table alone"),
        ("queued-operation-only.jsonl", "Also bump the quokka package"),
    ],
)
def test_a_prompt_typed_mid_turn_is_kept_once(case, name, prompt):
    (session,) = case(name).values()
    assert (len(session.messages), turns(session)[2]) == (4, ("user", prompt))


def test_queued_notices_are_not_the_users_words(case):
    (session,) = case("claude-code", "data/more-imports").values()
    assert [message.role for message in session.messages] == ["user", "system", "system"]


def test_a_summary_titles_the_session_that_it_sums_up(case):
    assert {id: one.title for id, one in case("summary-of-another").items()} == {
        "s-a": "Cold kiln traced to a fuse",
        "s-b": None,
    }


def test_inline_subagents_are_sessions_of_their_own(case):
    parent, *agents = case("inline-subagents.jsonl").values()
    assert [agent.messages[-1].content for agent in agents] == ["It is healthy.", "It is broken."]
    assert {agent.metadata["parent"] for agent in agents} == {parent.chat_session_id}


def test_codex_logs_are_read_compressed_titled_and_in_the_oldest_layout(case):
    compressed, legacy = case("codex-zst"), case("codex-legacy")["cx-legacy"]
    assert (len(compressed), "tamarind" in str(turns(compressed["cx-old"]))) == (2, True)
    assert case("codex-title")["cx-named"].title == "Nightly walrus audit"
    assert (len(legacy.messages), legacy.started_at) == (2, 1751356800000)


def test_a_codex_fork_holds_only_its_own_messages_and_tokens(case):
    fork = case("codex-fork")["cx-fork"]
    usage = fork.messages[-1].usage
    assert (len(fork.messages), usage.input_tokens, usage.output_tokens) == (2, 200, 30)
    assert fork.metadata["parent"] in set(case("codex-fork")) - {"cx-fork"}


def test_injected_blocks_do_not_open_a_session(case):
    (session,) = case("codex-plugins.jsonl").values()
    assert next(text for role, text in turns(session) if role == "user") == "Fix the heron parser"


@pytest.mark.parametrize("name", ["qwen.jsonl", "blocks-with-value.jsonl"])
def test_other_spellings_of_content_are_read(case, name):
    assert [len(session.messages) for session in case(name).values()] == [2]


def test_gemini_chats_keep_thoughts_tools_and_tokens(case):
    sessions = case("gemini", "data/more-imports")
    assert len(sessions) == 5
    assert sum(one.usage.input_tokens for one in sessions["sess-uuid-1"].messages if one.usage) == 3500
    assert [(one.role, one.name) for one in sessions["sess-uuid-tool-results"].messages] == [
        *[("user", None), ("assistant", "thinking"), ("assistant", None)],
        *[(role, tool) for tool in ("read_file", "run_command") for role in ("assistant", "tool")],
    ]


def test_an_aider_history_has_a_session_for_each_chat_in_which_something_was_said(case):
    first, second = case("aider", "data/more-imports").values()
    assert [role for role, _ in turns(first)] == [role for role, _ in turns(second)] == ["user", "assistant", "tool"]
    assert "#### Step 1" in first.messages[1].content
