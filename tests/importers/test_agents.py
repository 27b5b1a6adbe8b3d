"""The coding agents and chat applications whose files are read beside Claude Code's and Codex's."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.importers.support import imported, read, retained, turns, write_lines

NOON = 1772366400000


def only(*paths):
    found = read(*paths)
    assert found.errors == []
    (session,) = found.sessions
    return session


def flagged(session):
    return [
        (one.name, "call" if one.is_tool_call else "error")
        for one in session.messages
        if one.is_tool_call or one.is_error
    ]


def test_a_gemini_message_counts_once_in_its_latest_state(tmp_path):
    reply = {"id": "g", "type": "gemini", "content": "Looking."}
    result = [{"functionResponse": {"response": {"error": "No such file"}}}]
    log = write_lines(
        tmp_path / "session.jsonl",
        {"sessionId": "s", "projectHash": "h", "startTime": "2026-03-01T12:00:00Z"},
        {"id": "u", "type": "user", "content": [{"text": "Open it"}]},
        reply,
        reply | {"toolCalls": [{"name": "read", "args": {"path": "a"}, "status": "error", "result": result}]},
        {"$set": {"summary": "A lost file"}},
        {"$rewindTo": "g"},
    )
    session = only(log)
    assert [text for _, text in turns(session)] == ["Open it", "Looking.", 'read({"path":"a"})', "No such file"]
    assert (session.title, flagged(session)) == ("A lost file", [("read", "call"), ("read", "error")])
    assert {message.at for message in session.messages} == {NOON}


def test_copilot_events_give_messages_tools_and_the_repository(tmp_path):
    context = {"cwd": "/src/shop", "repository": "acme/shop", "branch": "main"}
    events = [
        ("session.start", {"sessionId": "s", "context": context}),
        ("user.message", {"content": "Run it"}),
        ("assistant.turn_start", {"turnId": "0"}),
        ("assistant.reasoning", {"content": "Hm."}),
        ("assistant.message", {"reasoningText": "Hm.", "toolRequests": [{"toolCallId": "c", "name": "sh"}]}),
        ("tool.execution_complete", {"toolCallId": "c", "success": False, "error": {"message": "exit 1"}}),
    ]
    session = only(write_lines(tmp_path / "events.jsonl", *({"type": kind, "data": data} for kind, data in events)))
    assert [text for _, text in turns(session)] == ["Run it", "Hm.", "sh()", "exit 1"]
    assert flagged(session) == [("sh", "call"), ("sh", "error")]
    assert session.metadata == {"cwd": "/src/shop", "repo": "shop", "branch": "main"}


def test_cursors_two_layouts_give_the_same_session(tmp_path):
    asked = "<timestamp>Sunday, Mar 1, 2026, 2:00 PM (UTC+2)</timestamp>\n<user_query>\nList it\n</user_query>"
    blocks = [{"type": "text", "text": "Here:"}, {"type": "tool_use", "name": "ls", "input": "path=src"}]
    lines = [{"role": "user", "message": {"content": asked}}, {"role": "assistant", "message": {"content": blocks}}]
    text = tmp_path / "chat.txt"
    text.write_text(f"user:\n{asked}\n\nassistant:\nHere:\n[Tool call] ls\n  path=src\n", newline="\r\n")
    session = only(text)
    assert session == only(write_lines(tmp_path / "chat.jsonl", *lines))
    assert turns(session) == [("user", "List it"), ("assistant", "Here:"), ("assistant", "ls(path=src)")]
    assert session.messages[0].at == NOON


def test_an_aider_reply_keeps_its_own_headings_and_quotations_and_a_history_can_grow(ada, tmp_path):
    history = tmp_path / ".aider.chat.history.md"
    reply = "Plan\n\n#### Step 1\n> quoted"
    start = f"# aider chat started at 2026-03-01 12:00:00\n\n#### fix  \n#### this  \n\n{reply}\n\n> Applied edit  \n"
    for text in (start, start + "> Commit abc  \n\n#### thanks  \n"):
        history.write_text(text)
        imported(ada, [history])
    assert list(retained(ada).values()) == [["fix\nthis", reply, "Applied edit", "Commit abc", "thanks"]]


OPENCODE = [
    ({"id": "m1", "role": "user", "time": {"created": NOON}}, [{"type": "text", "text": "Test it"}]),
    (
        {"id": "m2", "role": "assistant", "modelID": "m", "time": {"created": NOON + 1, "completed": NOON + 2}},
        [{"type": "step-start"}, {"type": "tool", "tool": "sh", "state": {"status": "error", "error": "exit 1"}}],
    ),
    ({"id": "m3", "role": "assistant", "time": {"created": NOON + 3}}, [{"type": "text", "text": "It fa"}]),
]


def opencode_database(folder):
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.executescript(
            "CREATE TABLE session (id, title, directory, parent_id, time_created, time_compacting);"
            "CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);"
            f"INSERT INTO session VALUES ('s', 'Tests', '/src', NULL, {NOON}, NULL)"
        )
        for message, parts in OPENCODE:
            row = message["id"], message["time"]["created"], json.dumps(message)
            database.execute("INSERT INTO message VALUES (?, 's', ?, ?)", row)
            rows = [(index, message["id"], json.dumps(part)) for index, part in enumerate(parts)]
            database.executemany("INSERT INTO part VALUES (?, ?, ?)", rows)


def opencode_tree(folder):
    files = {"session/p/s": {"id": "s", "projectID": "p", "title": "Tests", "time": {"created": NOON}}}
    for message, parts in OPENCODE:
        files[f"message/s/{message['id']}"] = message
        files |= {f"part/{message['id']}/{index}": part for index, part in enumerate(parts)}
    for name, value in files.items():
        (file := folder / "storage" / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(value, indent=2))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("write", [opencode_database, opencode_tree])
def test_opencode_is_read_up_to_a_reply_that_is_still_streaming(tmp_path, write, zipped):
    (folder := tmp_path / "home" / "opencode").mkdir(parents=True)
    write(folder)
    session = only(tmp_path / shutil.make_archive(tmp_path / "copy", "zip", folder.parent) if zipped else folder)
    assert turns(session) == [("user", "Test it"), ("assistant", "sh()"), ("tool", "exit 1")]
    assert (session.title, session.model_id, flagged(session)) == ("Tests", "m", [("sh", "call"), ("sh", "error")])


def test_open_webui_gives_the_visible_branch(tmp_path):
    tree = {
        "1": {"role": "user", "content": "Tides?", "timestamp": NOON // 1000},
        "2": {"parentId": "1", "role": "assistant", "content": "At six.", "model": "m"},
        "3": {"parentId": "1", "role": "assistant", "content": "At noon."},
    }
    chat = {
        "id": "c",
        "title": "Sea",
        "meta": {"tags": ["sea"]},
        "chat": {"history": {"messages": tree, "currentId": "2"}},
    }
    session = only(write_lines(tmp_path / "chats.json", [chat]))
    assert turns(session) == [("user", "Tides?"), ("assistant", "At six.")]
    assert (session.origin, session.title, session.tags, session.model_id) == ("open-webui", "Sea", ["sea"], "m")


def test_librechat_gives_the_newest_branch_of_a_list_or_a_tree(tmp_path):
    asked = {"messageId": "1", "parentMessageId": "0", "isCreatedByUser": True, "text": "Tides?"}
    call = {"type": "tool_call", "tool_call": {"name": "tides", "args": "{}", "output": "6:00"}}
    replies = [
        {"messageId": "2", "parentMessageId": "1", "text": "At noon.", "createdAt": "2026-03-01T12:00:00Z"},
        {"messageId": "3", "parentMessageId": "1", "createdAt": "2026-03-01T12:01:00Z"}
        | {"content": [call, {"type": "text", "text": "At six."}]},
    ]
    for layout in ({"messages": [asked, *replies]}, {"messagesTree": [asked | {"children": replies}]}):
        session = only(write_lines(tmp_path / "chat.json", {"conversationId": "c"} | layout))
        assert [text for _, text in turns(session)] == ["Tides?", "tides({})", "6:00", "At six."]


def test_a_chatgpt_export_does_not_bring_its_uploads_in_as_conversations(tmp_path):
    node = {"message": {"author": {"role": "user"}, "content": {"parts": ["Train on this"]}}}
    (export := tmp_path / "export").mkdir()
    write_lines(export / "conversations.json", [{"id": "chat", "title": "Training", "mapping": {"a": node}}])
    write_lines(export / "training.jsonl", {"messages": [{"role": "user", "content": "an example"}]})
    assert read(tmp_path / shutil.make_archive(export, "zip", export)).ids == ["chat"]


def test_a_responses_log_is_one_conversation_by_its_response_ids(tmp_path):
    call = {"type": "function_call", "call_id": "c", "name": "tides", "arguments": "{}"}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "At six."}]}
    result = {"type": "function_call_output", "call_id": "c", "output": "6:00"}
    log = write_lines(
        tmp_path / "log.jsonl",
        {"input": "Tides?", "response": {"id": "r1", "output": [call]}},
        {"input": [result], "previous_response_id": "r1", "response": {"id": "r2", "output": [answer]}},
    )
    assert [text for _, text in turns(only(log))] == ["Tides?", "tides({})", "6:00", "At six."]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"id": "a", "titel": "x", "messages": [{"role": "user", "content": "hi"}]}, "unknown field `titel`"),
        ({"messages": [{"role": "user", "content": [{"type": "whisper", "text": "hi"}]}]}, "'whisper' is not known"),
        ({"conversations": [{"from": "human", "value": ""}]}, "no message was found"),
    ],
)
def test_words_that_cannot_be_read_are_an_error_that_names_the_cause(tmp_path, record, cause):
    assert cause in read(write_lines(tmp_path / "file.jsonl", record)).errors[0]
