"""Nothing in an answer depends on the words of sessions that the caller may not read."""

import random

import pytest

from tests.harness import session, source_ids

WORDS = ["codename", "nightingale", "nightingalq", "harbor", "harbour", "kelp", "reef", "zz9", "invoice", "invoices"]


def text(chance, words):
    return " ".join(chance.choices(words, k=chance.choice([1, 2, 5, 40])))


def query(chance):
    def term():
        word = chance.choice(WORDS)
        return chance.choice([word, word, word[:-1] + "x", word[:4] + "*", f"{word} OR {chance.choice(WORDS)}"])

    return {
        "q": " ".join(term() for _ in range(chance.choice([1, 2, 2, 3, 5]))),
        "scope": chance.choice(["all", "transcripts", "titles"]),
        "match": chance.choice(["auto", "auto", "any"]),
    }


def visible(member, params):
    response = member.try_list(**params)
    page = response.json()
    said = {name: page.get(name) for name in ("total", "totalWithAll", "matchMode", "corrections")}
    return response.status_code, said, source_ids(page), [item.get("matchPreview") for item in page["items"]]


@pytest.mark.parametrize("seed", range(3))
def test_replacing_the_words_of_unreadable_sessions_changes_no_answer(installation, ada, bob, seed):
    chance, stranger = random.Random(seed), installation.project().member()
    known = chance.sample(WORDS, 7)
    bob.publish(
        *(session(f"s{n}", text(chance, known), text(chance, known), title=text(chance, known)) for n in range(25))
    )
    queries, answers = [query(chance) for _ in range(40)], []
    for turn in range(3):
        words = chance.sample(WORDS, 3)
        hidden = {
            member: member.publish(
                *(session(f"{turn}-{n}", text(chance, words) * (1 + 9 * turn), title=words[0]) for n in range(200))
            )
            for member in (ada, stranger)
        }
        for member in hidden:
            member.catch_up()
        answers.append([visible(bob, params) for params in queries])
        for member, ids in hidden.items():
            member.call("POST", "/session-changes", json={"ids": ids, "delete": True})

    assert sum(len(found) > 1 for _, _, found, _ in answers[0]) > 20
    for params, *each in zip(queries, *answers, strict=True):
        assert each[0] == each[1] == each[2], params


def test_any_number_of_near_spellings_leaves_a_typo_search_working(ada, bob):
    letters = "abcdefghijklmnopqrstuvwxyz"
    near = {
        f"{'nightingalq'[:at]}{a}{b}{'nightingalq'[at + 2 :]}" for at in range(10) for a in letters for b in letters
    }
    ada.publish(session("many", " ".join(sorted(near - {"nightingalq"}))))
    bob.publish(session("mine", "nightingale zz9"))
    page = bob.search("nightingalq zz9")
    assert (source_ids(page), page["corrections"]) == (["mine"], [{"typed": "nightingalq", "used": "nightingale"}])
    assert ada.search("nightingalq zz9")["total"] == 0
