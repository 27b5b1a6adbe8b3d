"""The parameters that select sessions or events. Each filter is declared here, once."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from service.wire import limits
from service.wire.common import Input, MetadataKey, MetadataValue, Name, Role, Scope, SourceType, Status

Value = TypeVar("Value")

META = "meta."
"""Starts the name of a metadata filter or grouping, as in `meta.customer`."""


@dataclass(frozen=True)
class Filter:
    """Marks a parameter as a filter on a column of `sessions`.

    Its SQL condition, index field, engine clause, `q` prefix and command-line option all follow from this.
    """

    column: str
    test: Literal["any", "all", "from", "before", "pairs"] = "any"
    """The column has any of the values or all of them, is a time from or before the value, or has these pairs."""
    prefix: str | None = None
    """Its spelling in `q`, as in `owner:ada`."""
    wildcard: bool = False
    """A trailing `*` makes a value a prefix."""
    group: str | None = None
    """Its name in a count's `by`."""


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _split_at_commas(value: object) -> object:
    values = _as_list(value)
    return [word.strip() for one in values for word in str(one).split(",")] if isinstance(values, list) else values


_FILTER_VALUES = Field(min_length=1, max_length=limits.FILTER_VALUES)
Repeatable = Annotated[list[Value], _FILTER_VALUES, BeforeValidator(_as_list)]
CommaSeparated = Annotated[
    list[Value], _FILTER_VALUES, BeforeValidator(_split_at_commas), PlainSerializer(",".join, str)
]
Moment = int | float | str
PageSize = Annotated[int, Field(ge=1, le=limits.PAGE_SIZE)]
Position = Annotated[int, Field(ge=1, le=2**31 - 1)]


class Query(Input):
    def to_parameters(self) -> list[tuple[str, str]]:
        """Return the pairs of a URL's query string."""
        given = self.model_dump(exclude_defaults=True)
        given |= {META + key: values for key, values in given.pop("meta", {}).items()}
        return [
            (name, str(one).lower() if isinstance(one, bool) else str(one))
            for name, value in given.items()
            for one in (value if isinstance(value, list) else [value])
        ]


class Selection(Query):
    """Which sessions a feed, a search or a count covers. A filter that is given twice takes either value."""

    q: str | None = Field(None, description="What to search for. Absent: the feed")
    scope: Scope | None = Field(None, description="Where to search: titles (the default), transcripts or all")
    match: Literal["auto", "all", "any", "meaning"] | None = None
    similar_to: Name | None = Field(None, description="A session's id, in place of `q`")
    exclude: str | None = Field(None, description="Words or phrases that a session must not contain anywhere")
    within: Literal["session", "message"] | None = Field(None, description="Where all the terms must stand")
    role: CommaSeparated[Role] | None = Field(None, description="Search only these roles' messages")
    tool: Repeatable[Name] | None = Field(None, description="Search only this tool's calls and results")
    is_error: bool | None = Field(None, description="Search only failed tool results")
    status: Literal[Status, "all"] = "active"
    min_sequence: int | None = Field(None, ge=0, le=2**63 - 1, description="Wait until it is searchable")

    source_type: Annotated[CommaSeparated[SourceType] | None, Filter("source_type", group="sourceType")] = Field(
        None, description="Only sessions of this source type"
    )
    started_after: Annotated[Moment | None, Filter("started_at", "from", "after")] = Field(
        None, description="Only sessions started at or after this date, time or age (such as 2w)"
    )
    started_before: Annotated[Moment | None, Filter("started_at", "before", "before")] = Field(
        None, description="Only sessions started before this date, time or age"
    )
    owner: Annotated[Repeatable[Name] | None, Filter("owner", "any", "owner", wildcard=True, group="owner")] = Field(
        None, description="Only this member's sessions"
    )
    origin: Annotated[Repeatable[Name] | None, Filter("origin", "any", "origin", wildcard=True, group="origin")] = (
        Field(None, description="Only sessions from this application")
    )
    model_id: Annotated[Repeatable[Name] | None, Filter("model_id", "any", "model", wildcard=True, group="model")] = (
        Field(None, description="Only sessions with this model")
    )
    tag: Annotated[Repeatable[Name] | None, Filter("tags", "all", "tag", wildcard=True, group="tag")] = Field(
        None, description="Only sessions with this tag. Several must all be there"
    )
    chat_session_id: Annotated[Repeatable[Name] | None, Filter("chat_session_id")] = Field(
        None, description="Only the session with this id at its source"
    )
    parent_id: Annotated[Repeatable[Name] | None, Filter("parent_ids")] = Field(
        None, description="Only sessions with this id in their parentRef"
    )
    meta: Annotated[
        Annotated[dict[MetadataKey, Repeatable[MetadataValue]], Field(max_length=limits.METADATA_KEYS)] | None,
        Filter("metadata", "pairs", wildcard=True),
    ] = Field(None, description="Only sessions with this metadata. In a URL, write meta.KEY=VALUE")

    @model_validator(mode="before")
    @classmethod
    def _gather_metadata(cls, given: Any) -> Any:
        """Read `meta.customer=acme` as `meta={"customer": "acme"}`."""
        if not isinstance(given, dict):
            return given
        pairs = {name.removeprefix(META): value for name, value in given.items() if name.startswith(META)}
        others = {name: value for name, value in given.items() if not name.startswith(META)}
        return others | {"meta": pairs} if pairs else given


FILTERS = {
    name: mark for name, field in Selection.model_fields.items() for mark in field.metadata if isinstance(mark, Filter)
}
"""By the name of the parameter in Python."""


class SessionQuery(Selection):
    """The parameters of the feed and of a search."""

    sort: Literal["relevance", "recent"] | None = None
    meaning: bool = Field(True, description="False orders a question by its words alone")
    limit: PageSize = 50
    cursor: str | None = Field(None, description="The previous page's nextCursor")


class CountQuery(Selection):
    """What to count, and how to group it."""

    by: Name = Field(description="day, week, month, model, owner, origin, sourceType, tag, tool or meta.KEY")
    time_zone: Name = Field("UTC", description="For days, weeks and months, such as Europe/Paris")
    limit: int = Field(20, ge=1, le=limits.COUNT_GROUPS, description="The most groups. Dates are never left out")


class MatchQuery(Query):
    """Which messages of one session to list."""

    q: str = Field(description="A query. A message matches if it holds any of its terms, or all under within:message")
    role: CommaSeparated[Role] | None = None
    tool: Repeatable[Name] | None = None
    is_error: bool | None = None
    within: Literal["session", "message"] | None = None
    limit: PageSize = 50
    cursor: str | None = Field(None, description="The previous page's nextCursor")


class ReadQuery(Query):
    """Which events of a session to read."""

    after: str | None = Field(None, description="A pageNextAfter, or a resumeAfter to poll")
    through: str | None = Field(None, description="The snapshotThrough of the prefix being read")
    limit: PageSize = 50
    position: Position | None = Field(None, description="Start at this message")
