"""The fields that the indexer writes, counted as arrays, against a plain count."""

import json
from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from mappings import analysis, fields, stems, text
from mappings.columns import strings
from mappings.letters import fold
from mappings.text import Text, text_fields

SHELF = fields.shelf_of(1)
written = st.lists(
    st.sampled_from(
        [
            "run",
            "runs",
            " Running",
            " agreed ",
            " agre ",
            " aB ",
            "\\nab",
            '"',
            "é",
            "東",
            "京",
            "x" * 120,
            " ",
            " ",
            "\x1b[0m",
        ]
    )
).map("".join)
documents = st.lists(st.lists(st.tuples(st.sampled_from(fields.SOURCES), written), max_size=6), min_size=1, max_size=5)


def as_text(messages, shortest=0):
    made = Text(shortest=shortest)
    for source, content in messages:
        made = made.plus(source, content.encode())
    return made


def filled(texts):
    return [json.loads(b"{%s}" % bytes(members[1:])) for members in text_fields(1, texts)]


def read(content):
    """Return the words and the pairs that are counted, and the words that stand again for the sake of phrases."""
    readable = analysis.readable(content)
    others, again = (" ".join(text for _, text in found) for found in analysis.other_readings(readable))
    counted = fold(f"{analysis.blank_escapes(readable)} {others}")
    return analysis.space_out(counted).split(), analysis.pairs(counted).split(), analysis.space_out(fold(again)).split()


def bag(field):
    counts = Counter()
    for term, count in (token.split("|") for token in field.split()):
        counts[term] += int(count)
    return counts


@given(documents)
def test_each_document_gets_the_weighted_counts_of_its_own_words(messages_by_document):
    for messages, document in zip(messages_by_document, filled(map(as_text, messages_by_document)), strict=True):
        forms, stemmed = Counter(), Counter()
        for source in fields.SOURCES:
            contents = [content for its_source, content in messages if its_source == source]
            words, pairs, again = ([one for content in contents for one in read(content)[at]] for at in range(3))
            own = [*map(analysis.stem, words), *pairs]
            assert sorted(document.get(SHELF.words(source), "").replace("|", "").split()) == sorted(words + again)
            if source in fields.ROLES:
                assert set(document.get(SHELF.stems(source), "").split()) == set(own) - {
                    word for word in words if analysis.stem(word) == word
                }
                forms.update(list(map(analysis.form, words)) * fields.weight_of(source))
                stemmed.update(own * fields.weight_of(source))
            else:
                assert bag(document.get(SHELF.stems(source), "")) == Counter(own * fields.DIALOGUE_WEIGHT)
        assert (bag(document.get(SHELF.forms(), "")), bag(document.get(SHELF.stems(), ""))) == (forms, stemmed)


def test_a_roles_words_keep_their_order_with_gaps_between_messages_and_other_readings():
    (document,) = filled([Text(b"ada\0one twoThree\nend\0\0between\0\0four\0", "uau")])
    stretches = [stretch.split() for stretch in document[SHELF.words("user")].split("|")]
    assert stretches == [["one", "two", "three"], ["ada"], ["one", "twothree", "end"], ["four"], ["two", "three"]]


def test_a_document_does_not_depend_on_those_that_are_counted_with_it(monkeypatch):
    titles = ["東京", "plain", "camelCase", "C:\\new"]
    texts = [as_text([("user", f"word{n} runs " * n), ("title", titles[n % 4])], shortest=9) for n in range(40)]
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 500)

    def tokens(document):
        return {name: sorted(field.split()) for name, field in document.items()}

    assert list(map(tokens, filled(texts))) == [tokens(*filled([one])) for one in texts]


def test_stems_are_the_same_whether_their_words_are_new_remembered_or_forgotten(monkeypatch):
    monkeypatch.setattr(stems, "FEW_WORDS", 2)
    monkeypatch.setattr(stems, "REMEMBERED_BYTES", 80)
    words = ["running", "runs", "ran", "cities", "city", "東", "x1", "flies", "agreed", "happily"]
    memory, rng = stems.Stems(), Random(1)
    for _ in range(50):
        vocabulary = rng.sample(words, rng.randint(0, 6))
        assert memory.of(strings(vocabulary)).to_pylist() == list(map(analysis.stem, vocabulary))
