"""Tags, metadata, and counts over them."""

import pytest

from tests.contract.support import failure
from tests.harness import session


def counted(member, by, **params):
    counts = member.call("GET", "/session-counts", params={"by": by} | params)
    return counts["total"], {group["value"]: group["count"] for group in counts["groups"]}


def test_groups_cover_exactly_the_set_of_the_same_search(ada):
    ada.publish(*(session(f"s{n}", "kelp" if n < 5 else "reef", modelId=("a", "b", None)[n % 3]) for n in range(9)))
    page = ada.search("kelp")
    counts = ada.call("GET", "/session-counts", params={"by": "model", "q": "kelp", "scope": "transcripts"})

    assert counts["snapshot"] == page["snapshot"]
    assert counted(ada, "model", q="kelp") == (5, {"a": 2, "b": 2, None: 1})
    assert counted(ada, "model") == (9, {"a": 3, "b": 3, None: 3})
    assert counted(ada, "model", q="kelpp") == (0, {})


def test_periods_are_those_of_the_time_zone(ada):
    ada.publish(session("sunday", "kelp", startedAt="2026-03-01T23:30:00Z"))
    ada.catch_up()
    assert [counted(ada, by)[1] for by in ("day", "week", "month")] == [
        {"2026-03-01": 1},
        {"2026-02-23": 1},
        {"2026-03-01": 1},
    ]
    assert counted(ada, "week", timeZone="Asia/Tokyo")[1] == {"2026-03-02": 1}


def test_many_values_give_the_largest_and_a_remainder(ada):
    ada.publish(*(session(f"s{n}", "kelp", metadata={"customer": f"c{max(n, 2)}"}) for n in range(30)))
    ada.catch_up()
    counts = ada.call("GET", "/session-counts", params={"by": "meta.customer", "limit": 1})
    assert (counts["groups"], counts["remainder"]) == ([{"value": "c2", "count": 3}], 27)


def test_among_tool_messages_a_tool_counts_only_if_its_own_matched(ada):
    results = [
        {"role": "tool", "name": "pay", "content": "error", "isError": True},
        {"role": "tool", "name": "look", "content": "ok"},
    ]
    ada.publish(session("a", *results))
    ada.catch_up()
    assert counted(ada, "tool")[1] == {"pay": 1, "look": 1}
    assert (
        counted(ada, "tool", q="is:error")[1] == counted(ada, "tool", q="role:tool error", scope="all")[1] == {"pay": 1}
    )


def test_any_reader_may_tag_and_all_readers_see_it(ada, bob):
    shared, private = ada.publish(session("shared", "kelp", visibility="project"), session("private", "kelp"))
    first = bob.tag(shared, "a/b ü")
    assert (bob.tag(shared, "a/b ü"), ada.read(shared)["session"]["tags"]) == (first, ["a/b ü"])
    failure(bob.request("PUT", f"/sessions/{private}/tags/x"), 404)
    ada.call("DELETE", f"/sessions/{shared}/tags/a%2Fb%20ü")
    assert bob.list(tag="a/b ü")["items"] == []


def test_a_patch_replaces_metadata_and_a_source_may_add_the_keys_that_are_lacking(ada):
    (one,) = ada.publish(session("a", "kelp", metadata={"repo": "shop", "branch": "main"}))
    ada.patch(one, metadata={"repo": "site"})
    ada.publish(session("a", "kelp", metadata={"repo": "shop", "cwd": "/src"}, addMetadata=True))
    assert ada.read(one)["session"]["metadata"] == {"repo": "site", "cwd": "/src"}


def test_users_keys_make_no_fields_in_the_index(installation, ada):
    before = installation.engine.get(f"/{installation.generation}/_mapping").json()
    ada.publish(session("a", "kelp", metadata={f"key.{n}": "x" for n in range(32)}))
    assert ada.search("meta.key.7:x")["total"] == 1
    assert installation.engine.get(f"/{installation.generation}/_mapping").json() == before


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"metadata": {f"k{n}": "x" for n in range(33)}}, "32"),
        ({"metadata": {"k" * 65: "x"}}, "64"),
        ({"metadata": {"k": "x" * 1_001}}, "1000"),
        ({"tags": [f"t{n}" for n in range(51)]}, "50"),
        ({"tags": ["t" * 101]}, "100"),
    ],
)
def test_too_much_is_a_400_that_names_the_limit(ada, fields, limit):
    failure(ada.try_publish(session("a", "kelp", **fields)), 400, naming=limit)


@pytest.mark.parametrize(
    ("params", "choice"), [({"by": "mood"}, "meta.KEY"), ({"by": "day", "timeZone": "Mars"}, "Europe/Paris")]
)
def test_an_unknown_grouping_is_told_the_choices(ada, params, choice):
    failure(ada.request("GET", "/session-counts", params=params), 400, naming=choice)
