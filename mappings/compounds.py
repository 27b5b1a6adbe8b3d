"""Finds the words inside a compound, in the languages that write it as one: `Stromrechnung` has `rechnung`."""

import re
from functools import lru_cache

DICTIONARIES = {"german": "de", "dutch": "nl", "danish": "da", "norwegian": "nb", "swedish": "sv", "finnish": "fi"}

SHORTEST_PART = 3
_LENGTHS = range(7, 50)
_LINKS = ("", "s", "es", "n", "en", "e")
"""What may stand between two parts, as the `s` of `Zahlungsart`."""
_UMLAUTS = {"ae": "ä", "oe": "ö", "ue": "ü"}


def parts(word: str, language: str) -> list[str]:
    """Return the dictionary words that a lower-case word is made of. An English word, as `passport`, has none."""
    if language not in DICTIONARIES or len(word) not in _LENGTHS or _is_known(word, "en"):
        return []
    spellings = (word, re.sub("|".join(_UMLAUTS), lambda found: _UMLAUTS[found[0]], word))
    return sorted({part for spelling in spellings for part in _parts(spelling, DICTIONARIES[language])})


@lru_cache(maxsize=1024)
def _parts(word: str, dictionary: str) -> frozenset[str]:
    found: set[str] = set()
    for cut in range(SHORTEST_PART, len(word) - SHORTEST_PART + 1):
        if _is_known(last := word[cut:], dictionary):
            for rest in {word[:cut].removesuffix(link) for link in _LINKS}:
                if before := _parts(rest, dictionary) | _as_first_part(rest, dictionary):
                    found |= {last, *before}
    return frozenset(found)


def _as_first_part(word: str, dictionary: str) -> set[str]:
    """A first part may have lost its ending, as in `Lieferadresse` and `Schulbuch`."""
    endings = ("", "e", "n", "en") if len(word) > SHORTEST_PART else ("",) * (len(word) == SHORTEST_PART)
    return {word} if any(_is_known(word + ending, dictionary) for ending in endings) else set()


def _is_known(word: str, dictionary: str) -> bool:
    import simplemma  # Few installations need it.

    return simplemma.is_known(word, dictionary, low_memory=True)
