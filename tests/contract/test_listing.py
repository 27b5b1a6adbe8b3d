import pytest

from tests.contract.support import failure
from tests.harness import session, source_ids

HEADER = "x-mcpjam-api-vocabulary"
SCENARIO = {"kind": "scenario", "scenarioId": "s1", "label": "S"}
STUDY = {"kind": "study", "studyId": "s1", "label": "S"}
JOURNEY = {"kind": "journeyRun", "journeyRunId": "j1", "journeyRefId": "j2", "label": "J"}
GOAL = {"kind": "goalRun", "goalRunId": "j1", "goalRefId": "j2", "label": "J"}
EVAL = {"kind": "evalRun", "iterationId": "e1", "suiteRunId": "e2", "suiteId": "e3", "label": "E"}


@pytest.fixture(scope="module")
def reader(installation):
    project = installation.project()
    sent = (
        session("d", "kelp", "long " * 9000, owner="ada", startedAt=1000, modelId="m1"),
        session("s", "kelp", owner="bob", startedAt=2000, modelId="M1", sourceType="scenario", parentRef=SCENARIO),
        session("w", "kelp", owner="bob", startedAt=3000, sourceType="swarm", parentRef=JOURNEY),
        session("e", "kelp", owner="ada", startedAt=4000, modelId="m1", sourceType="eval", parentRef=EVAL),
        session("a", "kelp", owner="ada", startedAt=5000, status="archived"),
        session("hidden", "kelp", owner="bob", startedAt=1000, modelId="m1"),
    )
    labels = [
        {"tags": ["a", "b/c"], "metadata": {"repo": "api"}},
        {"tags": ["a"], "metadata": {"repo": "api=2"}},
        {"tags": ["b"], "metadata": {"repo": "web", "customer": "api"}},
        {"origin": "app"},
        {},
        {"tags": ["a", "b/c"], "metadata": {"repo": "api"}},
    ]
    project.member("source", publisher=True).publish(*map(dict.__or__, sent, labels))
    member = project.member("ada")
    member.catch_up()
    return member


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "desw"),
        ({"status": "archived"}, "a"),
        ({"status": "all"}, "adesw"),
        ({"sourceType": "direct"}, "d"),
        ({"sourceType": "scenario,swarm,swarm"}, "sw"),
        ({"startedAfter": 2500}, "ew"),
        ({"startedBefore": "1970-01-01T00:00:02.500Z"}, "ds"),
        ({"startedAfter": 2000, "startedBefore": 4000}, "sw"),
        ({"owner": "bob"}, "sw"),
        ({"owner": "bo"}, ""),
        ({"owner": "bo*"}, "sw"),
        ({"owner": ["ada", "bob"]}, "desw"),
        ({"tag": "a"}, "ds"),
        ({"tag": ["a", "b/c"]}, "d"),
        ({"tag": "b*"}, "dw"),
        ({"meta.repo": "api"}, "d"),
        ({"meta.repo": ["api", "web"]}, "dw"),
        ({"meta.repo": "api*"}, "ds"),
        ({"meta.repo": "*", "meta.customer": "api"}, "w"),
        ({"origin": "app"}, "e"),
        ({"chatSessionId": ["d", "e"]}, "de"),
        ({"chatSessionId": "d"}, "d"),
        ({"chatSessionId": "hidden"}, ""),
        ({"modelId": "m1"}, "de"),
        ({"modelId": "m1", "sourceType": "eval"}, "e"),
        ({"parentId": "s1"}, "s"),
        ({"parentId": "j2"}, "w"),
        ({"parentId": "e3"}, "e"),
        ({"parentId": "E"}, ""),
    ],
    ids=str,
)
def test_filters_mean_the_same_in_the_feed_and_in_searches(reader, way, filters, expected):
    assert sorted(reader.walk(**way, **filters, limit=1)) == list(expected)


@pytest.mark.parametrize(
    "query",
    [
        *("colour=red", "Limit=5", "limit=0", "limit=201", "limit=x", "limit=1.5", "limit=1&limit=2", "cursor="),
        *("status=", "status=any", "sourceType=", "sourceType=direct,", "sourceType=chat", "sourceType=study"),
        *("startedAfter=soon", "startedAfter=", "startedBefore=null", "owner=", "minSequence=-1", "minSequence=null"),
        *("scope=titles", "match=all", "exclude=x", "role=user", "sort=recent"),
        *("scope=everything&q=x", "match=some&q=x", "sort=old&q=x", "role=user&q=x", "role=bot&q=x&scope=transcripts"),
        pytest.param("q=" + "x" * 8193, id="long q"),
        pytest.param("q=" + "%C3%A9" * 4097, id="long q in bytes"),
    ],
)
def test_a_bad_parameter_is_a_400_that_names_it(reader, query):
    failure(reader.request("GET", f"/sessions?{query}"), 400, naming=query.partition("=")[0])


def test_a_query_of_8_kb_is_searched(reader):
    assert reader.list(q="kelp " + "é" * 4093, match="any")["total"] == 4


@pytest.mark.parametrize("q", ["", "  ", "zzzzzz"])
def test_an_empty_search_still_has_its_scope_total_and_mode(reader, search, q):
    page = reader.list(**search | {"q": q})
    assert page.keys() - {"totalWithAll", "meaning"} == {"items", "scope", "total", "matchMode", "snapshot"}
    assert (page["items"], page["scope"], page["total"]) == ([], search["scope"], 0)
    assert page["snapshot"].keys() == {"ceiling", "pending", "setHash"}


def test_only_searches_have_totals_and_only_transcripts_have_previews(reader):
    feed, titles, transcripts = reader.list(), reader.list(q="kelp"), reader.search("kelp")
    assert feed == {"items": feed["items"], "snapshot": {"ceiling": 1, "pending": False}}
    assert titles["scope"] == "titles"
    by_id = {item["id"]: item for item in feed["items"]}
    marked = {"firstMessageHighlights": [[0, 4]]}
    assert {item["id"]: item for item in titles["items"]} == {key: item | marked for key, item in by_id.items()}
    assert all(item.keys() - by_id[item["id"]].keys() == {"matchPreview", "match"} for item in transcripts["items"])


def test_the_feed_and_recent_searches_go_by_latest_activity_and_then_by_id(ada, way):
    times = [30, 10, 30, 20, 30]
    ids = ada.publish(*(session(str(n), {"role": "user", "content": "kelp", "at": at}) for n, at in enumerate(times)))
    ada.publish(session("1", {"role": "user", "content": "later", "at": 40}, from_=2))
    ada.catch_up()
    assert ids == sorted(ids)
    assert ada.walk(**way, **({"sort": "recent"} if way else {}), limit=2) == list("10243")


@pytest.mark.parametrize(
    ("header", "source_type", "parents"),
    [
        ({}, "scenario", [SCENARIO, JOURNEY, EVAL]),
        ({HEADER: "1"}, "scenario", [SCENARIO, JOURNEY, EVAL]),
        ({HEADER: "2"}, "study", [STUDY, GOAL, EVAL]),
    ],
)
def test_the_vocabulary_header_chooses_the_spelling(reader, way, header, source_type, parents):
    response = reader.request("GET", "/sessions", params=way, headers=header)
    items = {item["chatSessionId"]: item for item in response.json()["items"]}
    assert (items["s"]["sourceType"], [items[name]["parentRef"] for name in "swe"]) == (source_type, parents)
    assert reader.call("GET", f"/sessions/{items['s']['id']}", headers=header)["session"]["parentRef"] == parents[0]
    assert HEADER in response.headers["vary"]


@pytest.mark.parametrize("value", ["", "3", "2.0", "1, 2"])
def test_any_other_vocabulary_is_a_400_and_errors_vary_too(reader, value):
    response = reader.request("GET", "/sessions", headers={HEADER: value})
    failure(response, 400, naming=HEADER)
    assert HEADER in response.headers["vary"]


def test_storage_and_cursors_know_one_spelling(ada, way):
    second = {HEADER: "2"}
    sent = [session("a", "kelp", sourceType="study", parentRef=STUDY), session("b", "kelp", sourceType="scenario")]
    failure(ada.try_publish(*sent), 400, naming="sourceType")
    failure(ada.try_publish(session("c", "kelp", parentRef=GOAL)), 400, naming="parentRef")
    ada.call("POST", "/publications", json={"sessions": sent}, headers=second)
    again = ada.try_publish(session("a", "kelp", sourceType="scenario", parentRef=SCENARIO))
    assert again.json()["sessions"][0]["ignored"] == []
    ada.catch_up()
    first = ada.call("GET", "/sessions", params=way | {"sourceType": "study", "limit": 1}, headers=second)
    assert source_ids(first) == ["a"]
    assert ada.walk(first, **way, sourceType="scenario") == ["a", "b"]


def test_with_meaning_off_a_search_by_meaning_says_how_to_turn_it_on(ada):
    failure(ada.try_list(q="kelp", match="meaning"), 503, naming="BACKSCROLL_MEANING")
