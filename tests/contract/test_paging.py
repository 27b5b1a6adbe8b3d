"""The six paging rules, both ways: what must restart a traversal does, and nothing else does."""

import pytest

from service.access import cursors
from service.access.keys import Caller
from tests.contract.support import WAYS, another_api, at_once, failure, project_number, through
from tests.harness import session, source_ids

SET = ["s0", "s1", "s2", "s3", "s4", "s5"]
MINUTE = 60_000
LISTED = {"visibility": "project", "tags": ["kept"], "metadata": {"repo": "api"}, "origin": "shop", "modelId": "gpt-4"}


def dated(source_id, text="kelp", **fields):
    return session(source_id, {"role": "user", "content": text, "at": 1000}, **LISTED | fields)


class Scene:
    """Bob pages through Ada's sessions. They tie in score and in activity, so they come in the order of `SET`."""

    def __init__(self, ada, bob):
        self.ada, self.bob = ada, bob
        sent = [dated(name, "plain", title="kelp") for name in SET]
        for one in sent:
            one["messages"].append({"role": "assistant", "content": "kelp", "at": 1000})
        sent += [dated("private", visibility="private"), dated("archived", status="archived")]
        sent += [dated("other", "plain"), dated("filtered out", startedAt=9000)]
        sent.append(session("unopened", {"role": "system", "content": "plain", "at": 1}, **LISTED))
        sent.append(dated("untagged", tags=[]))
        self.ids = dict(zip((one["chatSessionId"] for one in sent), ada.publish(*sent), strict=True))
        self.root = ada.call("POST", "/sessions", json=session("root", **LISTED, startedAt=1))["id"]

    def begin(self, way):
        self.bob.catch_up()
        self.params = way | {"startedBefore": 5000, "tag": "kept", "meta.repo": "api", "limit": 2}
        self.first = self.bob.list(**self.params)
        assert source_ids(self.first) == SET[:2]

    def next_page(self):
        self.bob.catch_up()
        return self.bob.try_list(**self.params, cursor=self.first["nextCursor"])

    def patch(self, name, **fields):
        return self.ada.patch(self.ids[name], **fields)

    def delete(self, name):
        return self.ada.delete(self.ids[name])

    def append(self, name, text="kelp kelp kelp"):
        return self.ada.publish(session(name, text, from_=3 if name in SET else 2))

    def admit_root(self):
        history = {"total": 1, "messages": dated("")["messages"]}
        return self.ada.call("POST", f"/sessions/{self.root}/history", json=history)


@pytest.fixture
def scene(ada, bob):
    return Scene(ada, bob)


RESTARTING = {
    "a served session is deleted": lambda s: s.delete("s0"),
    "an unserved session is deleted": lambda s: s.delete("s5"),
    "a served session is archived": lambda s: s.patch("s1", status="archived"),
    "an unserved session is made private": lambda s: s.patch("s5", visibility="private"),
    "a session is shared": lambda s: s.patch("private", readers=["bob"]),
    "a session is made active": lambda s: s.patch("archived", status="active"),
    "one leaves and one joins": lambda s: (s.delete("s4"), s.patch("private", visibility="project")),
    "a tag is taken off": lambda s: s.ada.call("DELETE", f"/sessions/{s.ids['s4']}/tags/kept"),
    "a tag is put on": lambda s: s.bob.tag(s.ids["untagged"], "kept"),
    "metadata is replaced": lambda s: s.patch("s0", metadata={"repo": "web"}),
    "a filter's value is redacted": lambda s: s.ada.redact(s.ids["s4"], text="api"),
    "a session is recreated": lambda s: (s.delete("s4"), s.ada.publish(dated("s4", recreate=True))),
}
HARMLESS = {
    "new sessions": lambda s: (
        s.ada.publish(dated("new"), session("now", "kelp", visibility="project")),
        s.admit_root(),
    ),
    "changes to a new session": lambda s: (
        s.ada.patch(*s.ada.publish(dated("new", visibility="private")), visibility="project", title="kelp"),
        s.ada.delete(*s.ada.publish(dated("brief"))),
    ),
    "messages that move scores and activity": lambda s: (s.append("s5"), s.append("s3"), s.append("s0", "x " * 20_000)),
    "messages that would make a match": lambda s: (s.append("other"), s.append("unopened")),
    "such messages and then changes": lambda s: [
        (s.append(name), s.patch(name, title="renamed", readers=["cy"])) for name in ("other", "unopened")
    ],
    "notes, locks and contexts": lambda s: (
        s.bob.note(s.ids["s3"], "kelp"),
        s.patch("s4", lockReason="ended", context={"approvals": []}),
    ),
    "changes that are undone": lambda s: (
        [s.patch("s3", status=status) for status in ("archived", "active")],
        [s.patch("private", readers=readers) for readers in (["bob"], [])],
        [s.patch("s4", title=title) for title in ("gone", "kelp")],
    ),
    "other tags, metadata and redactions": lambda s: (
        s.bob.tag(s.ids["s3"], "other"),
        s.patch("s4", metadata={"repo": "api", "branch": "main"}),
        s.ada.redact(s.ids["private"], text="kelp"),
        s.ada.redact(s.ids["s5"], text="plain"),
    ),
    "changes that keep a session in": lambda s: s.patch("s3", visibility="private", readers=["bob"], title="more kelp"),
    "changes that keep a session out": lambda s: (
        s.patch("private", readers=["cy"], title="kelp"),
        s.patch("archived", visibility="private", status="active"),
        s.delete("private"),
        s.delete("filtered out"),
    ),
}


@pytest.mark.parametrize("change", RESTARTING)
def test_a_change_to_the_set_restarts_a_traversal(scene, way, change):
    scene.begin(way)
    RESTARTING[change](scene)
    failure(scene.next_page(), 409, reason="set_changed")


@pytest.mark.parametrize(("name", "value"), [("origin", "shop"), ("modelId", "gpt-4")])
@pytest.mark.parametrize("erasing", ["deletion", "redaction"])
def test_erasing_the_only_value_by_which_a_session_was_listed_restarts_a_traversal(ada, way, name, value, erasing):
    *_, last = ada.publish(*map(dated, SET))
    ada.catch_up()
    params = way | {name: value, "limit": 2}
    cursor = ada.list(**params)["nextCursor"]
    ada.delete(last) if erasing == "deletion" else ada.redact(last, text=value)
    failure(ada.try_list(**params, cursor=cursor), 409, reason="set_changed")


@pytest.mark.parametrize("change", HARMLESS)
def test_nothing_else_disturbs_a_traversal(scene, way, change):
    scene.begin(way)
    HARMLESS[change](scene)
    second = scene.next_page().json()
    assert second["snapshot"] == scene.first["snapshot"]
    assert second.get("total") == scene.first.get("total")
    assert scene.bob.walk(scene.first, **scene.params) == SET + ([] if way else ["other", "unopened"])


@pytest.mark.parametrize(("name", "title"), [("s0", "gone"), ("s5", None), ("other", "kelp"), ("unopened", "kelp")])
def test_a_title_changes_the_set_of_a_title_search_alone(scene, way, name, title):
    scene.begin(way)
    scene.patch(name, title=title)
    assert scene.next_page().status_code == (409 if way.get("scope") == "titles" else 200)


def test_a_redaction_restarts_a_search_that_had_matched_by_the_text(scene, search):
    scene.begin(search)
    scene.ada.redact(scene.ids["s4"], text="kelp")
    failure(scene.next_page(), 409, reason="set_changed")


def test_a_change_to_a_session_that_does_not_match_disturbs_no_search(scene, search):
    scene.begin(search)
    scene.delete("other")
    assert source_ids(scene.next_page().json()) == SET[2:4]


def test_a_session_admitted_after_the_ceiling_is_in_a_fresh_search(scene, way):
    scene.begin(way)
    scene.admit_root()
    assert "root" not in scene.bob.walk(scene.first, **scene.params)
    scene.bob.catch_up()
    assert "root" in scene.bob.walk(**scene.params)


def test_repeating_a_request_repeats_its_page_and_the_limit_may_change(scene, search):
    scene.begin(search)
    second = scene.next_page().json()
    rest = scene.bob.list(**scene.params | {"limit": 4, "minSequence": 1}, cursor=scene.first["nextCursor"])
    assert (source_ids(rest), "nextCursor" in rest) == (SET[2:], False)
    assert scene.next_page().json() == second


def test_a_cursor_is_bound_to_its_query_filters_and_member(installation, scene, way):
    scene.begin(way)
    cursor = scene.first["nextCursor"]
    others = [{"q": "plain"}, {"status": "archived"}, {"startedBefore": 5001}, {"sourceType": "direct"}]
    others += [{"cursor": cursor[:n] + "AB"[cursor[n] == "A"] + cursor[n + 1 :]} for n in range(len(cursor))]
    others += [{"cursor": cursor[:-1]}, {"cursor": cursor + "="}]
    others += [other for other in WAYS.values() if other and other != way]
    others += [{"match": "any"}, {"exclude": "x"}, {"sort": "recent"}] if way else []
    for other in others:
        failure(scene.bob.try_list(**scene.params | {"cursor": cursor} | other), 400, naming="cursor")
    for member in (scene.ada, installation.project().member("bob")):
        failure(member.try_list(**scene.params, cursor=cursor), 400, naming="cursor")


def test_another_worker_and_a_restart_disturb_no_traversal(installation, scene):
    scene.bob.catch_up()
    with another_api(installation) as api:
        elsewhere = through(api, scene.bob)
        begun = [(way, elsewhere.list(**way, limit=2), scene.bob.walk(**way)) for way in WAYS.values()]
        api.stop()
        api.start()
        installation.wait_until_ready(api.url)
        for way, first, expected in begun:
            assert elsewhere.walk(first, **way, limit=2) == scene.bob.walk(first, **way, limit=2) == expected


def test_a_search_expires_after_30_idle_minutes_and_use_renews_it(installation, scene, search):
    def idle(minutes):
        statement = "UPDATE traversals SET used_at = used_at - $2 WHERE project = $1"
        installation.sql(statement, project_number(scene.bob.project), minutes * MINUTE)
        return scene.next_page()

    scene.begin(search)
    assert idle(29).status_code == idle(29).status_code == 200
    failure(idle(31), 409, reason="cursor_expired")


def test_a_feed_expires_after_30_idle_minutes(installation, scene):
    def after(minutes):
        purpose = ("feed", ("bob", ["active"], "[]"))
        started_at, issued_at, *place = cursors.unseal(signer, purpose, cursor, lambda *values: values)
        older = cursors.seal(signer, purpose, (started_at, issued_at - minutes * MINUTE, *place))
        return scene.bob.try_list(cursor=older)

    # The feed keeps its time in the cursor, so only a cursor signed anew can be an old one.
    ((secret,),) = installation.sql("SELECT secret FROM installation")
    signer = Caller._make([None] * len(Caller._fields))
    signer = signer._replace(project=project_number(scene.bob.project), cursor_secret=secret)
    cursor = scene.bob.list(limit=1)["nextCursor"]
    assert after(29).status_code == 200
    failure(after(31), 409, reason="cursor_expired")


def test_a_search_is_crowded_out_by_1000_newer_ones_of_the_same_member(installation, scene):
    scene.begin(WAYS["titles"])
    hers = scene.ada.list(q="kelp", limit=1)
    at_once(lambda _: [scene.bob.list(q="kelp", limit=1) for _ in range(333)], range(3))
    assert scene.next_page().status_code == 200
    scene.bob.list(q="kelp", limit=1)
    failure(scene.next_page(), 409, reason="cursor_expired")
    assert scene.ada.try_list(q="kelp", cursor=hers["nextCursor"]).status_code == 200
