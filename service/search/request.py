"""A search, checked and ready to run."""

from typing import NamedTuple

from mappings import fields
from service.errors import Invalid
from service.filters import Filter
from service.keys import Caller
from service.search.terms import Plan
from service.structs import limits
from service.structs.common import Scope, Status
from service.structs.requests import SessionQuery


class Search(NamedTuple):
    project: int
    member: str
    status: Status
    filters: list[Filter]
    scope: Scope
    sources: tuple[str, ...]
    """The roles, or the title and the opening message, that are searched."""
    plan: Plan
    by_recency: bool
    limit: int
    cursor: str | None
    purpose: object
    """All that a cursor is bound to."""
    granted: tuple[int, ...] = ()
    """Sessions that Postgres lists to the caller, although the index does not yet."""


def read_search(caller: Caller, q: str, query: SessionQuery, filters: list[Filter]) -> Search:
    exclude = query.exclude or ""
    for field, text in (("q", q), ("exclude", exclude)):
        if len(text.encode()) > limits.QUERY_BYTES:
            raise Invalid(field, "a query may have 8 KB at most. Keep its most telling lines")
    scope = query.scope or "titles"
    if scope == "titles" and query.role:
        raise Invalid("role", "it applies only to transcripts. Add scope=transcripts, or leave it out")
    roles = tuple(role for role in fields.ROLES if role in (query.role or fields.ROLES))
    sources = roles if scope == "transcripts" else (fields.TITLE, fields.OPENING)
    asked, by_recency = query.match or "auto", query.sort == "recent"
    return Search(
        project=caller.project,
        member=caller.member,
        status=query.status,
        filters=filters,
        scope=scope,
        sources=sources,
        plan=Plan(q, exclude, asked),
        by_recency=by_recency,
        limit=query.limit,
        cursor=query.cursor,
        purpose=("search", caller.member, query.status, filters, sources, q, exclude, asked, by_recency),
    )
