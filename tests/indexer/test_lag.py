"""What holds while the indexer is stopped."""

from contextlib import contextmanager
from itertools import product

import pytest

from service.access import keys
from service.search import listing, pages
from service.sessions.items import View
from service.wire.queries import SessionQuery
from tests.contract.support import SEARCHES, WAYS, at_once, failure
from tests.harness import eventually, session, source_ids
from tests.indexer.support import with_stores

CHANGES = {
    "revoked": ({"readers": ["bob"]}, {"readers": []}),
    "made private": ({"visibility": "project"}, {"visibility": "private"}),
    "archived": ({"visibility": "project"}, {"status": "archived"}),
    "shared": ({}, {"readers": ["bob"]}),
    "restored": ({"visibility": "project", "status": "archived"}, {"status": "active"}),
}
STAYING = [f"stays {n}" for n in range(3)]


@contextmanager
def indexing(installation):
    """Run another indexer for a while."""
    indexer = installation.process("brief", "indexer")
    indexer.start()
    try:
        yield
    finally:
        indexer.stop()


@pytest.fixture(scope="module")
def behind(installation):
    """Yield Bob and the first pages that he had before the changes that the index has not seen."""
    project = installation.project()
    ada, bob = project.member("ada"), project.member("bob")
    ids = ada.publish(*(session(name, "kelp", **before) for name, (before, _) in CHANGES.items()))
    ada.publish(*(session(name, "kelp harbor", visibility="project") for name in STAYING))
    # More than a first page orders, and the best matches of all.
    doomed = ada.publish(*(session(f"deleted {n}", "kelp kelp kelp harbour", readers=["bob"]) for n in range(270)))
    bob.catch_up()
    earlier = {name: bob.list(**way, limit=1) for name, way in WAYS.items()}
    with installation.indexer.stopped():
        for session_id, (_, change) in zip(ids, CHANGES.values(), strict=True):
            ada.patch(session_id, **change)
        for session_id in doomed:
            ada.delete(session_id)
        yield bob, earlier


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("status", "expected"), [("active", ["restored", "shared", *STAYING]), ("archived", ["archived"])]
)
def test_access_status_and_deletion_take_effect_at_commit(behind, way, status, expected):
    bob, _ = behind
    first = bob.list(**WAYS[way], status=status, limit=2)
    assert (first.get("total", len(expected)), first["snapshot"]["pending"]) == (len(expected), True)
    assert sorted(bob.walk(first, **WAYS[way], status=status, limit=2)) == expected


@pytest.mark.parametrize("way", WAYS)
def test_a_traversal_restarts_at_once(behind, way):
    bob, earlier = behind
    failure(bob.try_list(**WAYS[way], cursor=earlier[way]["nextCursor"]), 409, reason="set_changed")


@pytest.mark.parametrize("way", SEARCHES)
def test_a_deleted_match_decides_no_match_mode(behind, way):
    page = behind[0].list(**SEARCHES[way] | {"q": "harbour"})
    assert (page["matchMode"], sorted(source_ids(page))) == ("fuzzy", STAYING)


def test_only_what_needs_the_indexer_is_a_503_until_it_is_back_and_own_writes_are_pending(installation, behind):
    bob, _ = behind
    first = bob.list(q="kelp", limit=1)
    (own,) = bob.publish(session("own", "walrus"))
    retitled = bob.patch(own, title="pelican")
    bob.project.member("ada").patch(first["items"][0]["id"], title="renamed")
    waits = [{"q": "walrus"}, {"q": "pelican", "minSequence": retitled}]
    own_write, refused = at_once(lambda params: bob.try_list(**params), waits)
    assert (own_write.json()["total"], own_write.json()["snapshot"]["pending"]) == (0, True)
    failure(refused, 503)
    assert len(bob.walk(first, q="kelp")) == first["total"]
    assert "backscroll_index_lag_sequences 278.0" in installation.http.get("/metrics").text
    with indexing(installation):
        eventually(lambda: bob.try_list(**waits[1]).status_code == 200)
        bob.catch_up()
        assert len(bob.walk(first, q="kelp")) == first["total"]


def test_a_title_search_pages_by_titles_that_the_index_has_not_seen(installation, behind):
    cy = installation.project().member("cy")
    titles = {"a": "kelp", "b": "plain", "c": "kelp", "d": "kelp"}
    with indexing(installation):
        lost, gained, *_ = cy.publish(*(session(name, "hi", title=title) for name, title in titles.items()))
        cy.catch_up()
    cy.patch(lost, title="plain")
    cy.patch(gained, title="kelp")
    assert sorted(cy.walk(q="kelp", limit=1)) == ["b", "c", "d"]


def test_a_fuzzy_title_search_verifies_new_titles_once_the_index_knows_their_words(installation, behind):
    project = installation.project()
    cy, di = project.member("cy"), project.member("di")
    with indexing(installation):
        member, *_ = cy.publish(*(session(name, "hi", title="kubernetes", visibility="project") for name in "abc"))
        di.catch_up()
    first = di.list(q="kuberntes", limit=1)
    cy.patch(member, title="kubernates")
    with indexing(installation):
        assert sorted(di.walk(first, q="kuberntes")) == ["a", "b", "c"]
    cy.publish(session("later", "hi"))
    assert len(di.walk(first, q="kuberntes")) == 3


def test_sessions_that_the_index_still_hides_are_in_order_past_the_first_window(installation, behind):
    project = installation.project()
    ada, bob = project.member("ada"), project.member("bob")
    with indexing(installation):
        ids = ada.publish(*(session(str(n), {"role": "user", "content": "kelp", "at": 1 + n}) for n in range(60)))
        ada.catch_up()
    for session_id in ids:
        ada.patch(session_id, readers=["bob"])
    assert bob.walk(q="kelp", sort="recent", limit=10) == [str(n) for n in reversed(range(60))]


@pytest.mark.parametrize("change", ["shared", "revoked"])
def test_a_first_page_does_not_wait_for_a_run_of_changes_to_end(installation, behind, monkeypatch, change):
    project = installation.project()
    ada, bob = project.member("ada"), project.member("bob")
    before, after = CHANGES[change]
    with indexing(installation):
        waiting = ada.publish(*(session(str(n), "kelp", **before) for n in range(100)))
        ada.catch_up()
    ada.patch(waiting.pop(), **after)
    load_page = pages.load_page

    async def load_after_another_change(*arguments):
        ada.patch(waiting.pop(), **after)
        return await load_page(*arguments)

    async def search(stores):
        caller = await keys.authenticate(stores, bob.key)
        return await listing.list_sessions(stores, caller, SessionQuery(q="kelp", limit=1), View())

    monkeypatch.setattr(pages, "load_page", load_after_another_change)
    assert len(with_stores(installation, search).items) == 1
    assert len(waiting) > 90


def test_no_count_value_or_match_comes_from_what_was_hidden_or_redacted_since(installation, behind):
    project = installation.project()
    ada, bob = project.member("ada"), project.member("bob")

    def shared(name):
        used = {"role": "tool", "name": name, "content": "kelp"}
        return session(name, "kelp", used, readers=["bob"], tags=[name], modelId=name, metadata={"repo": name})

    with indexing(installation):
        _, hidden, redacted = ada.publish(*map(shared, ("open", "hidden", "secret")))
        ada.catch_up()
    ada.patch(hidden, readers=[])
    ada.redact(redacted, text="secret")
    for by, query in product(("tag", "model", "tool", "meta.repo"), ({}, {"q": "kelp", "scope": "all"})):
        counts = bob.call("GET", "/session-counts", params={"by": by} | query)
        assert (counts["total"], {group["value"] for group in counts["groups"]}) == (2, {"open", "[redacted]"})
    for q in ("secret", "secre*", "secrte", "tag:secret", "model:secret", "tool:secret", "repo:secret"):
        assert bob.list(q=q, scope="all")["total"] == 0
