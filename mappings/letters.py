"""Folds characters, so that letter case, accents and width do not count.

Each character folds by itself, whatever stands beside it. That is what lets a preview find, in the original text,
the word that the index matched.
"""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import regex
import stringzilla
from numpy.typing import NDArray

BOUNDARY = "\0"
"""Stands between messages. Retained text never holds it."""

EMOJI = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
CHINESE_OR_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
UNSPACED = CHINESE_OR_JAPANESE + r"\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}" + EMOJI
"""Characters that are each a word, since nothing in their text says where words end."""

_EMOJI = regex.compile(f"[{EMOJI}]")
_LETTER = regex.compile(r"[[\p{L}\p{N}\p{M}]--[ʼʻ]]", regex.V1)
# Accents, optional vowel points and invisible characters. Japanese voicing marks and Indic vowels are spelling.
_SILENT = regex.compile(
    r"[[\p{M}&&[\p{Inherited}\p{Hebrew}\p{Arabic}\p{Cyrillic}]]\p{Cf}\p{Emoji_Modifier}\u0640--[\u3099\u309a\u200b]]",
    regex.V1,
)
# Letters whose accent Unicode does not take apart.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})


@cache
def _fold_character(character: str) -> str:
    if character == BOUNDARY or _EMOJI.match(character):
        return character
    if _SILENT.match(character):
        return ""
    if not _LETTER.match(character):
        return " "
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    folded = unicodedata.normalize("NFC", _SILENT.sub("", apart)).translate(_PLAIN)
    return "".join(letter if _LETTER.match(letter) else " " for letter in folded)


class Table:
    """A byte for each character, worked out when the character is first met."""

    def __init__(self, work_out: Callable[[str], int]) -> None:
        self._work_out = work_out
        self._by_code = np.full(0x110000, _UNKNOWN, np.uint8)

    def look_up(self, codes: NDArray[np.uint32]) -> NDArray[np.uint8]:
        found = self._by_code.take(codes)
        if _UNKNOWN not in found.tobytes():
            return found
        met = np.unique(codes[found == _UNKNOWN])
        self._by_code[met] = list(map(self._work_out, map(chr, met.tolist())))
        return self._by_code.take(codes)


def _note_folding(character: str) -> int:
    letters = _fold_character(character)
    _FIRST[ord(character)] = ord(letters[:1] or " ")
    return len(letters)


_ASCII = bytes(ord(_fold_character(chr(code))) for code in range(128)).ljust(256)
_FEW_CHARACTERS = 100
"""Up to so many are looked up sooner one by one than as an array."""
_UNKNOWN = 255
# How many characters each one folds to, and for those whose width has been looked up, the first.
_WIDTH = Table(_note_folding)
_FIRST = np.zeros(0x110000, dtype=np.uint32)


def fold(text: str) -> str:
    """Return the text with its letters folded and all that is no part of a word turned into spaces."""
    if text.isascii():
        return fold_ascii(text.encode()).decode()
    return "".join(map(_fold_character, text)) if len(text) <= _FEW_CHARACTERS else fold_with_origins(text)[0]


def fold_ascii(text: bytes) -> bytes:
    folded: bytes = stringzilla.translate(text, _ASCII)
    return folded


def fold_with_origins(text: str) -> tuple[str, NDArray[np.intp] | None]:
    """Fold the text, and give each folded character's offset in it: None where that is its own offset."""
    codes = to_codes(text)
    widths = _WIDTH.look_up(codes)
    folded = _FIRST.take(codes)
    if widths.tobytes().count(1) == len(text):
        return from_codes(folded), None
    origins = np.arange(len(text)).repeat(widths)
    folded = folded.take(origins)
    wide = np.flatnonzero(widths > 1)
    for origin, start in zip(wide.tolist(), origins.searchsorted(wide).tolist(), strict=True):
        folded[start : start + int(widths[origin])] = to_codes(_fold_character(text[origin]))
    return from_codes(folded), origins


def pick(text: str, offsets: NDArray[np.intp]) -> str:
    """Return the text's characters at these offsets."""
    return from_codes(to_codes(text).take(offsets))


def sketch(folded: str) -> bytes:
    """Return a byte for each character: itself in ASCII, and otherwise one above 127 that other characters share."""
    if folded.isascii():
        return folded.encode()
    codes = to_codes(folded)
    return (codes.astype(np.uint8) | (codes > 127).view(np.uint8) * np.uint8(128)).tobytes()


def find_all(letters: bytes, within: bytes | bytearray) -> list[int]:
    """Return each offset at which the letters stand, overlapping ones too."""
    find, offset, offsets = stringzilla.Str(within).find, -1, []
    while (offset := find(letters, offset + 1)) >= 0:
        offsets.append(offset)
    return offsets


def to_codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


def from_codes(codes: NDArray[np.uint32]) -> str:
    return codes.tobytes().decode("utf-32-le")
