"""Fills a document's text fields. The words are analyzed here, and the engine only splits them at spaces."""

from collections import Counter
from collections.abc import Iterable, Mapping

from mappings import analysis, fields
from mappings.letters import BOUNDARY, fold

DIALOGUE_WEIGHT = 3
"""How many times a word of dialogue counts, where one of tool output or of a system prompt counts once."""
DIALOGUE = ("user", "assistant", fields.TITLE, fields.OPENING)

# No query holds these, so a phrase cannot cross the first, and the second adds only length.
_GAP = "|"
_FILLER = "_"


class _Suffixes(dict[int, str]):
    def __missing__(self, count: int) -> str:
        return f"|{count} "


_SUFFIXES = _Suffixes({count: f"|{count} " for count in range(1024)})


def text_fields(project: int, texts: Mapping[str, str], *, shortest: int = 0) -> dict[str, str]:
    """Analyze a document's text, given by source, with a boundary between messages.

    A transcript of fewer than `shortest` words is scored as if it had that many.
    """
    shelf = fields.shelf_of(project)
    document = {}
    dialogue: list[str] = []
    other: list[str] = []
    every_pair: set[str] = set()
    for source, text in texts.items():
        words, pairs = _analyze(text)
        document[shelf.words(source)] = " ".join(words)
        if source in fields.ROLES:
            distinct = set(words)
            document[shelf.stems(source)] = " ".join({*map(analysis.stem, distinct), *pairs} - distinct)
            (dialogue if source in DIALOGUE else other).extend(words + pairs)
            every_pair.update(pairs)
        else:
            counts = _count(words + pairs, [])
            document[shelf.stems(source)] = _bag(map(analysis.stem, counts), counts.values())
    counts = _count(dialogue, other)
    if (missing := shortest - len(dialogue) - len(other)) > 0:
        counts[_FILLER] = missing * DIALOGUE_WEIGHT
    document[shelf.stems()] = _bag(map(analysis.stem, counts), counts.values())
    for pair in every_pair:  # A pair has no other form, and is no word that a prefix or a typo could mean.
        del counts[pair]
    long_words = max(map(len, counts), default=0) > analysis.LONGEST_WORD
    document[shelf.forms()] = _bag(map(analysis.form, counts) if long_words else counts, counts.values())
    return document


def _analyze(text: str) -> tuple[list[str], list[str]]:
    """Return the words in order, in the plain reading and then the other, and the pairs of unspaced characters."""
    text = analysis.readable(text)
    folded = fold(analysis.blank_escapes(text))
    if others := analysis.other_readings(text):
        folded = f"{folded}{BOUNDARY}{fold(others)}"
    runs = () if folded.isascii() else analysis.UNSPACED_RUN.findall(folded)
    words = analysis.space_out(folded).replace(BOUNDARY, f" {_GAP} ").split()
    return words, [pair for run in runs for pair in analysis.pairs(run)]


def _count(dialogue: list[str], other: list[str]) -> Counter[str]:
    counts = Counter({word: count * DIALOGUE_WEIGHT for word, count in Counter(dialogue).items()})
    counts.update(other)
    counts.pop(_GAP, None)
    return counts


def _bag(terms: Iterable[str], counts: Iterable[int]) -> str:
    """Write `term|count` for each term, as the engine's `delimited_term_freq` filter reads it."""
    suffixes = list(map(_SUFFIXES.__getitem__, counts))
    pieces = suffixes * 2
    pieces[::2], pieces[1::2] = terms, suffixes
    return "".join(pieces)
