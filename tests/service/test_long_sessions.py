"""A session that the index holds in several documents matches, and is hidden, as a short one is."""

import random

import pytest

from service.storage.parts import PART_SIZE
from tests.harness import session, source_ids
from tests.service.test_matching import filler

WORDS = [f"w{number}" for number in range(12)]
A_PART = filler(PART_SIZE)


@pytest.fixture(scope="module")
def twins(installation):
    """A member with pairs of sessions that hold the same words: in one message each, with or without parts between."""
    chance, member, held = random.Random(1), installation.project().member(), {}
    for number in range(30):
        words = chance.sample(WORDS, chance.choice([2, 6, 10, 11, 12]))
        held[number] = set(words)
        for name, between in (("short", "and"), ("long", A_PART)):
            said = [{"role": "assistant", "content": f"{word} {between}", "at": number} for word in words]
            opening = {"role": "user", "content": f" {between} ".join(words[1:]), "at": number}
            member.publish(session(f"{name} {number}", *said))
            member.publish(session(f"{name} {number} opening", opening, title=words[0], status="archived"))
    member.catch_up()
    return member, held


@pytest.mark.parametrize("sort", ["relevance", "recent"])
@pytest.mark.parametrize("scope", ["transcripts", "titles"])
@pytest.mark.parametrize(("required", "excluded"), [(1, 0), (2, 0), (3, 1), (1, 2), (8, 0), (9, 1), (12, 0)])
def test_required_and_excluded_terms_count_in_whichever_part_they_stand(twins, scope, sort, required, excluded):
    member, held = twins
    words = random.Random(required).sample(WORDS, required + excluded)
    asked = {"q": " ".join(words[:required]), "exclude": " ".join(words[required:]), "match": "all", "sort": sort}
    found = member.walk(**asked, scope=scope, status="archived" if scope == "titles" else "active", limit=7)
    numbers = [n for n, has in held.items() if has.issuperset(words[:required]) and has.isdisjoint(words[required:])]

    assert numbers
    assert sorted(name.removesuffix(" opening") for name in found) == sorted(
        f"{name} {number}" for number in numbers for name in ("short", "long")
    )
    if sort == "recent":
        assert [int(name.split()[1]) for name in found[::2]] == numbers[::-1]


def test_the_best_sessions_come_first_when_an_exclusion_removes_hundreds_that_rank_higher(ada):
    ada.publish(*(session(f"out {number}", "walrus " * 50 + A_PART, "narwhal") for number in range(200)))
    ada.publish(*(session(f"has {count}", "walrus " * count + filler(PART_SIZE - 200)) for count in (1, 9, 3)))

    assert source_ids(ada.search("walrus", exclude="narwhal", limit=3)) == ["has 9", "has 3", "has 1"]


def test_a_change_of_access_or_status_reaches_every_part(ada, bob):
    (long,) = ada.publish(session("long", "walrus", A_PART, A_PART, "narwhal"))

    def totals(**params):
        return [bob.search(q, **params)["total"] for q in ("walrus", "narwhal", "walrus narwhal")]

    assert totals() == [0, 0, 0]
    ada.patch(long, readers=["bob"])
    assert totals() == [1, 1, 1]
    ada.patch(long, status="archived")
    ada.publish(session("long", "more", from_=5))
    assert (totals(), totals(status="archived")) == ([0, 0, 0], [1, 1, 1])
    ada.patch(long, readers=[])
    assert totals(status="archived") == [0, 0, 0]


def test_filters_apply_to_every_part(ada):
    ada.publish(*(session(model, A_PART, A_PART, "walrus", modelId=model) for model in ("one", "other")))

    assert source_ids(ada.search("walrus", modelId="other")) == ["other"]


def test_a_long_session_is_previewed_at_a_spelling_that_few_others_use(ada):
    ada.publish(*(session(f"usual {number}", "the segment is ready") for number in range(15)))
    ada.publish(session("rare", A_PART, A_PART, "one element is missing", A_PART))
    previews = {item["chatSessionId"]: item["matchPreview"] for item in ada.search("selment")["items"]}
    assert previews["rare"] == "one element is missing"
