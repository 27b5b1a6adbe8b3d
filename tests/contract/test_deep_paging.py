"""Traversals that go far past the places that a first page orders."""

import gzip
import json
import random
import re
from itertools import islice

import pytest

from tests.contract.support import WAYS, at_once, failure
from tests.harness import Installation, session, source_ids

COUNT = 2_900
ORDERS = WAYS | {"recent": WAYS["transcripts"] | {"sort": "recent"}, "any": WAYS["titles"] | {"q": "kelp a b reef"}}


def publish_all(member, sessions):
    sessions, ids = iter(sessions), []
    while batch := list(islice(sessions, 1000)):
        ids += member.publish(*batch)
    member.catch_up()
    return ids


def crowd():
    chance = random.Random(1)
    for n in range(COUNT):
        text = "kelp " * chance.randint(1, 4) + "reef " * chance.randint(0, 9)
        yield session(str(n), {"role": "user", "content": text, "at": chance.randrange(500)})


@pytest.fixture(scope="module")
def still(installation):
    """A member whose sessions no test changes."""
    member = installation.project().member()
    publish_all(member, crowd())
    return member


@pytest.mark.parametrize("order", ORDERS)
def test_a_deep_traversal_returns_each_session_once_in_an_order_that_ignores_the_limit(still, order):
    walked = still.walk(**ORDERS[order], limit=200)
    assert sorted(map(int, walked)) == list(range(COUNT))
    assert still.walk(still.list(**ORDERS[order], limit=3), **ORDERS[order], limit=127) == walked
    if order in ("feed", "recent"):
        by_activity = sorted(crowd(), key=lambda one: -one["messages"][0]["at"])
        assert walked == [one["chatSessionId"] for one in by_activity]


@pytest.mark.parametrize("order", ["feed", "transcripts", "recent"])
def test_scores_and_activity_that_drift_between_pages_skip_and_repeat_nothing(ada, order):
    ids, params = publish_all(ada, crowd()), ORDERS[order] | {"limit": 200}
    moved = random.Random(2).sample(range(COUNT), COUNT)
    page = ada.list(**params)
    walked = source_ids(page)
    while "nextCursor" in page:
        appended = (session(str(moved.pop()), ("kelp " * 30, "sand " * 99)[n % 2], from_=2) for n in range(60))
        ada.publish(*appended, *(session(f"new {len(walked)} {n}", "kelp kelp") for n in range(20)))
        ada.catch_up()
        cursor = page["nextCursor"]
        page, twin = at_once(lambda cursor: ada.list(**params, cursor=cursor), [cursor] * 2)
        assert source_ids(page) == source_ids(twin)
        walked += source_ids(page)
    assert sorted(map(int, walked)) == list(range(COUNT))
    ada.delete(ids[int(walked[0])])
    failure(ada.try_list(**params, cursor=cursor), 409, reason="set_changed")


def test_a_deep_session_that_an_append_would_exclude_stays_in_the_set(ada):
    publish_all(ada, islice(crowd(), 600))
    params = WAYS["transcripts"] | {"exclude": "sand", "limit": 200}
    first = ada.list(**params)
    publish_all(ada, (session(str(n), "sand", from_=2) for n in range(0, 600, 3)))
    assert sorted(map(int, ada.walk(first, **params))) == list(range(600))


def test_walking_a_common_word_finds_what_a_plain_scan_finds(shared, servers, tmp_path):
    word, expected = re.compile(r"(?<![a-z0-9])the(?![a-z0-9])", re.IGNORECASE), []

    def dialogues():
        with gzip.open(shared / "data/corpora/sgd.jsonl.gz") as lines:
            for one in map(json.loads, lines):
                if any(word.search(message["content"]) for message in one["messages"]):
                    expected.append(one["id"])
                yield {"chatSessionId": one["id"], "messages": one["messages"]}

    with Installation(*servers, tmp_path) as installation:
        member = installation.project().member()
        publish_all(member, dialogues())
        assert len(expected) > 20_000
        assert sorted(member.walk(q="the", scope="transcripts", limit=200)) == sorted(expected)
