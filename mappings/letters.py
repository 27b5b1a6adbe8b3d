"""Folds characters, so that letter case, accents, width and Traditional or Simplified Chinese do not count.

Each character folds by itself, whatever stands beside it. That lets a preview find, in the original text, the word that
the index matched.
"""

import unicodedata
from collections.abc import Callable
from typing import TypeVar

import opencc
import regex

CHINESE_OR_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
UNSPACED = CHINESE_OR_JAPANESE + r"\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}"
"""Characters that are each a word, since nothing in their text says where words end."""

_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
_KEPT = regex.compile(r"[[\p{L}\p{N}\p{M}+#.＋＃．]--[ʼʻ]]", regex.V1)  # The symbols are for C++, C# and .NET.
# Accents, optional vowel points and invisible characters. Japanese voicing marks and Indic vowels are spelling.
_SILENT = regex.compile(
    r"[[\p{M}&&[\p{Inherited}\p{Hebrew}\p{Arabic}\p{Cyrillic}]]\p{Cf}\p{Emoji_Modifier}\u0640--[\u3099\u309a\u200b]]",
    regex.V1,
)
# Letters that Unicode does not take apart.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "ᵫ": "ue", "ꜳ": "aa", "þ": "th"}
)
_SIMPLIFIER = opencc.OpenCC("t2s")

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """A function's results as a dict, which `str.translate` and `map` read without running Python for each key."""

    def __init__(self, compute: Callable[[Key], Value], limit: int) -> None:
        self._compute, self._limit = compute, limit

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._limit:
            self.clear()
        value = self[key] = self._compute(key)
        return value


def _fold_character(code: int) -> str:
    character = chr(code)
    if _EMOJI.match(character):
        return character
    if _SILENT.match(character):
        return ""
    if not _KEPT.match(character):
        return " "
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    folded = _SIMPLIFIER.convert(unicodedata.normalize("NFC", _SILENT.sub("", apart)).translate(_PLAIN))
    return "".join(letter if _KEPT.match(letter) else " " for letter in folded)


_FOLDED = Memo(_fold_character, limit=50_000)


def fold(text: str) -> str:
    """Return the text with its letters folded, and spaces for the characters that no word holds."""
    return text.translate(_FOLDED)
