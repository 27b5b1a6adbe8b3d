"""What `q` means."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mappings.letters import fold
from service.search.request import MOST_PREFIXES
from service.storage.parts import PART_SIZE
from tests.harness import session, source_ids


def filler(size):
    return "lorem ipsum dolor sit amet " * (size // 27)


def marked(item):
    return [item["matchPreview"][start:end] for start, end in item["match"]["highlights"]]


@pytest.mark.parametrize(
    ("q", "written", "highlights", "not_this"),
    [
        ("policy", "two policies apply", ["policies"], "police"),
        ("hoping", "I hope so", ["hope"], "hopping"),
        ("maria's", "ask Maria", ["Maria"], "ask Mario"),
        ("strasse", "die Hauptstraße und die Straße", ["Straße"], "strase"),
        ("GitHub", "on github today", ["github"], "hub of git"),
        ("InvoiceTotal", "fetchInvoiceTotal()", ["InvoiceTotal"], "total invoice"),
        ("fetchInvoice", "def fetch_invoice():", ["fetch_invoice"], "invoice fetch"),
        ("json", "parseJSONBody(x)", ["JSON"], "jsonl"),
        ("id", "the userId field", ["Id"], "a valid idea"),
        ('"to github today"', "pushed to GitHub today", ["to GitHub today"], "today to GitHub"),
        ("“red carpet”", "a red\ncarpet", ["red carpet"], "carpet red"),
        ('"refund"', "a refund", ["refund"], "refunded"),
        ("new", r"open C:\new\table now", ["new"], "renew"),
        (r"C:\new\table", r'{"path": "C:\\new\\table"}', [r"C:\\new\\table"], r"C:\table\new"),
        ("denied", r'{"error": "{\"log\": \"no\\ndenied\"}"}', ["denied"], "undenied"),
        ("zurich", r'{"city": "Z\u00fcrich"}', ["Zürich"], "rich"),
        ("runbook", "see /wiki/my%20runbook", ["runbook"], "run book"),
        ("2024", "LIKE '%2024%'", ["2024"], "LIKE '%24%'"),
        ("2024", "/files/report%202024.pdf", ["2024"], "202024"),
        (
            "x.org/?q=%22pool%20size%22%2A",
            'x.org/?q="pool size"',
            ['x.org/?q="pool size'],
            "pool size x.org/?q=pool+sizes",
        ),
        ("failed", "\x1b[31mfail\x1b[0med", ["failed"], "ailed"),
        ("🚀", "ship it🚀🚀", ["🚀🚀"], "ship it 🎉"),
        ("ホテル", "明日のﾎﾃﾙです", ["ホテル"], "ホテイル"),
        ("数据库", "升级数据库配置", ["数据库"], "数据和仓库"),
        ("redis集群", "升级 Redis 集群", ["Redis 集群"], "集群 redis"),
        ("ภาษา", "ฉันเรียนภาษาไทย", ["ภาษา"], "ภาพ"),
        ("retry_lim*", "cfg.retry_limit = 3", ["retry_limit"], "limit the retry"),
        ("cfg.retry_lim*", "cfg.retry_limit = 3", ["cfg.retry_limit"], "app.retry_limit"),
        ("os.path.jo*", "os.path.join(a)", ["os.path.join"], "os.path.exists or path.join"),
        ("Service.java:42", "at PaymentService.java:42", ["Service.java:42"], "at PaymentService(X.java:42)"),
        ('"error in checkout"', "a TypeError in checkout", ["Error in checkout"], "a TypeError\nin a checkout"),
        ("node_modules", r"C:\app\node_modules\x", ["node_modules"], r"C:\node\x\modules"),
        ("report.pdf", r'{"path": "C:\\docs\\report.pdf"}', ["report.pdf"], r"C:\report\docs.pdf"),
        ("Total.py", r"tests\testTotal.py", ["Total.py"], r"tests\totalTest.py"),
        ('"new folder"', r"in C:\new folder", ["new folder"], r"C:\new\old folder"),
        ("status%3A404", "GET /find?by=status%3A404", ["status:404"], "GET /find?by=status%3A500"),
        ("warning", "\x1b[4:3mwarning", ["warning"], "3mwarning"),
        ("f" * 300, "key " + "f" * 300, ["f" * 300], "f" * 299),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_term_finds_and_highlights_its_spellings_and_no_others(ada, q, written, highlights, not_this):
    ada.publish(session("yes", written), session("no", not_this))
    page = ada.search(q, match="all")

    assert source_ids(page) == ["yes"]
    assert marked(page["items"][0]) == highlights


@pytest.mark.parametrize(
    ("q", "written", "highlights"),
    [
        ("recieve", "we receive mail", ["receive"]),
        ("jubernetes clustr", "the Kubernetes cluster", ["Kubernetes", "cluster"]),
        ("retry_limt", "set retry_limit", ["retry_limit"]),
        ("ошыбка", "это ошибка", ["ошибка"]),
    ],
)
def test_typos_are_allowed_when_nothing_matches_as_typed(ada, q, written, highlights):
    ada.publish(session("yes", written), session("no", "something else"))
    page = ada.search(q)

    assert (page["matchMode"], source_ids(page), marked(page["items"][0])) == ("fuzzy", ["yes"], highlights)
    assert source_ids(ada.search(q, scope="titles")) == ["yes"]
    assert ada.search(q, match="all")["total"] == 0


@pytest.mark.parametrize("role", [{}, {"role": "user"}])
def test_a_word_that_is_spelled_like_a_stem_is_not_one_of_its_forms(ada, role):
    written = {"stem": "an experiment", "form": "experimentally", "both": "an experiment, experimentally"}
    ada.publish(*(session(name, text) for name, text in written.items()))

    assert sorted(source_ids(ada.search("experimental", match="all", **role))) == ["both", "form"]


def test_the_mode_does_not_depend_on_sessions_that_the_caller_may_not_read(ada, bob):
    ada.publish(session("hers", "reservaton"))
    bob.publish(session("his", "reservation"))

    assert (ada.search("reservaton")["matchMode"], bob.search("reservaton")["matchMode"]) == ("all", "fuzzy")


def test_a_typo_finds_every_near_spelling_however_many_there_are(ada):
    spellings = [f"zorbl{letter}x" for letter in "abcdefghijklmnopqrstuvwxy"]
    ada.publish(*(session(spelling, spelling) for spelling in spellings))
    items = ada.search("zorblzx")["items"]

    assert sorted(map(marked, items)) == [[spelling] for spelling in spellings]


def test_a_typo_is_not_widened_by_a_word_that_the_caller_may_not_read(ada, bob):
    bob.publish(session("his", "deploy"))
    before = bob.search("deploymnets")
    ada.publish(session("hers", "deployments"))
    after = bob.search("deploymnets")

    assert (after["total"], after["matchMode"]) == (before["total"], before["matchMode"]) == (0, "any")


def test_expansions_are_complete_however_many_other_words_crowd_them(ada, bob):
    near = [f"zebr{first}{second}" for first in string.ascii_lowercase[:25] for second in string.ascii_lowercase]
    bob.publish(session("crowd", " ".join(f"{word} x_{word} {word}a {word}b" for word in near if word != "zebras")))
    ada.publish(session("mine", "x_zebrzz"))

    for q in ("zebr*", "x_zebr*", "zebras"):
        assert source_ids(ada.search(q)) == ["mine"]


@pytest.mark.parametrize("q", ["x_zebr*", "x_zebras"])
def test_thousands_of_rare_expansions_do_not_hide_a_match(ada, bob, q):
    """The engine scores a phrase by the sum of all its expansions' rarities."""
    letters = string.ascii_lowercase
    near = {
        f"{'zebras'[:a]}{x}{'zebras'[a + 1 : b]}{y}{'zebras'[b + 1 :]}"
        for a, b in ((4, 5), (3, 5), (2, 4))
        for x in letters
        for y in letters
    }
    expansions = {f"zebr{x}{y}{z}" for x in letters for y in letters for z in "abcde"}
    bob.publish(session("crowd", " ".join(near | expansions)), *(session(str(n), "other") for n in range(300)))
    ada.publish(session("mine", "x_zebrzz " * 9))

    assert source_ids(ada.search(q)) == ["mine"]


def test_keywords_and_exclusions_reach_across_the_parts_of_a_long_session(ada):
    ada.publish(
        session("both", "walrus", filler(3 * PART_SIZE), "narwhal"),
        session("one", "walrus", filler(3 * PART_SIZE)),
    )

    assert source_ids(ada.search("walrus narwhal")) == ["both"]
    assert source_ids(ada.search("walrus", exclude="narwhals")) == ["one"]
    assert source_ids(ada.search("narwhal", role="user")) == ["both"]
    assert ada.search("narwhal", role="assistant,tool")["total"] == 0
    assert ada.search("walrus", scope="titles")["total"] == 2


def test_a_phrase_is_found_wherever_a_huge_message_is_cut(ada):
    numbered = [f"w{number}" for number in range(8_000)]
    ada.publish(session("huge", " ".join(numbered)))
    ada.catch_up()

    for start in range(0, 7_900, 97):
        q = '"' + " ".join(numbered[start : start + 100]) + '"'
        assert ada.list(q=q, scope="transcripts")["total"] == 1
    assert ada.search('"' + " ".join(numbered[:1_000]) + '"')["total"] == 1


def test_titles_have_all_of_a_huge_opening_message(ada):
    ada.publish(session("huge", filler(3 * PART_SIZE) + " walrus", "narwhal"))

    assert (ada.search("walrus", scope="titles")["total"], ada.search("narwhal", scope="titles")["total"]) == (1, 0)


def test_every_term_of_a_very_long_query_counts(ada):
    terms = [f"mod{number}.py:{number}" for number in range(400)]
    ada.publish(session("all", " ".join(reversed(terms))), session("most", " ".join(terms[:-1])))
    ada.publish(session("one", terms[7], "walrus"), session("none", "walrus"))
    q = " ".join(terms)

    assert source_ids(ada.search(q, match="all")) == ["all"]
    assert sorted(ada.walk(q=q, scope="transcripts", limit=1)) == ["all", "most", "one"]
    assert all(item["match"]["highlights"] for item in ada.search(q)["items"])
    assert source_ids(ada.search("walrus", exclude=q)) == ["none"]


def test_a_very_long_query_previews_a_long_session_by_any_of_its_terms(ada):
    ada.publish(session("long", filler(3 * PART_SIZE), "walrus"))
    (item,) = ada.search(" ".join(f"absentlongword{number}" for number in range(40)) + " walrus")["items"]

    assert marked(item) == ["walrus"]


def test_a_very_long_query_is_ordered_by_activity_whichever_terms_match(ada):
    terms = [f"mod{number}.py:{number}" for number in range(100)]
    ada.publish(*(session(str(n), {"role": "user", "content": term, "at": 1 + n}) for n, term in enumerate(terms)))
    ada.catch_up()

    found = ada.walk(q=" ".join(terms), scope="transcripts", sort="recent", limit=7)
    assert found == [str(n) for n in reversed(range(100))]


def test_the_index_and_a_later_pages_check_agree_on_what_matches(ada):
    """A retitled session is matched again without the index. If the two differed, the traversal would restart."""
    rng = random.Random(1)
    words, between = (
        ["run", "Runs", "total", "Total", "new", "X", "東", "京", "é"],
        ["", "", " ", ".", "\\", "\n", "\\n"],
    )

    def written(count, separators):
        return "".join(rng.choice(separators) + rng.choice(words) for _ in range(count))

    ids = ada.publish(*(session(str(n), written(12, between)) for n in range(150)))
    ada.catch_up()
    queries = [written(rng.randint(1, 3), ["", ".", "\\"]) + rng.choice(["", "", "*"]) for _ in range(150)]
    first_pages = {q: ada.list(q=q, match="all", limit=1) for q in queries}
    cursors = {q: page["nextCursor"] for q, page in first_pages.items() if "nextCursor" in page}
    for session_id in ids:
        ada.patch(session_id, title="?")

    assert len(cursors) > 50
    assert [q for q, cursor in cursors.items() if ada.try_list(q=q, match="all", cursor=cursor).is_error] == []


def test_any_query_within_the_limit_gets_an_answer(ada):
    ada.publish(session("a", "a b c 東京 \\n", filler(2 * PART_SIZE) + " a.b", title="a b"))
    ada.catch_up()
    pieces = [
        '"',
        "“",
        "*",
        " ",
        " ",
        " ",
        "\n",
        "\\",
        "a",
        "b",
        "aB",
        ".",
        "東",
        "京",
        "👍",
        "\0",
        "%00",
        "\\u0000",
        "|",
        "ß",
    ]
    rng = random.Random(1)
    queries = ["a*", "?!", '"', '""', "*", "a." * 4000 + "b*", "東" * 2700, "x" * 8192, '"a b" ' * 1300]
    queries += [
        " ".join(f"a{number}.b.cD" + "*" * (number < 10) for number in range(600)),
        "".join(map(chr, range(0x4E00, 0x5800))),
    ]
    queries += ["aaa_bbb_ccc_ddd_eee_fff " * 3]
    queries += ["".join(rng.choices(pieces, k=rng.choice([1, 3, 8, 30, 300]))) for _ in range(60)]

    for q in queries:
        options = rng.choice([{}, {"match": "all"}, {"match": "any"}, {"exclude": q}, {"sort": "recent"}])
        where = rng.choice(
            [{"scope": "titles"}, {"scope": "transcripts"}, {"scope": "transcripts", "role": "user,assistant,tool"}]
        )
        response = ada.try_list(q=q, **options, **where)
        assert response.status_code == 200 or q.count("*") > MOST_PREFIXES, (q[:80], options.keys(), where)


LETTERS = st.sampled_from(
    ["abcdefgrstXYZ", "éÜßøñİæ", "абвгДЁй", "αβγΣς", "0123", "東京猫ホテルの", "서울한", "नमसत", "ＡＢｃ"]
)
WORD = st.lists(LETTERS, min_size=1, max_size=2).flatmap(lambda sets: st.text("".join(sets), min_size=1, max_size=9))
BETWEEN = st.sampled_from([" ", "\n", ", ", "_", ".", "/", "-", '": "', "\\n", "\x1b[0m ", "。", " ❤️ "])


def test_any_word_of_a_message_finds_its_session_and_is_highlighted(ada):
    numbers = iter(range(10_000))

    @settings(max_examples=30)
    @given(st.lists(st.tuples(BETWEEN, WORD), min_size=1, max_size=12), st.sampled_from([0, 300, 40_000]))
    def check(pieces, before):
        source_id = f"s{next(numbers)}"
        ada.publish(session(source_id, "?", "= " * (before // 2) + "".join(map("".join, pieces))))
        ada.catch_up()
        for _, word in pieces:
            (item,) = ada.list(q=word, scope="transcripts", match="all", chatSessionId=source_id)["items"]
            assert item["match"]["position"] == 2
            assert marked(item)
            for mark in marked(item):  # A mark is the word, several of it in a row, or another form of it.
                assert mark.strip() == mark
                assert fold(mark).lstrip()[0] == fold(word)[0]
                assert ada.call("GET", f"/sessions/{item['id']}/matches", params={"q": mark})["total"]
            assert any(fold(word) in fold(mark) for mark in marked(item)), (word, marked(item))

    check()
