import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.contract.support import WAYS, failure, retained, try_note
from tests.harness import session, source_ids

# Some of these names look like the terms that the engine form is made of.
NAMES = ["ada", "Ada", "ada b", "active", "active ada", "é'\"{,}"]
STATUSES = ["active", "archived"]
ACCESS = st.fixed_dictionaries(
    {
        "visibility": st.sampled_from(["private", "project"]),
        "readers": st.lists(st.sampled_from(NAMES), max_size=3),
        "status": st.sampled_from(STATUSES),
    }
)


def writes(member, session_id):
    history = {"total": 1, "messages": [{"role": "user", "content": "kelp"}]}
    return [
        member.request("PATCH", f"/sessions/{session_id}", json={"title": "taken"}),
        member.request("POST", f"/sessions/{session_id}/history", json=history),
        member.request("DELETE", f"/sessions/{session_id}"),
    ]


def test_the_sql_form_and_the_engine_form_of_the_rule_agree(project):
    source, members = project.member("source", publisher=True), [project.member(name) for name in NAMES]
    runs = iter(range(1000))

    @settings(max_examples=8)
    @given(st.lists(st.tuples(st.sampled_from(NAMES), ACCESS, st.none() | ACCESS), min_size=6, max_size=10))
    def check(described):
        run = f"run{next(runs)}"
        sent = [
            session(f"{run}-{index}", "kelp", owner=owner, modelId=run, **access)
            for index, (owner, access, _) in enumerate(described)
        ]
        by_id = dict(zip(source.publish(*sent), sent, strict=True))
        for (session_id, one), (_, _, changed) in zip(by_id.items(), described, strict=True):
            if changed:
                source.patch(session_id, **changed)
                one |= changed
        source.catch_up()
        for member in members:
            readable = {
                session_id
                for session_id, one in by_id.items()
                if one["visibility"] == "project" or member.name in (one["owner"], *one["readers"])
            }
            assert {one for one in by_id if member.request("GET", f"/sessions/{one}").status_code == 200} == readable
            for status in STATUSES:
                expected = sorted(one for one in readable if by_id[one]["status"] == status)
                for way in WAYS.values():
                    page = member.list(**way, status=status, modelId=run)
                    assert sorted(item["id"] for item in page["items"]) == expected
                    assert page.get("total", len(expected)) == len(expected)

    check()


def test_a_session_is_private_by_default_even_from_operators_publishers_and_participants(project, ada, bob, way):
    context = {"participants": [{"id": "bob"}], "linkDecisions": [{"member": "bob", "decision": "allow"}]}
    (private,) = ada.publish(session("private", "kelp", context=context))
    ada.catch_up()
    assert [item["visibility"] for item in ada.list(**way)["items"]] == ["private"]
    for other in (bob, project.member("source", publisher=True, operator=True)):
        assert other.list(**way)["items"] == []
        failure(other.request("GET", f"/sessions/{private}"), 404)


@pytest.mark.parametrize("source_type", ["scenario", "eval", "swarm"])
def test_other_source_types_are_the_whole_projects_and_cannot_be_made_private(ada, bob, source_type):
    (one,) = ada.publish(session("one", "kelp", sourceType=source_type))
    assert bob.read(one)["session"]["visibility"] is None
    for response in (
        ada.try_publish(session("two", "kelp", sourceType=source_type, visibility="private")),
        ada.try_publish(session("one", "kelp", "more", visibility="private")),
        ada.request("PATCH", f"/sessions/{one}", json={"visibility": "private"}),
    ):
        failure(response, 400, naming="visibility")


def test_missing_unreadable_unadmitted_deleted_and_foreign_sessions_are_one_404(installation, ada, bob):
    (unreadable,) = ada.publish(session("private", "kelp"))
    readable, deleted = bob.publish(session("own", "kelp"), session("deleted", "kelp"))
    bob.delete(deleted)
    root = bob.call("POST", "/sessions", json={"chatSessionId": "root"})["id"]
    (foreign,) = installation.project().member("bob").publish(session("foreign", "kelp"))
    ids = [unreadable, deleted, root, foreign, readable[:8] + "0" * 16, "f" * 24, "nonsense"]
    answers = [bob.request("GET", f"/sessions/{one}", params=params) for one in ids for params in ({}, {"after": "x"})]
    answers += [try_note(bob, one) for one in ids]
    answers += [response for one in ids if one != root for response in writes(bob, one)]
    failure(answers[0], 404)
    assert len({answer.text for answer in answers}) == 1


def test_an_unreadable_match_changes_no_total_and_no_match_mode(ada, bob, search):
    def answers():
        bob.catch_up()
        pages = [bob.list(**search | {"q": q}) for q in ("harbour", "harbour zebra", "zebra")]
        return [(source_ids(page), page["total"], page["matchMode"], page["snapshot"]["setHash"]) for page in pages]

    bob.publish(session("own", "harbor"))
    before = answers()
    ada.publish(session("private", "harbour zebra"))
    assert answers() == before


def test_a_reader_may_not_write(ada, bob):
    ids = ada.publish(session("shared", "kelp", visibility="project"), session("room", "kelp", readers=["bob"]))
    before = retained(ada.project)
    for response in (*writes(bob, ids[0]), *writes(bob, ids[1]), bob.try_publish(session("new", "x", owner="ada"))):
        failure(response, 403)
    assert retained(ada.project) == before


def test_a_source_id_is_unique_per_owner(ada, bob):
    assert ada.publish(session("same", "hers")) != bob.publish(session("same", "his"))


def test_only_the_owner_is_told_the_readers(ada, bob):
    (room,) = ada.publish(session("room", "kelp", readers=["bob", "cy"]))
    assert ada.read(room)["session"]["readers"] == ["bob", "cy"]
    assert "readers" not in bob.read(room)["session"]


@pytest.mark.parametrize(("visibility", "status"), [("private", 404), ("project", 403)])
def test_a_publisher_writes_only_to_sessions_that_a_publisher_created(project, ada, visibility, status):
    source = project.member("source", publisher=True)
    (own,) = ada.publish(session("own", "kelp", visibility=visibility))
    for response in (*writes(source, own), source.try_publish(session("own", "kelp", "more", owner="ada"))):
        failure(response, status)


def test_access_to_a_publishers_session_is_a_publishers_alone_to_change(project, ada, bob):
    source, other_source = project.member("source", publisher=True), project.member("other", publisher=True)
    (one,) = source.publish(session("one", "kelp", owner="ada"))
    failure(source.request("GET", f"/sessions/{one}"), 404)
    ada.patch(one, title="mine")
    for access in ({"visibility": "project"}, {"readers": ["bob"]}):
        failure(ada.request("PATCH", f"/sessions/{one}", json=access), 403)
    other_source.patch(one, readers=["bob"])
    assert bob.read(one)["session"]["title"] == "mine"
