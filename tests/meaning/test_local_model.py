"""Search by meaning with the default model."""

import pytest

from tests.contract.support import failure
from tests.harness import Installation, eventually, session, source_ids

CHATS = {
    "billing": ("I was charged twice for my subscription this month", "I have refunded the duplicate payment."),
    "dog": ("Hello there, how are you today?", "Fine, thank you.", "My puppy keeps chewing on the furniture at night"),
    "plots": ("The seaborn style is gone since matplotlib 3.6", "That style was renamed in the new release."),
    "bread": ("My sourdough loaf comes out dense", "Let the dough rise for longer before you bake it."),
    "error": ("I get ValueError: the young dog is not in the list of pets", "Add it to the list first."),
}


@pytest.fixture(scope="module")
def installation(servers, tmp_path_factory):
    with Installation(*servers, tmp_path_factory.mktemp("meaning"), meaning=True) as running:
        yield running


def embedded(member):
    def is_ready():
        response = member.try_list(q="ready", match="meaning")
        return response.status_code == 200 and not response.json()["meaning"]["pending"]

    member.catch_up()
    eventually(is_ready, 180)


def nearest(member, q, **params):
    return member.list(q=q, match="meaning", scope="all", **params)


@pytest.fixture
def ids(ada):
    published = ada.publish(*(session(name, *said, tags=[name]) for name, said in CHATS.items()))
    embedded(ada)
    return dict(zip(CHATS, published, strict=True))


def test_a_paraphrase_finds_its_session_and_previews_the_passage_that_earned_it(ada, ids):
    page = nearest(ada, "pet destroys sofa")
    first = page["items"][0]
    assert (page["matchMode"], page["meaning"]) == ("meaning", {"used": True, "pending": False})
    assert (first["chatSessionId"], first["match"]["position"], first["matchPreview"]) == ("dog", 3, CHATS["dog"][2])
    assert "billing" not in source_ids(page)
    assert nearest(ada, "qzx vvk wrrp")["total"] == 0


def test_meaning_orders_a_question_and_leaves_its_set_and_keyword_searches_alone(ada, ids):
    question = {"q": "billed double this month, list", "scope": "all"}
    blended, by_words = ada.list(**question), ada.list(**question, meaning="false")
    assert (blended["meaning"]["used"], by_words["meaning"]["used"]) == (True, False)
    assert (source_ids(blended)[0], blended["snapshot"]) == ("billing", by_words["snapshot"])
    assert not ada.search("sourdough")["meaning"]["used"]


def test_a_pasted_error_keeps_its_exact_hit_first(ada, ids):
    ada.publish(session("alike", "The young dog is not in the pets list", "Young dogs are pets, so list them."))
    embedded(ada)
    assert source_ids(ada.search("the young dog is not in the list of pets"))[0] == "error"


def test_a_question_that_names_an_identifier_keeps_its_exact_hit_first(ada, ids):
    ada.publish(session("named", "The nightly export stopped", "It logged ERR_4711 and gave up."))
    embedded(ada)
    assert source_ids(ada.search("ERR_4711 nightly, billed double this month"))[0] == "named"


def test_similar_sessions_obey_filters_and_access_and_are_counted(ada, bob, ids):
    ada.publish(session("again", "You took the money for my plan two times", "Sorry, the second charge is refunded."))
    embedded(ada)
    assert source_ids(ada.list(similarTo=ids["billing"])) == ["again"]
    assert ada.list(similarTo=ids["billing"], tag="bread")["total"] == 0
    assert ada.call("GET", "/session-counts", params={"by": "tag", "similarTo": ids["billing"]})["total"] == 1
    failure(bob.try_list(similarTo=ids["billing"]), 404)


def test_a_member_who_reads_little_gets_the_nearest_of_their_own_and_pages_exactly(ada, bob):
    ada.publish(*(session(f"hidden {n}", f"My flight number {n} was cancelled") for n in range(230)))
    own = bob.publish(*(session(f"own {n}", f"The airline rebooked my trip on day {n}") for n in range(7)))
    embedded(bob)
    asked = {"q": "cancelled flight", "match": "meaning", "scope": "all", "limit": 3}
    first = bob.list(**asked)
    assert (sorted(bob.walk(first, **asked)), ada.list(**asked)["total"]) == ([f"own {n}" for n in range(7)], 200)

    bob.patch(own[0], title="renamed")
    bob.publish(session("new", "My flight was cancelled"))
    assert len(bob.walk(first, **asked)) == 7
    ada.patch(ada.list(limit=1)["items"][0]["id"], readers=["bob"])
    failure(bob.try_list(**asked, cursor=first["nextCursor"]), 409, reason="set_changed")


def test_vectors_go_with_their_text_and_outlast_a_reindex(installation, ada, ids):
    def passages(word):
        return len(installation.sql("SELECT FROM passages WHERE pieces::text ~ $1", word))

    ada.publish(
        session("secret", "The vault code is zq4111x, keep it safe"), session("gone", "A walrus ate my homework")
    )
    embedded(ada)
    secret, gone = (ada.list(chatSessionId=name)["items"][0]["id"] for name in ("secret", "gone"))
    assert (passages("zq4111x"), passages("walrus")) == (1, 1)
    with installation.indexer.stopped():
        ada.redact(secret, text="zq4111x")
        ada.delete(gone)
        assert (passages("zq4111x"), passages("walrus")) == (0, 0)
        assert installation.run("reindex").returncode == 0
        assert source_ids(nearest(ada, "pet destroys sofa"))[0] == "dog"
    embedded(ada)
    assert nearest(ada, "password of the safe")["items"][0]["matchPreview"].startswith("The vault code is [redacted]")


def test_a_language_that_the_model_does_not_know_is_searched_by_words(ada, ids):
    ada.publish(session("zh", "我们讨论了新产品的发布时间"))
    page = ada.search("新产品什么时候发布")
    assert (source_ids(page), page["meaning"]["used"]) == (["zh"], False)
    failure(ada.try_list(q="新产品什么时候发布", match="meaning"), 503, naming="multilingual")


def test_the_status_and_the_metrics_say_how_far_embedding_is(installation, ids):
    assert "sessions embedded with Xenova/all-MiniLM-L6-v2" in installation.run("status").stdout
    assert "backscroll_embedding_backlog_sessions 0.0" in installation.http.get("/metrics").text
