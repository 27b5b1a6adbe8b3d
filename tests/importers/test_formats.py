"""Each format yields the right messages, through the pitfalls that its sample holds."""

import json
import shutil

import pytest

from service.wire import limits
from tests.importers.support import SAMPLES, log_line, native, read, turns, write_lines

MORNING = 1773480600_000


def tokens(session):
    usages = [message.usage for message in session.messages if message.usage]
    return sum(usage.input_tokens for usage in usages), sum(usage.output_tokens for usage in usages)


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.stem)
def test_a_format_is_told_by_its_content(sample, tmp_path):
    result = read(shutil.copy(sample, tmp_path / "conversations.json"))
    assert result.report.files == {sample.stem.replace("table", "csv"): 1}
    assert result.errors == []


def test_native_keeps_every_field():
    first, second = read(SAMPLES / "native.jsonl").sessions
    assert (first.chat_session_id, first.title, first.started_at, first.model_id) == (
        "n-1",
        "Café rota",
        MORNING,
        "m-1",
    )
    assert (first.messages[0].at, tokens(first)) == (MORNING, (12, 3))
    assert (second.status, second.messages[1].name) == ("archived", "weather")
    assert second.messages[1].evidence[0].locator == "weather:42"


def test_chatgpt_gives_the_visible_branch_without_what_is_hidden():
    result = read(SAMPLES / "chatgpt.json")
    session = result.sessions[0]
    assert turns(session) == [
        ("user", "Why is my loaf flat?\nIt is 75% hydration."),
        ("user", "loaf.png"),
        ("assistant", "python(500 * 0.75)"),
        ("tool", "375.0"),
        ("assistant", "Use 375 g of water."),
    ]
    assert (session.title, session.status, session.model_id) == ("Sourdough", "archived", "gpt-4o")
    assert session.started_at == MORNING + 250
    assert [message.at - MORNING for message in session.messages] == [10_500, 10_500, 10_500, 20_000, 30_000]
    assert result.report.left_out == {"hidden message": 2, "image_asset_pointer": 1}


def test_chatgpt_needs_neither_a_tree_nor_a_current_node():
    _, treeless, headless = read(SAMPLES / "chatgpt.json").sessions
    assert turns(treeless) == []
    assert turns(headless) == [("user", "Déjà vu?"), ("assistant", "The newer answer")]


def test_chatgpt_parents_that_form_a_loop_end_the_walk(tmp_path):
    def node(parent, text):
        return {"parent": parent, "message": {"author": {"role": "user"}, "content": {"parts": [text]}}}

    loop = {"id": "x", "current_node": "b", "mapping": {"a": node("b", "one"), "b": node("a", "two")}}
    assert turns(read(write_lines(tmp_path / "f", loop)).sessions[0]) == [("user", "one"), ("user", "two")]


def test_claude_ai_prefers_content_and_keeps_attachments():
    result = read(SAMPLES / "claude-ai.json")
    (session,) = result.sessions
    assert [(message.role, message.name, message.content) for message in session.messages] == [
        ("user", None, "Can I keep a cat?"),
        ("user", "lease.txt", "§4: No pets but fish."),
        ("assistant", "thinking", "Check the statute."),
        ("assistant", "web_search", 'web_search({"query":"pet clauses"})'),
        ("tool", "web_search", "Pets and leases\nClauses bind."),
        ("assistant", None, "Only a catfish."),
        ("user", None, "Thanks"),
    ]
    assert (session.chat_session_id, session.title, session.started_at) == ("c-1", "Lease review", MORNING)
    assert result.report.left_out == {"token_budget": 1}


def test_claude_code_opens_with_the_persons_words_and_counts_a_reply_once():
    result = read(SAMPLES / "claude-code.jsonl")
    session, subagent = result.sessions
    assert turns(session) == [
        ("system", "/clear"),
        ("system", "<ide_opened_file>pay.py</ide_opened_file>"),
        ("user", "Why does the café total round down?"),
        ("assistant", "Look for int()."),
        ("assistant", 'Grep({"pattern":"int\\\\("})'),
        ("tool", "pay.py:42: int(total)"),
        ("user", "/review pay.py"),
    ]
    assert (session.title, session.model_id, tokens(session)) == ("Rounding bug", "claude-opus-4", (100, 30))
    assert session.messages[5].name == "Grep"
    assert (result.ids, turns(subagent)) == (["cc-1", "cc-1/agent-a7"], [("user", "List the callers.")])
    assert result.report.left_out.keys() >= {"image", "meta line", "repeated line", "line that is no object"}


def test_codex_keeps_each_message_once_and_injected_text_out_of_the_opening():
    result = read(SAMPLES / "codex.jsonl")
    (session,) = result.sessions
    assert [role for role, _ in turns(session)[:2]] == ["system", "system"]
    assert turns(session)[2:] == [
        ("user", "Rename the café table"),
        ("assistant", "Find its uses."),
        ("assistant", 'shell({"cmd":"rg café"})'),
        ("tool", "schema.sql:3"),
        ("assistant", "apply_patch(*** Begin Patch)"),
        ("assistant", "Renamed."),
    ]
    assert (session.chat_session_id, session.model_id, tokens(session)) == ("cx-1", "gpt-5-codex", (250, 45))
    assert result.report.left_out == {"encrypted reasoning": 1, "ghost_snapshot": 1}


@pytest.mark.parametrize("name", ["claude-code.jsonl", "codex.jsonl"])
def test_a_log_cut_anywhere_is_a_prefix_of_the_whole_and_an_error_only_without_messages(name, tmp_path):
    data = (SAMPLES / name).read_bytes().replace(b'["not", "an", "object"]\n', b"")
    whole = {session.chat_session_id: turns(session) for session in read(SAMPLES / name).sessions}
    for end in range(data.index(b"\n"), len(data), 7):
        (tmp_path / name).write_bytes(data[:end])
        result = read(tmp_path / name)
        assert len(result.errors) == (not any(session.messages for session in result.sessions))
        for session in result.sessions:
            assert turns(session) == whole[session.chat_session_id][: len(session.messages)]


def test_a_broken_line_within_a_log_is_an_error(tmp_path):
    result = read(write_lines(tmp_path / "log", log_line("one"), '{"type": "user", "mess', log_line("two")))
    assert turns(result.sessions[0]) == [("user", "one"), ("user", "two")]
    assert [error.split(": ")[0] for error in result.errors] == [f"{tmp_path}/log:2"]


def test_a_log_without_an_id_keeps_its_derived_one_as_it_grows(tmp_path):
    first, second = log_line("one", sessionId=None), log_line("two", sessionId=None)
    assert read(write_lines(tmp_path / "a", first)).ids == read(write_lines(tmp_path / "b", first, second)).ids


def test_openai_messages_keep_tool_calls_and_treat_developer_as_system():
    session, _ = read(SAMPLES / "openai.jsonl").sessions
    assert turns(session) == [
        ("system", "Be exact."),
        ("user", "Weather in Zürich?"),
        ("assistant", 'weather({"city":"Zürich"})'),
        ("tool", "4 °C"),
        ("assistant", "Cold."),
    ]
    assert session.messages[3].name == "weather"


def test_anthropic_tool_results_are_tool_messages():
    assert turns(read(SAMPLES / "anthropic.jsonl").sessions[0]) == [
        ("system", "Be exact."),
        ("user", "Weather in Zürich?"),
        ("user", "Bring a coat."),
        ("assistant", "Checking."),
        ("assistant", 'weather({"city":"Zürich"})'),
        ("tool", "4 °C"),
        ("user", "And tomorrow?"),
    ]


def test_sharegpt_maps_its_speakers_and_its_system_key():
    session, _ = read(SAMPLES / "sharegpt.json").sessions
    assert [role for role, _ in turns(session)] == ["system", "user", "assistant", "tool", "assistant"]


def test_an_unknown_speaker_keeps_its_words_and_its_name(tmp_path):
    result = read(write_lines(tmp_path / "f", {"conversations": [{"from": "Narrator", "value": "Night fell."}]}))
    (message,) = result.sessions[0].messages
    assert (message.role, message.name, message.content) == ("user", "Narrator", "Night fell.")


def test_a_derived_id_depends_on_content_alone_and_never_changes():
    tool_use, hello = read(SAMPLES / "openai.jsonl").ids
    assert hello == read(SAMPLES / "sharegpt.json").ids[1] == "a0147135afd80c4ba58f" != tool_use


def test_messages_with_an_id_are_native_unless_they_have_what_only_others_have(tmp_path):
    with_calls = native("a", "hi")
    with_calls["messages"].append({"role": "assistant", "content": None, "tool_calls": []})
    for record, format in [(native("a", "hi"), "native"), (with_calls, "openai"), (native("a", "hi", x=1), "openai")]:
        result = read(write_lines(tmp_path / "f", record))
        assert (result.ids, result.errors, list(result.report.files)) == (["a"], [], [format])


def test_a_tool_result_too_long_for_one_message_is_split_and_not_lost(tmp_path):
    text = "x" * (limits.MESSAGE_BYTES + 1)
    (session,) = read(write_lines(tmp_path / "log", log_line(text, "u1"))).sessions
    assert max(len(message.content) for message in session.messages) <= limits.MESSAGE_BYTES
    assert "".join(message.content for message in session.messages) == text


def test_other_projects_samples_import_whole(shared):
    folder = shared / "data/imports"
    result = read(folder)
    sessions = dict(zip(result.ids, result.sessions, strict=True))
    assert (result.errors, result.report.files) == ([], {"claude-code": 15, "codex": 5, "sharegpt": 1})
    assert len(sessions) == len(result.ids) == 520
    for record in json.loads((folder / "sharegpt/dummy_conversation.json").read_text()):
        assert [text for _, text in turns(sessions[record["id"]])] == [t["value"] for t in record["conversations"]]
    assert [role for role, _ in turns(sessions["test-session-004"])] == [
        "user",
        "assistant",
        "assistant",
        "tool",
        "assistant",
    ]
    assert [role for role, _ in turns(sessions["test-session-005"])][2:5] == ["system", "system", "user"]
    assert turns(sessions["fc-1"])[1] == ("assistant", "shell_command(Running tests)")
    assert "internal/parser/codex.go" in turns(sessions["fc-args-2"])[1][1]
    assert turns(read(folder / "claude-code/truncated.jsonl").sessions[0]) == [
        ("user", "hello"),
        ("assistant", "Hi there"),
    ]


def saying(id, **message):
    return {"id": id, "messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "x", **message}]}


@pytest.mark.parametrize(
    "record",
    [native("a", "hi", status="archived"), native("a", "hi", context={}), saying("a", usage={"inputTokens": 1})],
)
def test_a_native_field_makes_a_line_native_despite_a_misspelt_field_or_no_id(record, tmp_path):
    (error,) = read(write_lines(tmp_path / "f", record | {"titel": "x"})).errors
    assert "titel" in error
    result = read(write_lines(tmp_path / "f", {name: value for name, value in record.items() if name != "id"}))
    assert (len(result.sessions), result.errors, result.report.files) == (1, [], {"native": 1})


@pytest.mark.parametrize("message", [{"content": None}, {"weight": 0}, {"role": "developer"}])
def test_an_id_does_not_make_an_openai_line_native(message, tmp_path):
    result = read(write_lines(tmp_path / "f", saying("a", **message)))
    assert (result.ids, result.errors, result.report.files) == (["a"], [], {"openai": 1})


@pytest.mark.parametrize("message", [{"content": None}, {"content": ["a"]}, {"role": "robot"}, {"role": "developer"}])
def test_one_bad_message_does_not_make_a_native_file_openai(message, tmp_path):
    result = read(write_lines(tmp_path / "f", saying("bad", **message), native("a", "hi")))
    (error,) = result.errors
    assert (result.ids, result.report.files) == (["a"], {"native": 1}) and "f:1: " in error


def test_fields_that_the_openai_reader_does_not_keep_are_counted(tmp_path):
    result = read(write_lines(tmp_path / "f", saying("a", weight=0) | {"titel": "x", "status": "done", "model": "m"}))
    assert result.report.left_out == {"field titel": 1, "field status": 1, "message field weight": 1}


def test_a_count_may_be_written_as_a_data_frame_writes_it(tmp_path):
    record = saying("a", usage={"inputTokens": 12.0, "outputTokens": "3"})
    assert tokens(read(write_lines(tmp_path / "f", record)).sessions[0]) == (12, 3)


def test_numbers_in_arguments_are_spelt_as_retained_messages_have_them(tmp_path):
    call = {"type": "tool_use", "name": "f", "input": {"large": 1e16, "small": 1e-7, "text": '"1e+16'}}
    (session,) = read(write_lines(tmp_path / "f", saying("a", content=[call]))).sessions
    assert session.messages[1].content == 'f({"large":1e16,"small":1e-7,"text":"\\"1e+16"})'
