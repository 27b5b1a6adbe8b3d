"""Draws queries from a corpus's own text, by class."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle, islice, pairwise
from typing import NamedTuple

from benchmarks.corpus import Corpus
from service.search.terms import SMALL_WORDS

# Frequencies are shares of windows, each about as long as a chat, since a long agent log holds nearly every word.
WINDOW_MESSAGES = 30
WINDOWS = 4_000
WINDOWS_FOR_ERRORS = 40_000  # Few chats hold one.
BANDS = {"rare": (0, 0.001), "middling": (0.005, 0.03), "common": (0.1, 1)}

# Words that stand alone, since the peers do not look inside paths and dotted names.
_WORD = re.compile(r"(?<![\w\\'./:@-])(?:[a-z]{4,20}|ref\d+)(?![\w'/]|[.:@-]\w)")
_PHRASE = re.compile(r"(?<= )[a-z]{4,} [a-z]+ [a-z]{4,}(?= )")
_QUESTION = re.compile(r"\b(?:What|How|Why|Where|When|Which|Can|Could|Is|Do)(?: [A-Za-z]+){5,14}\?")
_ERROR = re.compile(r"\b\w+(?:Error|Exception): [^\n\"*]{20,140}$", re.MULTILINE)
_CHINESE = re.compile(r"[\u4e00-\u9fff]{2,4}")
_KANA = re.compile(r"[\u3040-\u30ff]")


class Query(NamedTuple):
    kind: str
    text: str

    @property
    def q(self) -> str:
        """As Backscroll is asked."""
        return {"phrase": f'"{self.text}"', "prefix": f"{self.text}*"}.get(self.kind, self.text)


class Queries:
    """No query comes again until its class is used up. A third of each class is kept apart for warming up."""

    def __init__(self, pools: dict[str, list[str]], *, warm_up: bool) -> None:
        parts = {kind: pool[2::3] if warm_up else pool[::3] + pool[1::3] for kind, pool in pools.items()}
        self._pools = {kind: cycle(part) for kind, part in parts.items() if part}
        self.kinds = list(self._pools)

    def draw(self, kind: str) -> Query:
        return Query(kind, next(self._pools[kind]))

    def mixed(self) -> Iterator[Query]:
        return map(self.draw, cycle(self.kinds))


def draw_pools(corpus: Corpus, seed: int) -> dict[str, list[str]]:
    """Every query of each class, in the seed's order. A class is empty if the corpus has no text for it."""
    rng = random.Random(seed)
    pools = _pools(list(islice(_windows(corpus), WINDOWS)), rng)
    with_errors = (text for text in islice(_windows(corpus), WINDOWS_FOR_ERRORS) if "Error: " in text)
    pools["error"] = {error.strip() for text in with_errors for error in _ERROR.findall(text)}
    return {kind: rng.sample(sorted(pool), len(pool)) for kind, pool in pools.items()}


def _windows(corpus: Corpus) -> Iterator[str]:
    for session in corpus.sessions():
        for start in range(0, len(session.messages), WINDOW_MESSAGES):
            yield "\n".join(message.content for message in session.messages[start : start + WINDOW_MESSAGES])


def _pools(texts: list[str], rng: random.Random) -> dict[str, set[str]]:
    def found(pattern: re.Pattern[str], among: Iterable[str] = texts) -> set[str]:
        return {match for text in among for match in pattern.findall(text)}

    counts = Counter(word for text in texts for word in set(_WORD.findall(text.lower())) - SMALL_WORDS)
    bands = {
        kind: {word for word, count in counts.items() if low * len(texts) < count <= max(1, high * len(texts))}
        for kind, (low, high) in BANDS.items()
    }
    known = {word for word, count in counts.items() if count > BANDS["middling"][0] * len(texts) and word.isalpha()}
    long_words = sorted(word for word in known if len(word) >= 7)
    # Both words come from one message, so that the peers that match single messages find them too.
    lines = (line for text in texts[::8] for line in text.lower().splitlines())
    pairs = (pair for line in lines for pair in pairwise(_WORD.findall(line[:300])[::2]))
    return bands | {
        "pair": {f"{one} {other}" for one, other in pairs if one != other and {one, other} <= known},
        "phrase": {phrase for phrase in found(_PHRASE, texts[::8]) if set(phrase.split()[::2]) <= known},
        "prefix": {word[:4] for word in long_words},
        "typo": {_misspelt(word, rng) for word in long_words} - counts.keys(),
        "question": found(_QUESTION),
        "chinese": found(_CHINESE, (text for text in texts if not _KANA.search(text))),
    }


def _misspelt(word: str, rng: random.Random) -> str:
    """One wrong letter, early enough to leave the ending for a stemmer to recognize."""
    at = rng.randint(1, 3)
    return word[:at] + rng.choice([letter for letter in "aeioustrnl" if letter != word[at]]) + word[at + 1 :]
