"""The match modes: what a session must hold in each, and the order in which they are tried. No I/O."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from service.search import terms
from service.search.language import Group, Parsed
from service.search.terms import Term
from service.wire.common import MatchMode

MOST_KEYWORDS = 3
"""A query with more is a question."""


class MatchPlan(NamedTuple):
    """What a session must hold to match in one mode. With no terms at all, the filters alone decide."""

    mode: MatchMode
    required: tuple[Group, ...] = ()
    optional: tuple[Group, ...] = ()
    """One of these is needed, unless something is required."""
    excluded: tuple[Term, ...] = ()
    whole: Term | None = None
    """The query as one phrase. Sessions that hold it rank higher."""
    is_question: bool = False

    @property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(term for group in (*self.required, *self.optional) for term in group))

    @property
    def needed(self) -> tuple[Group, ...]:
        """A session matches if it holds a term of each of these groups."""
        return self.required or ((tuple(self.terms),) if self.optional else ())

    def with_typos(self, chosen: Collection[Term]) -> "MatchPlan":
        def widened(groups: Iterable[Group]) -> tuple[Group, ...]:
            return tuple(tuple(terms.with_typos(one) if one in chosen else one for one in group) for group in groups)

        return self._replace(required=widened(self.required), optional=widened(self.optional))


def is_question(parsed: Parsed) -> bool:
    unspaced = any(terms.is_question_run(term) for group in parsed.groups for term in group)
    return unspaced or len(parsed.groups) > MOST_KEYWORDS


def plans(parsed: Parsed, asked: str, *, within_message: bool) -> Iterator[MatchPlan]:
    """Yield the plans to try until one finds something. Most searches end with the first."""
    excluded, several = tuple(dict.fromkeys(parsed.excluded)), len(parsed.groups) > 1
    is_loose = asked == "any" or (asked == "auto" and is_question(parsed) and not within_message)
    whole = terms.read_term(parsed.text, quoted=True) if several or is_loose else None
    if is_loose and parsed.groups:
        yield _any(parsed, excluded, whole if whole and (several or len(whole.words) > 2) else None)
        return
    every = MatchPlan("all", tuple(dict.fromkeys(parsed.groups)), (), excluded, whole)
    yield every
    if asked != "auto" or not parsed.groups:
        return
    # No session holds all the terms, so none holds the whole text.
    if misspellable := list(filter(terms.allows_typos, every.terms))[: MOST_KEYWORDS * 2]:
        yield every.with_typos(misspellable)._replace(mode="fuzzy", whole=None)
    if not within_message:
        yield _any(parsed, excluded, None)


def plan_for_messages(parsed: Parsed, *, within_message: bool) -> MatchPlan:
    """Return what one message must hold to be listed as a match: any content term, or under `within:message` all."""
    if within_message:
        return MatchPlan("all", tuple(parsed.groups))
    loose = _any(parsed, (), None)
    return MatchPlan("any", optional=(*loose.required, *loose.optional))


def _any(parsed: Parsed, excluded: tuple[Term, ...], whole: Term | None) -> MatchPlan:
    """Quoted phrases stay required. A question's small words are dropped, unless it has no others."""
    quoted = [group for group in parsed.groups if all(term.kind == "quoted" for term in group)]
    loose = [
        piece
        for group in parsed.groups
        if group not in quoted
        for piece in ([group] if len(group) > 1 else [(pair,) for pair in terms.in_pairs(group[0])])
    ]
    if is_question(parsed):
        loose = [group for group in loose if not all(map(terms.is_small, group))] or loose
    return MatchPlan(
        "any", tuple(dict.fromkeys(quoted)), tuple(dict.fromkeys(loose)), excluded, whole, is_question(parsed)
    )
