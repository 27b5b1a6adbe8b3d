import pytest

from service.access import admin
from tests.contract.support import SEARCHES, WAYS, failure, try_note
from tests.harness import Member, session, source_ids


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer bsk_unknown", "Basic {key}", "{key}", "Bearer {key}x"])
def test_a_request_without_a_known_bearer_key_is_a_401(installation, ada, header):
    headers = {} if header is None else {"authorization": header.format(key=ada.key)}
    for path in ("/api/v1/projects", f"{ada.base}/sessions"):
        failure(installation.http.get(path, headers=headers), 401)


def test_a_key_is_stored_only_as_a_hash(installation, ada):
    stored = repr(installation.sql("SELECT * FROM keys"))
    assert ada.project.id in repr(installation.admin(admin.list_keys))
    assert ada.key.removeprefix("bsk_") not in stored


def test_a_key_lists_its_own_project_alone(installation, ada):
    installation.project().key()
    (listed,) = installation.http.get("/api/v1/projects", headers={"authorization": f"Bearer {ada.key}"}).json()[
        "items"
    ]
    assert listed.keys() == {"id", "name", "createdAt", "updatedAt"}
    assert listed["id"] == listed["name"] == ada.project.id


def test_nothing_crosses_projects(installation, ada, way):
    twin = installation.project().member("ada", operator=True)
    (ours,) = ada.publish(session("ours", "kelp", visibility="project"))
    twin.publish(session("theirs", "kelp", visibility="project"))
    twin.catch_up()
    assert source_ids(twin.list(**way)) == ["theirs"]
    failure(twin.request("GET", f"/sessions/{ours}"), 404)
    failure(Member(ada.project, "ada", twin.key).try_list(**way), 404)


@pytest.mark.parametrize(("lost", "status"), [("key", 401), ("membership", 401), ("share", 404)])
def test_a_revocation_fails_the_very_next_page_poll_and_note_retry(installation, ada, bob, lost, status):
    shared, _ = ada.publish(*(session(name, "kelp", "more", readers=["bob"]) for name in "ab"))
    bob.note(shared, "a note")
    bob.catch_up()
    page = bob.read(shared, limit=1)
    listings = [way | {"cursor": bob.list(**way, limit=1)["nextCursor"]} for way in WAYS.values()]
    {
        "key": lambda: installation.admin(admin.revoke_key, bob.key),
        "membership": lambda: installation.admin(admin.remove_member, ada.project.id, "bob"),
        "share": lambda: ada.patch(shared, readers=[]),
    }[lost]()
    for params in (
        {"after": page["pageNextAfter"], "through": page["snapshotThrough"]},
        {"after": page["resumeAfter"]},
    ):
        failure(bob.request("GET", f"/sessions/{shared}", params=params), status)
    failure(try_note(bob, shared), status)
    assert {bob.try_list(**params).status_code for params in listings} == {409 if lost == "share" else 401}


@pytest.mark.parametrize("way", SEARCHES)
def test_a_key_that_has_just_searched_is_checked_again_for_its_next_search(installation, ada, way):
    ada.publish(session("one", "kelp"))
    assert [ada.list(**SEARCHES[way])["total"] for _ in range(2)] == [1, 1]
    installation.admin(admin.revoke_key, ada.key)
    failure(ada.try_list(**SEARCHES[way]), 401)
    failure(ada.try_list(**SEARCHES[way], limit="many"), 401)


def test_a_sign_in_ticket_is_no_key_and_becomes_one_once(installation, project):
    ticket = project.key(ticket=True)
    failure(Member(project, "ada", ticket).try_list(), 401)
    key = installation.http.post("/api/v1/sign-ins", json={"ticket": ticket}).json()["key"]
    assert Member(project, "ada", key).list()["items"] == []
    for used in (ticket, key):
        failure(installation.http.post("/api/v1/sign-ins", json={"ticket": used}), 401)


def test_an_impersonating_key_has_the_feed_and_title_search_and_nothing_else(project, ada, bob):
    (own,) = ada.publish(session("own", "kelp"))
    bob.publish(session("hidden", "kelp"))
    support = project.member("ada", operator=True, publisher=True, impersonated_by="support")
    support.catch_up()
    assert source_ids(support.list()) == source_ids(support.list(q="kelp")) == ["own"]
    for response in (
        support.try_list(q="kelp", scope="transcripts"),
        support.try_list(q="", scope="transcripts"),
        support.try_publish(session("new", "kelp")),
        support.request("POST", "/sessions", json={"chatSessionId": "root"}),
        support.request("POST", f"/sessions/{own}/history", json={"total": 0, "messages": []}),
        support.request("GET", f"/sessions/{own}"),
        support.request("PATCH", f"/sessions/{own}", json={"title": "new"}),
        support.request("DELETE", f"/sessions/{own}"),
        try_note(support, own),
    ):
        failure(response, 403)


def test_session_tools_are_for_operators_until_the_project_opens_them(installation, project):
    member, support = project.member("ada"), project.member("ada", impersonated_by="support")
    (own,) = member.publish(session("own", "kelp"))
    for to_all in (None, True, False):
        if to_all is not None:
            installation.admin(admin.open_session_tools, project.id, to_all=to_all)
        assert member.read(own)["capabilities"] == {"recordNote": bool(to_all)}
        assert try_note(member, own).status_code == (200 if to_all else 403)
        failure(try_note(support, own), 403)


def test_signing_out_revokes_the_key_of_a_sign_in_link_and_no_other(installation, project, ada):
    signed_in = installation.http.post("/api/v1/sign-ins", json={"ticket": project.key("ada", ticket=True)}).json()[
        "key"
    ]
    for key, status in ((signed_in, 401), (ada.key, 200)):
        headers = {"authorization": f"Bearer {key}"}
        assert installation.http.delete("/api/v1/sign-ins/current", headers=headers).status_code == 200
        assert installation.http.get("/api/v1/me", headers=headers).status_code == status
