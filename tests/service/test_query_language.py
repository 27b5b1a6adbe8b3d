"""Operators and filters in `q`, corrections, and what a result shows."""

import pytest

from tests.contract.support import failure
from tests.harness import Installation, session, source_ids
from tests.service.test_matching import filler, marked


def tool(name, content, **flags):
    return {"role": "tool", "name": name, "content": content, **flags}


@pytest.fixture(scope="module")
def desk(installation):
    member = installation.project().member()
    member.publish(
        session(
            "upset", "I am upset", "Sorry, or not", tags=["triage", "vip"], modelId="gpt-4o", startedAt="2020-01-05"
        ),
        session("frustrated", "frustrated about a refund", "no insurance", tags=["triage"], metadata={"repo": "shop"}),
        session("calm", "this or that refund", title="Harbor visit", metadata={"customer": "Acme Inc"}, origin="web"),
        session("failed", "cancel it", tool("cancel", "error: too late", isError=True), tool("lookup", "found")),
        session("worked", "cancel it", tool("cancel", "done"), tool("lookup", "error: none")),
        session("called", "go", {"role": "assistant", "name": "book", "content": "book(seat)", "isToolCall": True}),
        session("old", "a refund", status="archived"),
    )
    member.catch_up()
    return member


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("frustrated OR upset", "frustrated upset"),
        ("refund OR upset insurance", "frustrated"),
        ("that OR", "calm"),
        ("refund without:insurance", "calm"),
        ("refund role:user without:insurance", "calm"),
        ("refund without:harbor", "frustrated"),
        ('refund without:"no insurance"', "calm"),
        ("insurance role:user", ""),
        ("harbor", "calm"),
        ("harbor refund", "calm"),
        ("cancel error", "failed worked"),
        ("cancel error within:message", "failed"),
        ("tool:cancel error", "failed"),
        ("tool:cancel", "failed worked"),
        ("tool:book OR tool:lookup", "called failed worked"),
        ("is:error", "failed"),
        ("is:error tool:lookup", ""),
        ("tag:triage", "frustrated upset"),
        ("tag:triage tag:vip", "upset"),
        ("tag:tri*", "frustrated upset"),
        ("model:gpt-4*", "upset"),
        ("model:gpt-4", ""),
        ("repo:shop refund", "frustrated"),
        ('meta.customer:"Acme Inc"', "calm"),
        ("origin:web origin:app", "calm"),
        ("before:2021-01-01", "upset"),
        ("after:2w upset", ""),
        ('"tag:triage"', ""),
        ("tag:triage\nupset", ""),
    ],
)
def test_a_query_finds_what_it_says(desk, q, expected):
    assert sorted(desk.walk(q=q, scope="all", match="all", limit=1)) == expected.split()


def test_parameters_mean_what_the_prefixes_do_and_add_up_when_repeated(desk):
    assert sorted(desk.walk(chatSessionId=["calm", "upset"])) == ["calm", "upset"]
    assert desk.walk(**{"meta.repo": "shop", "tag": "triage"}) == ["frustrated"]
    assert desk.walk(tool="cancel", isError="true") == ["failed"]
    assert desk.list(q="refund", scope="all", status="all")["total"] == 3


@pytest.mark.parametrize(
    ("q", "accepted"),
    [("role:boss", "user or assistant"), ("after:soon", "2w"), ("is:nice", "error"), ("a " * 5_000, "8 KB")],
)
def test_a_bad_query_is_told_what_is_accepted(desk, q, accepted):
    failure(desk.try_list(q=q, scope="all"), 400, naming=accepted)


def test_exclusions_that_leave_nothing_do_not_widen_the_query(desk):
    page = desk.list(q="insurance", exclude="refund", scope="all")
    assert (page["total"], page["matchMode"]) == (0, "all")


def test_a_dashed_word_is_text_and_earns_a_hint(desk):
    page = desk.list(q="refund -insurance", scope="all")
    assert (source_ids(page), "without:insurance" in page["hints"][0]) == (["frustrated"], True)


def test_a_question_says_how_many_sessions_hold_all_of_it(desk):
    page = desk.list(q="who was frustrated about the refund", scope="all")
    assert (page["matchMode"], page["total"], page["totalWithAll"]) == ("any", 2, 1)


def test_the_nearest_spelling_comes_first_and_is_named(ada):
    ada.publish(session("far", "the receiver"), session("near", "to receive"))
    page = ada.search("recieve")
    assert (source_ids(page)[0], page["corrections"]) == ("near", [{"typed": "recieve", "used": "receive"}])


def test_a_question_allows_for_its_typos(ada):
    ada.publish(session("other", "the customer left"), session("meant", "the customer was charged twice"))
    page = ada.search("why was the customer chargd twise")
    assert (source_ids(page)[0], {one["used"] for one in page["corrections"]}) == ("meant", {"charged", "twice"})


def test_a_pasted_traceback_previews_its_exception_in_the_message_that_has_it(ada):
    frames = "".join(f'  File "shop/cart{n}.py", line {n}, in total\n    return prices[sku]\n' for n in range(9))
    pasted = f"Traceback (most recent call last):\n{frames}KeyError: 'teapot'"
    ada.publish(session("a", "shop cart total prices sku line file " * 9, f"{filler(900)}\n{pasted}"))
    (item,) = ada.search(pasted)["items"]
    assert (item["match"]["position"], "KeyError: 'teapot'" in item["matchPreview"]) == (2, True)


def test_a_preview_passes_over_a_system_prompt_and_a_title_is_highlighted(ada):
    ada.publish(session("a", {"role": "system", "content": "refund refund policy"}, "a refund", title="The refund"))
    (item,) = ada.search("refund", scope="all")["items"]
    assert (item["match"]["position"], marked(item), item["titleHighlights"]) == (2, ["refund"], [[4, 10]])


def test_matches_lists_every_hit_of_a_long_session_in_order(ada, bob):
    said = [f"{filler(300)} {'Walruses' * (number % 7 == 0)}" for number in range(1, 701)]
    (one,) = ada.publish(session("a", *said, f"{filler(90_000)} walrus"))
    found, params = [], {"q": "walrus", "limit": 40}
    while True:
        page = ada.call("GET", f"/sessions/{one}/matches", params=params)
        found, params = found + page["items"], params | {"cursor": page.get("nextCursor")}
        if not params["cursor"]:
            break
    assert (page["total"], [item["position"] for item in found]) == (101, [*range(7, 701, 7), 701])
    assert {item["preview"][slice(*item["highlights"][0])] for item in found} == {"Walruses", "walrus"}
    failure(bob.request("GET", f"/sessions/{one}/matches", params={"q": "walrus"}), 404)


@pytest.mark.parametrize(
    ("q", "holder", "other"),
    [
        ("🇨🇦", ["from 🇨🇦"], ["🇪🇨🇦🇺"]),
        (
            f'"{" ".join(f"w{n}" for n in range(50))}"',
            [" ".join(f"w{n}" for n in range(50))],
            [" ".join(f"w{n}" for n in range(34)), " ".join(f"w{n}" for n in range(17, 50))],
        ),
        ("20th", ["LIKE '%20th%'"], ["the 2nd"]),
        ("F#", ["written in F#"], ["grade F"]),
        ("22.04", ["ubuntu22.04"], ["22.10"]),
        ("sha256", ["a SHA-256 sum"], ["sha1"]),
        ("1000000", ["1,000,000 rows"], ["1,000 rows"]),
        ("LLM", ["several LLMs"], ["llama"]),
        ("Koeln", ["in Köln"], ["in Kiel"]),
        ("软件", ["這個軟件"], ["硬件"]),
        ("ошибка", ["много ошибок"], ["ошейник"]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_notation_finds_its_kind_and_no_neighbour(ada, q, holder, other):
    ada.publish(session("holder", *holder), session("other", *other))
    assert source_ids(ada.search(q, match="all")) == ["holder"]


def test_an_installation_that_names_german_finds_endings_and_compounds(servers, tmp_path):
    with Installation(*servers, tmp_path, languages="english,german") as installation:
        member = installation.project().member()
        member.publish(session("bill", "Die Stromrechnung ist da"), session("houses", "in den Häusern"))
        assert [source_ids(member.search(q, match="all")) for q in ("Rechnung", "Haus")] == [["bill"], ["houses"]]
