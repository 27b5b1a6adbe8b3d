"""The fields that the indexer writes, counted as arrays, against a plain count."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from mappings import analysis, fields, text
from mappings.text import Text, text_fields

SHELF = fields.shelf_of(1)
written = st.lists(
    st.sampled_from(["run", "runs", " Running", " aB ", "é", "東", "京", "x" * 120, " ", " ", "\0"])
).map("".join)
documents = st.lists(st.dictionaries(st.sampled_from(fields.SOURCES), written), min_size=1, max_size=5)


def bag(field):
    counts = Counter()
    for term, count in (token.split("|") for token in field.split()):
        counts[term] += int(count)
    return counts


@given(documents)
def test_each_document_gets_the_weighted_counts_of_its_own_words(sources):
    for by_source, document in zip(sources, text_fields(1, map(Text, sources)), strict=True):
        forms, stems = Counter(), Counter()
        for source, content in by_source.items():
            words = [word for word in document[SHELF.words(source)].split() if word != "|"]
            pairs = analysis.pairs(content).split()
            own = [*map(analysis.stem, words), *pairs]
            if source in fields.ROLES:
                assert set(document[SHELF.stems(source)].split()) == set(own) - set(words)
                forms.update(list(map(analysis.form, words)) * fields.weight_of(source))
                stems.update(own * fields.weight_of(source))
            else:
                assert bag(document[SHELF.stems(source)]) == Counter(own * fields.DIALOGUE_WEIGHT)
        assert (bag(document[SHELF.forms()]), bag(document[SHELF.stems()])) == (forms, stems)


def test_a_document_does_not_depend_on_those_that_are_counted_with_it(monkeypatch):
    texts = [Text({"user": f"word{number} runs " * number, "title": "東京"}, shortest=9) for number in range(12)]
    monkeypatch.setattr(text, "CHARACTERS_AT_ONCE", 150)

    def tokens(document):
        return {name: sorted(field.split()) for name, field in document.items()}

    assert list(map(tokens, text_fields(1, texts))) == [tokens(next(text_fields(1, [one]))) for one in texts]
