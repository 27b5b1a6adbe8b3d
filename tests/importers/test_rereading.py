"""Files that an earlier release read less well. `reread/retained.jsonl` is what it kept of `reread/files`."""

import json
import shutil

import pytest

from service.wire.requests import BulkChange, NewSession, SessionQuery
from tests.importers.support import SAMPLES, imported, items, log_line, retained, write_lines

FILES = SAMPLES.parent / "reread" / "files"


@pytest.fixture
def ada(connect):
    return connect("ada", operator=True)


@pytest.fixture
def before(ada):
    lines = (FILES.parent / "retained.jsonl").read_text().splitlines()
    ada.publish([NewSession.model_validate_json(line) for line in lines])
    return items(ada)


def listed(client):
    return {item.chat_session_id: item for item in client.every_session(SessionQuery())}


def requests_in(sessions):
    return sorted((item for item in sessions.values() if item.origin == "openai"), key=lambda item: item.message_count)


def test_each_conversation_is_listed_once_and_complete_and_what_was_returned_stays(ada, before):
    events = {item.id: list(ada.events(item.id)) for item in before.values()}
    report = imported(ada, [FILES])

    texts, (first, *later) = retained(ada), requests_in(before)
    assert (report.errors, report.branches, report.added, report.superseded) == (0, 0, 1, 2)
    assert set(listed(ada)) == set(before) - {item.chat_session_id for item in later} | {"helpers/agent-r1"}
    assert texts["deploy"][-2:] == ["Skip the otter region", "key hunter22 loaded\nlast line: the ibis cluster is up\n"]
    assert texts[first.chat_session_id] == ["Book a table", "For whom?", "Card 4242", "When?", "Friday", "Booked."]
    for unchanged in ("trunk", "twig", "retried"):
        assert len(texts[unchanged]) == before[unchanged].message_count
    for id, returned in events.items():
        assert list(ada.events(id))[: len(returned)] == returned

    again = imported(ada, [FILES])
    assert (again.messages, again.superseded, retained(ada)) == (0, 0, texts)


def test_tags_readers_notes_and_redactions_last(ada, connect, before):
    bob, (first, second, _) = connect("bob"), requests_in(before)
    marked = [before["deploy"].id, before["helpers/agent-m1"].id, second.id]
    ada.change(BulkChange(ids=marked, add_tags=["keep"], add_readers=["bob"]))
    for id in marked:
        ada.note(id, "a note", "one")
    ada.redact(before["deploy"].id, text="hunter22")
    ada.redact(second.id, text="4242")
    imported(ada, [FILES])

    shared = listed(bob)
    assert set(shared) == {"deploy", "helpers/agent-m1", "helpers/agent-r1", first.chat_session_id}
    assert all(item.tags == ["keep"] for item in shared.values())
    assert all("note" in [event.kind for event in ada.events(id)] for id in marked)
    shown = json.dumps([event.model_dump() for item in shared.values() for event in bob.events(item.id)])
    assert ("ibis cluster" in shown, "hunter22" in shown, "Card 4242" in shown) == (True, False, False)


def test_a_completed_log_goes_on_growing(ada, before, tmp_path):
    log = shutil.copytree(FILES / "claude", tmp_path / "claude") / "deploy.jsonl"
    for text in ("Thanks", "Deployed."):
        with log.open("a") as file:
            print(json.dumps(log_line(text, sessionId="deploy")), file=file)
        imported(ada, [log])
    assert retained(ada)["deploy"][-2:] == ["Thanks", "Deployed."]
    assert len(retained(ada)["deploy"]) == before["deploy"].message_count + 4


def test_an_edited_branch_does_not_bring_redacted_text_back(ada, tmp_path):
    def chat(reply):
        said = [{"role": "user", "content": "my pin is 9173"}, {"role": "assistant", "content": reply}]
        return write_lines(tmp_path / "chat.jsonl", {"id": "chat", "model": "m", "messages": said})

    imported(ada, [chat("Noted.")])
    ada.redact(items(ada)["chat"].id, text="9173")
    assert imported(ada, [chat("9173 it is.")]).branches == 1
    (branch,) = (item for name, item in items(ada).items() if name != "chat")
    assert [event.content for event in ada.events(branch.id)] == ["my pin is [redacted]", "[redacted] it is."]
