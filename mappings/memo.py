"""Caches of the analysis, which all start again when the installation's languages are set."""

from collections.abc import Callable, Sized
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

LONGEST_KEY = 64

_memos: list["Memo[Any, Any]"] = []


class Memo(dict[Key, Value]):
    """A function's results as a dict, which `str.translate` and `map` read without running Python for each key.

    It forgets all when it is full, and keeps no long key, so that its memory is bounded.
    """

    def __init__(self, compute: Callable[[Key], Value], limit: int) -> None:
        self._compute, self._limit = compute, limit
        _memos.append(self)

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        if not (isinstance(key, Sized) and len(key) > LONGEST_KEY):
            if len(self) >= self._limit:
                self.clear()
            self[key] = value
        return value


def forget_all() -> None:
    for memo in _memos:
        memo.clear()
