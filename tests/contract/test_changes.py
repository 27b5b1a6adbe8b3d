import pytest

from tests.contract.support import failure, retained
from tests.harness import session, source_ids


@pytest.mark.parametrize(
    "change",
    [
        {"title": "New"},
        {"title": None},
        {"status": "archived"},
        {"visibility": "project"},
        {"readers": ["cy"]},
        {"lockReason": "ended"},
        {"lockReason": None},
    ],
    ids=str,
)
def test_a_patch_takes_a_sequence_and_changes_only_what_it_names(ada, change):
    (one,) = ada.publish(session("one", "kelp", title="Old", readers=["bob"], lockReason="paused"))
    before, head = ada.read(one)["session"], ada.head
    assert ada.patch(one, **change) == head + 1
    assert ada.read(one)["session"] == before | change


@pytest.mark.parametrize(
    "change",
    [{"owner": "bob"}, {"status": None}, {"visibility": "public"}, {"context": {"approvals": "x" * 24_000}}],
    ids=lambda change: next(iter(change)),
)
def test_a_bad_patch_names_its_field_and_changes_nothing(ada, change):
    (one,) = ada.publish(session("one", "kelp"))
    before = retained(ada.project)
    failure(ada.request("PATCH", f"/sessions/{one}", json={"title": "New"} | change), 400, naming=next(iter(change)))
    assert retained(ada.project) == before


@pytest.mark.parametrize("length", [1, 10_000], ids=["short", "long"])
def test_a_new_title_replaces_the_old_in_title_search(ada, length):
    (one,) = ada.publish(session("one", "opening", "reply " * length, title="walrus"))
    ada.catch_up()
    ada.patch(one, title="pelican")
    found = [source_ids(ada.search(q, scope="titles")) for q in ("walrus", "pelican opening", "reply")]
    assert found == [[], ["one"], []]


def test_a_context_is_retained_as_stated_even_where_python_finds_two_values_equal(ada):
    (one,) = ada.publish(session("one", "kelp", context={"approvals": [1]}))
    ada.patch(one, context={"approvals": [True]})
    assert ada.read(one)["context"]["approvals"][0] is True


def test_a_deleted_session_is_gone_from_every_listing(ada, way):
    one, _ = ada.publish(session("one", "kelp"), session("two", "kelp"))
    assert ada.delete(one) == ada.head
    assert source_ids(ada.list(**way)) == ["two"]
    assert ada.list(**way, status="archived")["items"] == []
