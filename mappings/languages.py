"""Word forms: the stems under which a folded word is indexed, and those that a query looks up.

A word's script chooses its stemmer. Latin letters are English, and each language that the installation names.
"""

import re
from collections.abc import Iterable
from functools import cache

import regex
import Stemmer

LONGEST_WORD = 100
"""A longer word has no stem, and is indexed as its beginning and a digest."""

_SCRIPT = regex.compile(
    r"(?<english>[a-z]+)|(?<russian>\p{Cyrillic}+)|(?<greek>\p{Greek}+)|(?<arabic>\p{Arabic}+)|(?<hebrew>\p{Hebrew}+)"
    r"|(?<hindi>\p{Devanagari}+)|(?<tamil>\p{Tamil}+)|(?<armenian>\p{Armenian}+)"
)
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и")
_HEBREW_ENDING = re.compile("(?<=...)(?:ים|ות|ה)$")
_HEBREW_FINALS = str.maketrans("ךםןףץ", "כמנפצ")
_HEBREW_PREFIXES = re.compile("ו?(?:כ?ש)?(?:מה|[הבלמכ])?")
_HEBREW_ARTICLE = re.compile("ו?ה?")
_SHORTEST_HEBREW_WORD = 3

_further_languages: list[str] = []


def use_languages(names: Iterable[str]) -> None:
    """Name the further languages, once, before any text is analyzed. The index must be built with the same ones."""
    names = sorted(set(names) - {"english"})
    if unknown := [name for name in names if name not in Stemmer.algorithms()]:
        raise ValueError(f"{unknown[0]!r} is not a known language. Choose from: {', '.join(Stemmer.algorithms())}.")
    _further_languages[:] = names


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, maxCacheSize=0)


def stems(word: str, *, in_query: bool = False) -> list[str]:
    """Return a word's stems, the main one first. Two words are forms of one another if they share any."""
    script = _SCRIPT.fullmatch(word) if len(word) <= LONGEST_WORD else None
    if script is None:
        return [word]
    if script.lastgroup == "hebrew":
        return _hebrew_stems(word, _HEBREW_ARTICLE if in_query else _HEBREW_PREFIXES)
    if script.lastgroup == "russian":  # Folding made и of й, which the endings need.
        return [_stemmer("russian").stemWord(_SHORT_I.sub("й", word)).replace("й", "и")]
    found = [_stemmer(script.lastgroup).stemWord(word) or word]
    if script.lastgroup == "english":
        found += [_stemmer(language).stemWord(word) or word for language in _further_languages]
    return list(dict.fromkeys(found))


def _hebrew_stems(word: str, prefixes: re.Pattern[str]) -> list[str]:
    """Snowball has no Hebrew. Its prefixes are also ordinary first letters, so a word counts with and without."""
    starts = range(max(1, len(word) - _SHORTEST_HEBREW_WORD + 1))
    bare = [word[start:] for start in starts if prefixes.fullmatch(word, 0, start)]
    return list(dict.fromkeys(_HEBREW_ENDING.sub("", one).translate(_HEBREW_FINALS) for one in bare))
