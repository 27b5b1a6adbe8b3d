"""Word forms: the stems under which a word is indexed, and those that a query looks up.

A word's script chooses its main stemmer, and Latin letters are English. Each further language that the installation
names adds its own stems, so no text's language has to be guessed.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import regex
import Stemmer

from mappings import compounds, memo
from mappings.letters import fold

LONGEST_WORD = 100
"""A longer word has no stem, and is indexed as its beginning and a digest."""

LANGUAGES = tuple(name for name in Stemmer.algorithms() if "porter" not in name)

_SCRIPT = regex.compile(
    r"(?<english>[a-z]+)|(?<russian>\p{Cyrillic}+)|(?<greek>\p{Greek}+)|(?<arabic>\p{Arabic}+)|(?<hebrew>\p{Hebrew}+)"
    r"|(?<hindi>\p{Devanagari}+)|(?<tamil>\p{Tamil}+)|(?<armenian>\p{Armenian}+)"
)
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и")
_FLEETING_VOWEL = re.compile("(?<=...)[ое](?=[кц]$)")  # ошибок and ошибка
_RESPELLED_END = re.compile("(?<=.)(?:ie|[eiy]|(?<=b)le?)$")
_SHORTEST_STEM = 3


class _Affixes(NamedTuple):
    """Of folded words. Prefixes are also ordinary first letters, so a word is indexed with and without them."""

    prefixes: re.Pattern[str]
    articles: re.Pattern[str]
    """The prefixes that a query drops too."""
    endings: re.Pattern[str]


# Snowball has no Hebrew, and its Arabic keeps the prefix of `والحساب` but cuts the first letter from `بيانات`.
_AFFIXES = {
    "hebrew": _Affixes(
        re.compile("ו?(?:כ?ש)?(?:מה|[הבלמכ])?"),
        re.compile("ו?ה?"),
        re.compile("(?<=...)(?:ימ|ות|ה|ת){1,2}$"),
    ),
    "arabic": _Affixes(
        re.compile("[وف]?(?:[بك]?ال|لل|[بلك])?"),
        re.compile("(?:[وف]?(?:[بك]?ال|لل))?"),
        re.compile("(?<=...)(?:ات|ان|ون|ين|ت?(?:ها|هم|كم|نا|ه|ي|ك)){1,3}$"),
    ),
}

_further_languages: list[str] = []


def use_languages(names: Iterable[str]) -> None:
    """Name the installation's languages before any text is analyzed. The index must be built with the same ones."""
    if (further := sorted(set(names) - {"english"})) != _further_languages:
        _further_languages[:] = further
        memo.forget_all()


def has_further_languages() -> bool:
    return bool(_further_languages)


def splits_compounds() -> bool:
    return not compounds.DICTIONARIES.keys().isdisjoint(_further_languages)


def stems(word: str, written: str, *, in_query: bool = False) -> list[str]:
    """Return a folded word's stems, the main one first. A query finds the words that share any with it.

    `written` is the word in lower case with its accents, on which most languages' endings depend.
    """
    script = _SCRIPT.fullmatch(word) if len(word) <= LONGEST_WORD else None
    if script is None:
        return [word]
    found = _main_stems(word, str(script.lastgroup), in_query=in_query)
    for language in _further_languages:
        forms = [written, word] if in_query else [written, word, *compounds.parts(written, language)]
        found += filter(str.isalnum, (fold(_stem(form, language)) for form in forms))
    return list(dict.fromkeys(found))


def _main_stems(word: str, language: str, *, in_query: bool) -> list[str]:
    if affixes := _AFFIXES.get(language):
        prefixes = affixes.articles if in_query else affixes.prefixes
        starts = range(max(1, len(word) - _SHORTEST_STEM + 1))
        return [affixes.endings.sub("", word[start:]) for start in starts if prefixes.fullmatch(word, 0, start)]
    if language == "russian":  # Folding made и of й, which the endings need.
        return [_FLEETING_VOWEL.sub("", _stem(_SHORT_I.sub("й", word), language).replace("й", "и"))]
    return [_stem(word, language)]


def _stem(word: str, language: str) -> str:
    return _stemmer(language).stemWord(word) or word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, maxCacheSize=0)


def shared_letters(stem: str) -> str:
    """Return letters that the words with this stem hold. A stemmer may respell the end: `policy` has `polici`."""
    if stem.isascii() and not _further_languages:
        return _RESPELLED_END.sub("", stem)
    return _RESPELLED_END.sub("", stem)[: max(len(stem) - 2, _SHORTEST_STEM)]
