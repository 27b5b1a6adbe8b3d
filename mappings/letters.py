"""Folds characters, so that letter case, accents, width and Traditional or Simplified Chinese do not count.

Each character folds by itself, whatever stands beside it. That lets a preview find, in the original text, the word that
the index matched.
"""

import unicodedata

import opencc
import regex

from mappings.memo import Memo

CHINESE_OR_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
UNSPACED = CHINESE_OR_JAPANESE + r"\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}"
"""Characters that are each a word, since nothing in their text says where words end."""

# Accents, optional vowel points and invisible characters. Japanese voicing marks and Indic vowels are spelling.
_SILENT = regex.compile(
    r"[[\p{M}&&[\p{Inherited}\p{Hebrew}\p{Arabic}\p{Cyrillic}]]\p{Cf}\p{Emoji_Modifier}\u0640--[\u3099\u309a\u200b]]",
    regex.V1,
)
UNSPACED_RUN = regex.compile(f"([{UNSPACED}][{UNSPACED}{_SILENT.pattern}]*)", regex.V1)

_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
# The symbols are for C++, C# and .NET. Text copied from a PDF may have Han radicals in place of characters.
_KEPT = regex.compile(r"[[\p{L}\p{N}\p{M}\p{Han}+#.＋＃．]--[ʼʻ]]", regex.V1)
_PLAIN = str.maketrans(
    # Letters that Unicode does not take apart.
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "ᵫ": "ue", "ꜳ": "aa", "þ": "th"}
    # Hebrew's final forms, Arabic letters that are written for one another, and a character that OpenCC leaves.
    | dict(zip("ךםןףץةىیک著", "כמנפצهييك着", strict=True))
)
_SIMPLIFIER = opencc.OpenCC("t2s")


def is_unspaced(word: str) -> bool:
    return not word.isascii() and UNSPACED_RUN.match(word) is not None


def _fold_character(code: int) -> str:
    character = chr(code)
    if _EMOJI.match(character):
        return character
    if _SILENT.match(character):
        return ""
    if not _KEPT.match(character):
        return " "
    if character.isdecimal() and not is_unspaced(character):
        return str(int(character))
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    folded = _SIMPLIFIER.convert(unicodedata.normalize("NFC", _SILENT.sub("", apart)).translate(_PLAIN))
    if any(is_unspaced(letter) != is_unspaced(character) for letter in folded):
        return character  # Where unspaced text starts and ends is the same before folding and after.
    return "".join(letter if _KEPT.match(letter) else " " for letter in folded)


_FOLDED = Memo(_fold_character, limit=50_000)


def fold(text: str) -> str:
    """Return the text with its letters folded, and spaces for the characters that no word holds."""
    return text.translate(_FOLDED)
