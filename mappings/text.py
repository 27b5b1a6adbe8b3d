"""Fills a document's text fields. The words are analyzed here, and the engine only splits them at spaces."""

from collections import Counter
from collections.abc import Iterable, Mapping

from mappings import analysis, fields
from mappings.letters import BOUNDARY, fold

DIALOGUE_WEIGHT = 3
WEIGHTS = dict.fromkeys(fields.SOURCES, DIALOGUE_WEIGHT) | {"tool": 1, "system": 1}
"""How many times an occurrence counts, by its source."""

# No query holds these, so a phrase cannot cross the first, and the second adds only length.
_GAP = "|"
_FILLER = "_"
_COUNTS = [f"|{count} " for count in range(1024)]


def text_fields(project: int, texts: Mapping[str, str], *, shortest: int = 0) -> dict[str, str]:
    """Analyze a document's text, given by source, with a boundary between messages.

    A transcript of fewer than `shortest` words is scored as if it had that many.
    """
    shelf = fields.shelf_of(project)
    document = {}
    forms = []
    length = 0
    for source, text in texts.items():
        text = analysis.readable(text)
        folded = fold(analysis.blank_escapes(text))
        if others := analysis.other_readings(text):
            folded = f"{folded}{BOUNDARY}{fold(others)}"
        words = analysis.space_out(folded).replace(BOUNDARY, f" {_GAP} ")
        counts = Counter(words.split())
        counts.pop(_GAP, None)
        if not counts:
            continue
        weighted = _weighted(counts.values(), WEIGHTS[source])
        stems = _bag(map(analysis.stem, counts), weighted)
        if not folded.isascii():
            pairs = Counter(pair for run in analysis.UNSPACED_RUN.findall(folded) for pair in analysis.pairs(run))
            stems += _bag(pairs, _weighted(pairs.values(), WEIGHTS[source]))
        document[shelf.words(source)] = words
        document[shelf.stems(source)] = stems
        if source in fields.ROLES:
            long_words = max(map(len, counts)) > analysis.LONGEST_WORD
            forms.append(_bag(map(analysis.form, counts) if long_words else counts, weighted))
            length += counts.total() if shortest else 0
    if length < shortest:
        filler = _bag([_FILLER], _weighted([shortest - length], DIALOGUE_WEIGHT))
        document[shelf.stems()] = filler
        forms.append(filler)
    document[shelf.forms()] = "".join(forms)
    return document


def _weighted(counts: Iterable[int], weight: int) -> list[str]:
    return [_COUNTS[total] if (total := count * weight) < 1024 else f"|{total} " for count in counts]


def _bag(terms: Iterable[str], counts: list[str]) -> str:
    """Write `term|count` for each term, as the engine's `delimited_term_freq` filter reads it."""
    pieces = counts * 2
    pieces[::2] = terms
    pieces[1::2] = counts
    return "".join(pieces)
