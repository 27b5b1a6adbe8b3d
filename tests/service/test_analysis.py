"""The one analysis that the index, queries and previews share."""

import gzip
import re
import sys
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappings import analysis
from mappings.letters import fold, fold_with_origins

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


def words(written):
    return analysis.plain_words(analysis.readable(written))


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Straße", "STRASSE"),
        ("İstanbul", "istanbul"),
        ("Łódź København", "lodz kobenhavn"),
        ("ΟΔΌΣ", "οδος"),
        ("Tiếng Việt", "tieng viet"),
        ("ＡＢＣ１２３", "abc123"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("か\u3099", "が"),
        ("\u1112\u1161\u11ab", "한"),
        ("ﬁle", "file"),
        ("co\u00adoperate", "cooperate"),
        ("مُحَمَّد", "محمد"),
        ("שָׁלוֹם", "שלום"),
        ("👍🏽", "👍"),
        ("❤\ufe0f", "❤"),
        (r"\ud83d\ude80", "🚀"),
        (r"Z\\u00fcrich", "zurich"),
        ("caf%C3%A9%20au%20lait", "cafe au lait"),
        (r"\u001b[1;31mfail\u001b[0med", "failed"),
        (r"\033[32mok\x1b[0m", "ok"),
    ],
)
def test_spellings_of_one_text_are_the_same_words(written, typed):
    assert words(written) == words(typed) != []


@pytest.mark.parametrize(("one", "other"), [("か", "が"), ("कम", "काम"), ("2.10", "2.1")])
def test_marks_that_are_spelling_are_kept(one, other):
    assert words(one) != words(other)


def test_no_character_folds_to_one_that_parts_words_differently_in_the_engine():
    every = "".join(chr(code) for code in range(1, sys.maxunicode + 1, 7) if not 0xD800 <= code <= 0xDFFF)

    assert not re.search(r"[^\S ]|[|_]", fold(every))


def test_no_character_starts_an_escape_in_text_that_is_called_plain():
    for character, rest in product(map(chr, range(128)), ["n", "u00e9", "41b", "[0m", "x1b[0m", "amp;"]):
        written = f"/a{character}{rest}"
        assert not analysis.is_plain(written.encode()) or analysis.blank_escapes(analysis.readable(written)) == written


@given(text)
def test_each_folded_character_knows_where_it_came_from(written):
    folded, origins = fold_with_origins(written)
    origins = range(len(written)) if origins is None else origins.tolist()

    assert len(origins) == len(folded)
    assert "".join(fold(written[origin]) for origin in dict.fromkeys(origins)) == folded


@given(text)
def test_previews_and_the_index_see_the_same_words(written):
    folded = fold(written)

    assert [folded[start:end] for start, end in next(analysis.word_spans(folded, ""))] == analysis.space_out(
        folded
    ).split()


def test_every_word_starts_as_its_stem_says(shared):
    with gzip.open(shared / "data" / "relevance" / "qmsum" / "sessions.jsonl.gz", "rt") as lines:
        vocabulary = {word for line in lines for word in analysis.plain_words(line)}

    assert [word for word in vocabulary if not word.startswith(analysis.beginning(word))] == []
