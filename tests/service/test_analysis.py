"""The one analysis that the index, queries and previews share."""

import gzip
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappings import analysis, languages
from mappings.decoding import decode
from mappings.letters import fold
from mappings.tokens import FILLER, GAP, MESSAGE_START, tokenize

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


def words(written):
    return analysis.words(analysis.plain_reading(decode(written)))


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


def test_no_character_folds_to_one_that_the_engine_or_the_layout_of_tokens_gives_a_meaning():
    every = "".join(chr(code) for code in range(1, sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF)

    assert not re.search(rf"[^\S ]|[{GAP}{FILLER}{MESSAGE_START}@]", fold(every))


@given(text)
def test_each_word_is_found_again_where_its_span_says(written):
    found, spans = analysis.words(written), analysis.word_spans(written)

    assert len(found) == len(spans)
    assert all(word[:100] in fold(written[start:end]) for word, (start, end) in zip(found, spans, strict=True))


@given(text)
def test_the_index_holds_the_words_that_a_query_and_a_preview_read(written):
    tokens = tokenize(f"\0{written}\0", [""])
    _, _, *content = tokens.words.split()

    assert content[: len(words(written))] == words(written)
    assert len(tokens.stems.split()) == len(tokens.words.split())


def test_every_word_holds_the_letters_by_which_its_stem_is_looked_for(shared):
    with gzip.open(shared / "data" / "relevance" / "qmsum" / "sessions.jsonl.gz", "rt") as lines:
        vocabulary = {word for line in lines for word in analysis.words(line)}
    missed = {word for word in vocabulary if languages.shared_letters(languages.stems(word, word)[0]) not in word}

    assert missed == set()
