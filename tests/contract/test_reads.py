from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.contract.support import WAYS, failure, read_prefix, retained
from tests.harness import session


def told(events):
    return [event.get("content") or event.get("note") or event["context"]["approvals"] for event in events]


@pytest.fixture
def mixed(ada):
    (one,) = ada.publish(session("mixed", "m1", "m2", "m3", context={"approvals": "c0"}))
    ada.note(one, "n1", "1")
    ada.patch(one, context={"approvals": "c1"}, title="kelp")
    ada.note(one, "n2", "2")
    ada.publish(session("mixed", "m4", "m5", from_=4), session("other", "kelp"))
    ada.note(one, "n3", "3")
    return one


@pytest.mark.parametrize("limit", [1, 2, 3, 9])
def test_pages_hold_every_event_once_in_commit_order(ada, mixed, limit):
    events, _ = read_prefix(ada, mixed, limit)
    assert told(events) == ["m1", "m2", "m3", "n1", "c1", "n2", "m4", "m5", "n3"]
    assert len({event["id"] for event in events}) == 9
    assert [event["sequence"] for event in events] == [1, 1, 1, 2, 3, 4, 5, 5, 6]
    assert ("pageNextAfter" in ada.read(mixed, limit=limit)) == (limit < 9)


def test_position_starts_at_a_message(ada, mixed):
    assert told(read_prefix(ada, mixed, 2, position=3)[0]) == ["m3", "n1", "c1", "n2", "m4", "m5", "n3"]
    assert told(read_prefix(ada, mixed, 2, position=4)[0]) == ["m4", "m5", "n3"]


def test_a_prefix_keeps_its_events_and_context_and_a_poll_gets_the_rest(ada, mixed):
    first, whole = ada.read(mixed, limit=1), ada.read(mixed)
    idle = ada.read(mixed, after=first["resumeAfter"])
    assert (idle["events"], idle["resumeAfter"], "pageNextAfter" in idle) == ([], first["resumeAfter"], False)
    ada.patch(mixed, context={"approvals": "c2"})
    ada.publish(session("mixed", "m6", from_=6))
    ada.note(mixed, "n4", "4")
    again = ada.read(mixed, through=first["snapshotThrough"])
    assert again | {"session": None} == whole | {"session": None}
    polled = ada.read(mixed, after=first["resumeAfter"])
    assert (told(polled["events"]), polled["context"]) == (["c2", "m6", "n4"], {"approvals": "c2"})


def test_a_bad_read_names_its_parameter(ada, mixed):
    page, listed = ada.read(mixed, limit=1), ada.search("kelp", scope="titles", limit=1)
    foreign = ada.read(ada.list(chatSessionId="other")["items"][0]["id"])["resumeAfter"]
    for params in (
        {"after": foreign},
        {"through": foreign},
        {"after": listed["nextCursor"]},
        {"after": ada.list(limit=1)["nextCursor"]},
        {"after": page["pageNextAfter"][:-2]},
        {"after": ""},
        {"after": "é"},
        {"after": page["resumeAfter"], "through": page["pageNextAfter"]},
        {"position": 1, "after": page["pageNextAfter"]},
        {"position": 0},
        {"position": 6},
        {"limit": 201},
        {"cursor": "x"},
    ):
        failure(ada.request("GET", f"/sessions/{mixed}", params=params), 400, naming=next(iter(params)))


def test_reads_change_no_retained_table(ada, mixed):
    root = ada.call("POST", "/sessions", json={"chatSessionId": "root"})["id"]
    before = retained(ada.project)
    read_prefix(ada, mixed, 2)
    ada.request("GET", f"/sessions/{root}")
    ada.catch_up()
    assert all(ada.walk(**way, limit=1) for way in WAYS.values())
    assert retained(ada.project) == before


def test_a_reader_paging_and_polling_beside_writers_sees_each_event_once(ada, bob):
    (one,) = ada.publish(session("live", "m1", visibility="project"))
    writers = [
        lambda n: ada.publish(session("live", f"m{2 * n}", f"m{2 * n + 1}", from_=2 * n)),
        lambda n: ada.patch(one, context={"approvals": f"c{n}"}),
        lambda n: ada.note(one, f"hers{n}", str(n)),
        lambda n: bob.note(one, f"n{n}", str(n)),
    ]
    with ThreadPoolExecutor(4) as threads:
        writing = [threads.submit(list, map(write, range(1, 41))) for write in writers]
        seen, resume = read_prefix(bob, one, 3)
        finished = False
        while not finished:
            finished = all(writer.done() for writer in writing)
            events, resume = read_prefix(bob, one, 3, after=resume)
            seen += events
    assert all(writer.result() for writer in writing)
    assert len(seen) == 81 + 40 + 40
    assert seen == read_prefix(bob, one, 200)[0]
