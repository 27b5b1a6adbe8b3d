"""Fills a document's text fields. The words are analyzed here, and the engine only splits them at spaces."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, filterfalse

from mappings import analysis, fields
from mappings.analysis import stem
from mappings.letters import BOUNDARY, fold

DIALOGUE_WEIGHT = 3
"""How many times a word of dialogue counts, where one of tool output or of a system prompt counts once."""
DIALOGUE = ("user", "assistant")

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
    merged: dict[str, int] = {}
    merged_pairs: dict[str, int] = {}
    length = 0
    for source, text in texts.items():
        document[shelf.words(source)], words, pairs = _analyze(text)
        if source in fields.ROLES:
            document[shelf.stems(source)] = " ".join([*filterfalse(words.__contains__, map(stem, words)), *pairs])
            weight = DIALOGUE_WEIGHT if source in DIALOGUE else 1
            _add(merged, words, weight)
            _add(merged_pairs, pairs, weight)
            length += words.total() if shortest else 0
        else:
            counts = [count * DIALOGUE_WEIGHT for count in (*words.values(), *pairs.values())]
            document[shelf.stems(source)] = _bag([*map(stem, words), *pairs], counts)
    if length < shortest:
        merged[_FILLER] = (shortest - length) * DIALOGUE_WEIGHT
    document[shelf.stems()] = _bag(map(stem, merged), merged.values()) + _bag(merged_pairs, merged_pairs.values())
    long_words = max(map(len, merged), default=0) > analysis.LONGEST_WORD
    document[shelf.forms()] = _bag(map(analysis.form, merged) if long_words else merged, merged.values())
    return document


def _analyze(text: str) -> tuple[str, Counter[str], Mapping[str, int]]:
    """Return the words in order, in the plain reading and then the other, their counts, and the counts of pairs."""
    text = analysis.readable(text)
    folded = fold(analysis.blank_escapes(text))
    if others := analysis.other_readings(text):
        folded = f"{folded}{BOUNDARY}{fold(others)}"
    in_order = analysis.space_out(folded).replace(BOUNDARY, f" {_GAP} ")
    words = Counter(in_order.split())
    words.pop(_GAP, None)
    if folded.isascii():
        return in_order, words, {}
    return in_order, words, Counter(chain.from_iterable(map(analysis.pairs, analysis.UNSPACED_RUN.findall(folded))))


def _add(totals: dict[str, int], counts: Mapping[str, int], weight: int) -> None:
    so_far = totals.get
    for term, count in counts.items():
        totals[term] = so_far(term, 0) + count * weight


def _bag(terms: Iterable[str], counts: Iterable[int]) -> str:
    """Write `term|count` for each term, as the engine's `delimited_term_freq` filter reads it."""
    suffixes = list(map(_SUFFIXES.__getitem__, counts))
    pieces = suffixes * 2
    pieces[::2], pieces[1::2] = terms, suffixes
    return "".join(pieces)
