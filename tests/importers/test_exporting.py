"""An export is complete, and importing it gives the same sessions."""

import io
import json
from functools import partial

from backscroll.client import Client
from backscroll.importers.exporting import write_sessions
from backscroll.importers.model import fingerprint
from service.wire import limits
from service.wire.requests import NewMessage, SessionPatch, SessionQuery
from tests.importers.support import SAMPLES, imported, items, native, write_lines


def list_ids(client, query):
    return [item.id for item in client.every_session(query.replace(status="all"))]


def exported(connect):
    output = io.BytesIO()
    with connect() as client:
        assert all(write_sessions(connect, list_ids(client, SessionQuery()), output))
    return sorted(output.getvalue().splitlines(keepends=True))


def test_an_export_imported_by_a_publisher_exports_the_same(installation, project, connect, tmp_path):
    described = {
        "sourceType": "scenario",
        "parentRef": {"kind": "scenario", "scenarioId": "s", "label": None},
        "context": {"participants": ["bob"]},
        "owner": "bob",
        "synthetic": True,
        "lockReason": "done",
    }
    records = [
        native("long", *map(str, range(450)), owner="bob", visibility="project"),
        native("run", "\x1b[31m\u2028", **described),
        native("room", "x", readers=["bob"]),
        native("hidden", "x", owner="bob"),
    ]
    imported(connect("ada", publisher=True), [SAMPLES, write_lines(tmp_path / "f", *records)])
    operator = connect("ada", operator=True)
    operator.note(items(operator)["long"].id, "A private note", "1")

    lines = exported(partial(Client, installation.url, project.key("ada")))
    sessions = {session["id"]: session for session in map(json.loads, lines)}
    assert sessions.keys() == items(operator).keys() >= {"n-2", "room"} and "hidden" not in sessions
    assert [message["content"] for message in sessions["long"]["messages"]] == list(map(str, range(450)))
    assert sessions["run"].items() >= described.items()

    (tmp_path / "export").write_bytes(b"".join(lines))
    connect_there = partial(Client, installation.url, installation.project().key("ada", publisher=True))
    with connect_there() as there:
        assert imported(there, [tmp_path / "export"]).errors == 0
    assert exported(connect_there) == lines


def test_listing_completes_though_every_page_is_followed_by_a_change(ada, connect, tmp_path, monkeypatch):
    records = [native(str(number), "word", startedAt=1_000 + number // 2) for number in range(40)]
    imported(ada, [write_lines(tmp_path / "f", *records)])
    ids = {item.id for item in items(ada).values()}
    monkeypatch.setattr(limits, "PAGE_SIZE", 4)
    writer, restless, sessions = connect("ada"), items(ada)["20"].id, ada.sessions
    changes = []

    def disturbed(query):
        page = sessions(query)
        changes.append("active" if len(changes) % 2 else "archived")
        writer.patch(restless, SessionPatch(status=changes[-1]))
        assert len(changes) < 1_000
        return page

    monkeypatch.setattr(ada, "sessions", disturbed)
    for query in (SessionQuery(), SessionQuery(q="word", scope="transcripts")):
        listed = list_ids(ada, query)
        assert len(listed) == len(set(listed)) and set(listed) | {restless} == ids


def test_a_search_does_not_take_looser_matches_from_the_archive(ada, tmp_path):
    records = [native("both", "sushi berkeley"), native("one", "sushi oakland", status="archived")]
    imported(ada, [write_lines(tmp_path / "f", *records)])
    assert list_ids(ada, SessionQuery(q="sushi berkeley", scope="transcripts")) == [items(ada)["both"].id]


def test_a_session_deleted_after_it_was_listed_is_passed_over(installation, project, ada, tmp_path):
    imported(ada, [write_lines(tmp_path / "f", native("a", "x"), native("b", "x"))])
    ids, output = [items(ada)[id].id for id in "ab"], io.BytesIO()
    ada.delete(ids[0])
    assert list(write_sessions(partial(Client, installation.url, project.key("ada")), ids, output)) == [False, True]
    assert json.loads(output.getvalue())["id"] == "b"


def test_very_large_messages_are_imported_once_and_exported_whole(installation, project, ada, tmp_path):
    texts = ["first", '😀 "quoted" \\ é\n' * 400_000, "last"]
    path = write_lines(tmp_path / "f", {"status": "active", "messages": native("", *texts)["messages"]})
    assert [imported(ada, [path]).messages for _ in range(2)] == [3, 0]

    (line,) = map(json.loads, exported(partial(Client, installation.url, project.key("ada"))))
    assert [message["content"] for message in line["messages"]] == texts
    assert line["id"] == fingerprint(NewMessage("user", text) for text in texts)
