"""The fields that the indexer writes, counted as arrays, against a plain count."""

import json
from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from mappings import analysis, fields, stems, text
from mappings.columns import strings
from mappings.text import Text, text_fields

SHELF = fields.shelf_of(1)
written = st.lists(
    st.sampled_from(["run", "runs", " Running", " aB ", "\\nab", '"', "é", "東", "京", "x" * 120, " ", " ", "\x1b[0m"])
).map("".join)
documents = st.lists(st.lists(st.tuples(st.sampled_from(fields.SOURCES), written), max_size=6), min_size=1, max_size=5)


def as_text(messages, shortest=0):
    made = Text(shortest=shortest)
    for source, content in messages:
        made = made.plus(source, content.encode())
    return made


def filled(texts):
    return [json.loads(b"{%s}" % bytes(members[1:])) for members in text_fields(1, texts)]


def words_of(content):
    readable = analysis.readable(content)
    others = [word for _, reading in analysis.other_readings(readable) for word in analysis.plain_words(reading)]
    return analysis.plain_words(readable) + others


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
            words = [word for content in contents for word in words_of(content)]
            pairs = [pair for content in contents for pair in analysis.pairs(analysis.readable(content)).split()]
            own = [*map(analysis.stem, words), *pairs]
            assert sorted(document.get(SHELF.words(source), "").replace("|", "").split()) == sorted(words)
            if source in fields.ROLES:
                assert set(document.get(SHELF.stems(source), "").split()) == set(own) - set(words)
                forms.update(list(map(analysis.form, words)) * fields.weight_of(source))
                stemmed.update(own * fields.weight_of(source))
            else:
                assert bag(document.get(SHELF.stems(source), "")) == Counter(own * fields.DIALOGUE_WEIGHT)
        assert (bag(document.get(SHELF.forms(), "")), bag(document.get(SHELF.stems(), ""))) == (forms, stemmed)


def test_a_roles_words_keep_their_order_with_a_gap_between_messages_and_before_each_other_reading():
    (document,) = filled([Text(b"ada\0one twoThree\0\0between\0\0four\0", "uau")])
    assert document[SHELF.words("user")].split() == ["ada", "|", "one", "twothree", "|", "four", "|", "two", "three"]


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
