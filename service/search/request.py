"""A search, checked and ready to run: a query's parameters and its `q`, read as one."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from sqlalchemy import ARRAY, Boolean, ColumnElement, Text, any_, bindparam, func, or_

from mappings import fields
from mappings.fields import FieldGroup
from service.access import rules
from service.access.keys import Caller
from service.errors import Invalid
from service.search import language
from service.search.language import Parsed
from service.sessions import filters
from service.sessions.filters import Condition
from service.sessions.vocabulary import Vocabulary, stored_source_type
from service.storage.tables import messages
from service.wire import limits
from service.wire.common import Role, Scope, Status
from service.wire.queries import FILTERS, META, MatchQuery, Selection

MOST_PREFIXES = 20
"""Each may have the engine walk much of its dictionary."""
ROLES: tuple[Role, ...] = get_args(Role)
_NEEDS_QUERY = ("scope", "match", "exclude", "role", "within", "sort")


class Messages(NamedTuple):
    """Which of a session's messages are searched."""

    roles: tuple[Role, ...] = ROLES
    tools: tuple[str, ...] = ()
    errors_only: bool = False

    @property
    def is_narrowed(self) -> bool:
        return self != Messages()

    @property
    def are_tools(self) -> bool:
        return self.roles == ("tool",) or bool(self.tools) or self.errors_only

    def parameters(self) -> dict[str, Any]:
        """Return the values for `IS_SEARCHED`."""
        return {"roles": list(self.roles), "tools": list(self.tools), "errors_only": self.errors_only}


_tools = bindparam("tools", type_=ARRAY(Text))
IS_SEARCHED: ColumnElement[bool] = (
    (messages.c.role == any_(bindparam("roles", type_=ARRAY(Text))))
    & or_(
        func.cardinality(_tools) == 0,
        (messages.c.name == any_(_tools)).is_(True) & (messages.c.is_tool_call | (messages.c.role == "tool")),
    )
    & (messages.c.is_error | ~bindparam("errors_only", type_=Boolean))
)


class Search(NamedTuple):
    """Which sessions a caller asks for. Without `parsed` it is a feed."""

    caller: Caller
    statuses: tuple[Status, ...]
    filters: Mapping[str, Any]
    """The values given for each filter."""
    now: int
    """The moment from which ages such as `2w` count. Later pages keep the first's."""
    parsed: Parsed | None = None
    match: str = "auto"
    scope: Scope = "titles"
    messages: Messages = Messages()
    within_message: bool = False
    similar_to: str | None = None

    @property
    def conditions(self) -> list[Condition]:
        return filters.read_conditions(self.filters, self.now)

    @property
    def reads_transcripts(self) -> bool:
        return self.scope != "titles" or self.messages.is_narrowed

    @property
    def reads_titles(self) -> bool:
        return self.scope != "transcripts" and not self.messages.is_narrowed

    @property
    def field_groups(self) -> list[FieldGroup]:
        """Where terms are looked for."""
        if not self.reads_transcripts:
            return [fields.TITLE, fields.OPENING]
        of_roles = dict.fromkeys(fields.GROUP_BY_ROLE[role] for role in self.messages.roles)
        return [*of_roles, *[fields.TITLE] * self.reads_titles]

    def whole_session(self) -> "Search":
        """Return the search in which exclusions are looked for: everything that the caller's key may search."""
        scope: Scope = "all" if self.caller.impersonated_by is None else "titles"
        return self._replace(scope=scope, messages=Messages(), within_message=False)

    @property
    def has_filters(self) -> bool:
        """Say whether a query with no terms still asks for something."""
        in_q = self.parsed and (self.parsed.filters or self.parsed.excluded)
        return bool(in_q or self.messages.tools or self.messages.errors_only)


def read_search(caller: Caller, query: Selection, vocabulary: Vocabulary, now: int) -> Search:
    statuses: tuple[Status, ...] = get_args(Status) if query.status == "all" else (query.status,)
    if query.q is None and query.similar_to is None and not (query.tool or query.is_error):
        for name in _NEEDS_QUERY:
            if getattr(query, name, None) is not None:
                raise Invalid(name, "it applies only to a search. Give a query too, or leave it out")
        return Search(caller, statuses, _given_filters(query, {}, vocabulary), now)

    parsed = parse(query.q or "", query.exclude or "")
    if query.similar_to is not None and (parsed.groups or query.match not in (None, "meaning")):
        raise Invalid("similarTo", "it stands in place of a query's words and its match mode. Leave those out")
    if query.match == "meaning" and query.similar_to is None and not parsed.groups:
        raise Invalid("q", "a search by meaning needs some words")
    search = Search(
        caller,
        statuses,
        _given_filters(query, parsed.filters, vocabulary),
        now,
        parsed,
        query.match or ("auto" if query.similar_to is None else "meaning"),
        query.scope or ("titles" if query.similar_to is None else "all"),
        *read_messages(query, parsed),
        query.similar_to,
    )
    if search.scope == "titles" and search.messages.is_narrowed and (parsed.groups or query.role):
        name = "role" if query.role else "tool" if query.tool else "isError" if query.is_error else "q"
        raise Invalid(name, "role, tool and error filters apply only to messages. Add scope=transcripts or scope=all")
    if search.reads_transcripts:
        rules.require_own_key(caller)
    return search


def parse(q: str, exclude: str = "") -> Parsed:
    for name, text in (("q", q), ("exclude", exclude)):
        if len(text.encode()) > limits.QUERY_BYTES:
            raise Invalid(name, "a query may have 8 KB at most. Keep its most telling lines, such as an error's last")
    parsed = language.parse(q)
    parsed.excluded += language.read_terms(exclude)
    asked = {*parsed.excluded, *(term for group in parsed.groups for term in group)}
    if sum(term.kind == "prefix" for term in asked) > MOST_PREFIXES:
        raise Invalid("q", f"a search may have {MOST_PREFIXES} words that end in *. Use fewer, or write them out")
    return parsed


def read_messages(query: Selection | MatchQuery, parsed: Parsed) -> tuple[Messages, bool]:
    """Return the messages that are searched, and whether all terms must stand in one of them."""
    roles = {*(query.role or ()), *parsed.filters.get("role", ())} or ROLES
    tools = sorted({*(query.tool or ()), *parsed.filters.get("tool", ())})
    errors_only = bool(query.is_error) or "is_error" in parsed.filters
    within_message = "message" in (query.within, *parsed.filters.get("within", ()))
    return Messages(tuple(role for role in ROLES if role in roles), tuple(tools), errors_only), within_message


def _given_filters(query: Selection, in_q: dict[str, list[Any]], vocabulary: Vocabulary) -> dict[str, Any]:
    given: dict[str, Any] = {"meta": {key: list(values) for key, values in (query.meta or {}).items()}}
    for name, declared in FILTERS.items():
        if (value := getattr(query, name)) is None or name == "meta":
            continue
        if declared.test in ("from", "before"):
            filters.check_time(value, Selection.model_fields[name].alias or name)
        given[name] = list(value) if isinstance(value, list) else [value]
    if query.source_type:
        given["source_type"] = [stored_source_type(one, vocabulary, "sourceType") for one in query.source_type]
    for name, values in in_q.items():
        into = given["meta"] if name.startswith(META) else given
        into.setdefault(name.removeprefix(META), []).extend(values)
    if len(given["meta"]) > limits.METADATA_KEYS:
        raise Invalid("q", f"a search may filter by {limits.METADATA_KEYS} metadata keys at most")
    return given
