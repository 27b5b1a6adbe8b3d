"""Reads `q` into terms, OR groups, exclusions and filters. Nothing here does I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from service.errors import Invalid
from service.search.terms import Term, read_term
from service.wire import limits
from service.wire.common import Role
from service.wire.queries import FILTERS, META
from service.wire.times import moment_to_millis

Group = tuple[Term, ...]
"""Terms joined by OR, or one term alone."""

_WITHOUT = "without"
# The parameter that each prefix stands for.
_PARAMETERS = {one.prefix: name for name, one in FILTERS.items() if one.prefix} | {
    "role": "role",
    "tool": "tool",
    "is": "is_error",
    "within": "within",
    "repo": META + "repo",
    "branch": META + "branch",
}
_CHOICES = {"role": get_args(Role), "is": ("error",), "within": ("message", "session")}

_QUOTED = '["“„”]([^"“„”]*)["”“]'
_PHRASE = f"(?<![0-9A-Za-z]){_QUOTED}"
_PREFIX = "|".join([*_PARAMETERS, _WITHOUT, rf"meta\.[\w./-]{{1,{limits.METADATA_KEY_LENGTH}}}"])
_TOKEN = re.compile(rf'(?<!\S)({_PREFIX}):(?:{_QUOTED}|([^\s"“„”]\S*))|{_PHRASE}|((?:(?!{_PHRASE})\S)+)')
_LINE_BREAK = re.compile("[\n\r\u2028\u2029]")
_LOOKS_EXCLUDED = re.compile(r"-([^\W\d_]{4,})")


class _Filter(NamedTuple):
    prefix: str
    value: str
    quoted: bool


@dataclass
class Parsed:
    groups: list[Group] = field(default_factory=list)
    excluded: list[Term] = field(default_factory=list)
    filters: dict[str, list[Any]] = field(default_factory=dict)
    """By the name of the parameter that means the same, such as `model_id` or `meta.repo`."""
    text: str = ""
    """The terms as they were typed, if nothing but spaces stands between them."""
    is_pasted: bool = False
    hints: list[str] = field(default_factory=list)


def parse(q: str) -> Parsed:
    if _LINE_BREAK.search(q.strip()):
        return Parsed([(term,) for term in read_terms(q)], text=q, is_pasted=True)
    parsed, tokens = Parsed(), list(_tokens(q))
    typed: list[str] = []
    joins = False
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if isinstance(token, _Filter):
            _add_filter(parsed, token)
        elif _is_or(token) and all(isinstance(side, Term) and not _is_or(side) for side in (before, after)):
            joins = True
        elif _is_or(token) and _are_alternatives(before, after):
            continue  # `model:a OR model:b` says what the filters say without it.
        elif joins:
            parsed.groups[-1], joins = (*parsed.groups[-1], token), False
        else:
            parsed.groups.append((token,))
            typed.append(token.text)
            parsed.hints += _hints(token, before, after)
    parsed.text = " ".join(typed) if all(len(group) == 1 for group in parsed.groups) else ""
    return parsed


def read_terms(text: str) -> list[Term]:
    """Read text that has no operators but quotes and `*`, and not even those if it has a line break."""
    if _LINE_BREAK.search(text.strip()):
        return [term for chunk in text.split() if (term := read_term(chunk, prefixes=False))]
    pieces = enumerate(re.split(_PHRASE, text))
    terms = (
        read_term(chunk, quoted=bool(index % 2))
        for index, piece in pieces
        for chunk in ([piece] if index % 2 else piece.split())
    )
    return list(filter(None, terms))


def _tokens(q: str) -> Iterator[Term | _Filter]:
    for found in _TOKEN.finditer(q):
        prefix, quoted_value, value, *_ = found.groups()
        if prefix and (quoted_value or value):
            yield _Filter(prefix, quoted_value or value, bool(quoted_value))
        else:
            yield from read_terms(found[0])


def _is_or(token: object) -> bool:
    return isinstance(token, Term) and token.text == "OR" and token.kind != "quoted"


def _are_alternatives(before: object, after: object) -> bool:
    if not (isinstance(before, _Filter) and isinstance(after, _Filter)):
        return False
    return before.prefix == after.prefix and before.prefix not in ("tag", _WITHOUT)


def _hints(term: Term, before: object, after: object) -> Iterator[str]:
    if _is_or(term) and (isinstance(before, _Filter) or isinstance(after, _Filter)):
        yield "OR joins words, not filters, so it was searched for as a word."
    if before is not None and term.kind != "quoted" and (word := _LOOKS_EXCLUDED.fullmatch(term.text)):
        yield f"{word[0]} was searched for as a word. To leave out sessions that have it, write without:{word[1]}."


def _add_filter(parsed: Parsed, token: _Filter) -> None:
    if token.prefix == _WITHOUT:
        parsed.excluded += filter(None, [read_term(token.value, quoted=token.quoted)])
        return
    name = _PARAMETERS.get(token.prefix, token.prefix)
    values = parsed.filters.setdefault(name, [])
    values += _checked(token.prefix, name, token.value)
    if len(values) > limits.FILTER_VALUES:
        raise Invalid("q", f"{token.prefix}: may be given {limits.FILTER_VALUES} times at most")


def _checked(prefix: str, name: str, value: str) -> list[str]:
    as_text = "To search for it as text, put it in quotes"
    if choices := _CHOICES.get(prefix):
        chosen = value.lower().split(",")
        if not set(chosen) <= set(choices):
            raise Invalid("q", f"{prefix}: takes {' or '.join(choices)}. {as_text}")
        return chosen
    if name in FILTERS and FILTERS[name].test in ("from", "before"):
        try:
            moment_to_millis(value, 0)
        except ValueError as error:
            raise Invalid("q", f"{prefix}: {error}. {as_text}") from None
    return [value]
