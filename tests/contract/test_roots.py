import pytest

from tests.contract.support import WAYS, at_once, contents, failure, retained
from tests.harness import session, source_ids


def register(member, *tail, **fields):
    return member.call("POST", "/sessions", json=session("root", *tail, **fields))["id"]


def import_history(member, root, count, total=None, word="kelp"):
    messages = session("", *(f"{word} {n}" for n in range(count)))["messages"]
    return member.request("POST", f"/sessions/{root}/history", json={"total": total or count, "messages": messages})


def listings(member):
    member.catch_up()
    return [source_ids(member.list(**way)) for way in WAYS.values()]


def test_a_root_is_unavailable_until_its_history_admits_it_and_then_grows_freely(ada):
    root = register(ada, title="kelp", context={"participants": ["ada"]})
    assert register(ada) == root
    assert listings(ada) == [[]] * 3
    assert import_history(ada, root, 100).json() == {"sequence": ada.head}
    assert listings(ada) == [["root"]] * 3
    assert ada.publish(session("root", *["more"] * 150, from_=101)) == [root]
    assert contents(ada, root) == [f"kelp {n}" for n in range(100)] + ["more"] * 150
    assert ada.read(root)["context"] == {"participants": ["ada"]}


@pytest.mark.parametrize(
    ("tail", "count", "total", "status", "reason"),
    [
        ((), 101, 101, 409, "history_too_long"),
        ((), 2, 3, 400, None),
        ((), 3, 2, 400, None),
        ((), 0, 0, 400, None),
        (("kelp 2",), 3, 3, 409, "partial_root"),
    ],
)
def test_a_refused_history_changes_nothing(ada, tail, count, total, status, reason):
    root = register(ada, *tail, from_=3 if tail else None)
    before = retained(ada.project)
    failure(import_history(ada, root, count, total), status, reason=reason)
    assert retained(ada.project) == before
    failure(ada.request("GET", f"/sessions/{root}"), 404)
    failure(ada.try_publish(session("root", "x", from_=4)), 409, reason="history_required")
    assert listings(ada) == [[]] * 3


def test_a_history_can_be_retried_but_not_replaced(ada):
    root = register(ada)
    assert {response.json()["sequence"] for response in at_once(lambda _: import_history(ada, root, 3), "1234")} == {2}
    failure(import_history(ada, root, 3, word="other"), 409, reason="position_conflict")
    assert contents(ada, root) == ["kelp 0", "kelp 1", "kelp 2"]


@pytest.mark.parametrize("tail", [(), ("tail",)])
def test_deleting_an_unadmitted_root_frees_its_source_id(ada, tail):
    ada.delete(register(ada, *tail, from_=5 if tail else None))
    assert contents(ada, *ada.publish(session("root", "anew"))) == ["anew"]


def test_a_root_does_not_bring_a_deleted_session_back(ada):
    ada.delete(*ada.publish(session("root", "x")))
    failure(ada.request("POST", "/sessions", json=session("root")), 409, reason="deleted")


def test_a_change_to_a_root_holds_once_it_is_admitted(ada, bob):
    root = register(ada, visibility="project")
    ada.patch(root, visibility="private", context={"approvals": [1]})
    import_history(ada, root, 1)
    assert listings(bob) == [[]] * 3
    page = ada.read(root)
    assert (page["context"], len(page["events"])) == ({"approvals": [1]}, 1)


@pytest.mark.parametrize(("stated", "started_at"), [({}, 1_000), ({"startedAt": 500}, 500)])
def test_a_root_starts_with_its_first_message_unless_it_said_when(ada, stated, started_at):
    root = ada.call("POST", "/sessions", json={"chatSessionId": "old"} | stated)["id"]
    history = {"total": 1, "messages": [{"role": "user", "content": "hello", "at": 1_000}]}
    ada.call("POST", f"/sessions/{root}/history", json=history)
    assert ada.read(root)["session"]["startedAt"] == started_at
