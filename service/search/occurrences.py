"""Finds where a term occurs in text, by the same analysis that the index used.

Analyzing a page's whole text would take longer than the search. A regular expression finds the places where the term
could be, and each distinct string that it finds is analyzed once.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from mappings import analysis
from mappings.letters import BOUNDARY
from service.search.terms import Term, Words

OTHER_FORM_WEIGHT = 0.75
_REST_OF_WORD = f"[^ {BOUNDARY}]*"

Occurrence = tuple[int, int, float]
"""Start, end and weight."""
Judge = Callable[[list[str]], float]
"""Gives consecutive words their weight as an occurrence: 0 if they are none."""


def find(term: Term, folded: str, cased: str, most: int) -> list[Occurrence]:
    """Find a term in folded text that starts with a boundary. `cased` has the same characters unfolded."""
    occurrences: list[Occurrence] = []
    for pattern, length, judge in _searches(term, folded):
        if judge is None:
            # A lookahead would find overlapping pairs too, but is far slower than a literal.
            occurrences += [(*found.span(), 1.0) for found in islice(re.finditer(pattern, folded), most)]
            continue
        verdicts: dict[str, list[Occurrence]] = {}
        for found in re.finditer(pattern + _REST_OF_WORD, folded):
            start, end = found.span()
            start -= 1  # The character before tells whether a word, or a part of a name, starts here.
            key = cased[start:end]
            verdict = verdicts.get(key)
            if verdict is None:
                verdict = verdicts[key] = _analyze(folded[start:end], key, length, judge)
            for first, last, weight in verdict:
                occurrences.append((start + first, start + last, weight))
            if verdict and len(occurrences) >= most:
                break
    return occurrences


def _analyze(folded: str, cased: str, length: int, judge: Judge) -> list[Occurrence]:
    for spans in (analysis.word_spans(folded), analysis.word_spans(folded, cased)):
        words = [folded[start:end] for start, end in spans]
        occurrences = [
            (spans[index][0], spans[index + length - 1][1], weight)
            for index in range(len(spans) - length + 1)
            if spans[index][0] and (weight := judge(words[index : index + length]))
        ]
        if occurrences:
            break
    return occurrences


def _searches(term: Term, folded: str) -> Iterator[tuple[str, int, Judge | None]]:
    """Yield a pattern, a number of words and a judge for each way in which the term can occur."""
    if term.typos:
        yield from _typo_searches(term.typos, folded)
    for words in term.readings[bool(term.typos) :]:
        in_order = " *".join(map(re.escape, words))
        if term.kind == "pair" or analysis.UNSPACED_RUN.fullmatch("".join(words)):
            yield in_order.replace(" *", "") if term.kind == "pair" else in_order, len(words), None
        elif term.kind == "prefix":
            yield in_order, len(words), _by_prefix(words)
        elif term.kind == "word" and len(words) == 1:
            yield analysis.stem_pattern(analysis.stem(words[0])), 1, _by_stem(words[0], analysis.stem(words[0]))
        else:
            yield in_order, len(words), _by_spelling([{word} for word in words])


def _typo_searches(typos: tuple[Words, ...], folded: str) -> Iterator[tuple[str, int, Judge]]:
    if len(typos) > 1:
        pattern = " *".join(f"(?:{'|'.join(map(re.escape, spellings))})" for spellings in typos)
        yield pattern, len(typos), _by_spelling([set(spellings) for spellings in typos])
        return
    for stem in dict.fromkeys(map(analysis.stem, typos[0])):
        if stem[: min(max(len(stem) - 2, 1), analysis.LONGEST_WORD)] in folded:  # Cheaper than compiling a pattern.
            yield analysis.stem_pattern(stem), 1, _by_stem(typos[0][0], stem)


def _by_stem(typed: str, stem: str) -> Judge:
    return lambda words: 1.0 if words[0] == typed else OTHER_FORM_WEIGHT * (analysis.stem(words[0]) == stem)


def _by_spelling(spellings: list[set[str]]) -> Judge:
    return lambda words: all(map(set.__contains__, spellings, words))


def _by_prefix(typed: Words) -> Judge:
    return lambda words: tuple(words[:-1]) == typed[:-1] and words[-1].startswith(typed[-1])
