"""The filters of the feed and of a search, for Postgres and for the engine. They look at what never changes."""

from typing import NamedTuple

from mappings import fields
from service.database import Arguments
from service.engine import Json
from service.parsing import read_time
from service.structs.requests import SessionQuery
from service.vocabulary import Vocabulary, stored_source_type


class Filter(NamedTuple):
    field: str
    """Its name both in `sessions` and in the index."""
    operator: str
    value: object


_SQL = {"is": "{0} = {1}", "in": "{0} = ANY({1})", "has": "{1} = ANY({0})", "gte": "{0} >= {1}", "lt": "{0} < {1}"}


def read_filters(query: SessionQuery, vocabulary: Vocabulary) -> list[Filter]:
    source_types = query.source_type and sorted(
        {stored_source_type(source_type, vocabulary, "sourceType") for source_type in query.source_type}
    )
    after, before = query.started_after, query.started_before
    filters = [
        Filter(fields.SOURCE_TYPE, "in", source_types),
        Filter(fields.STARTED_AT, "gte", None if after is None else read_time(after, "startedAfter")),
        Filter(fields.STARTED_AT, "lt", None if before is None else read_time(before, "startedBefore")),
        Filter(fields.OWNER, "is", query.owner),
        Filter(fields.CHAT_SESSION_ID, "is", query.chat_session_id),
        Filter(fields.MODEL_ID, "is", query.model_id),
        Filter(fields.PARENT_IDS, "has", query.parent_id),
    ]
    return [one for one in filters if one.value is not None]


def as_sql(filters: list[Filter], add: Arguments) -> str:
    """Return the condition on session `s`."""
    return " AND ".join(_SQL[operator].format(f"s.{field}", add(value)) for field, operator, value in filters) or "true"


def as_clauses(filters: list[Filter]) -> list[Json]:
    return [
        {"range": {field: {operator: value}}}
        if operator in ("gte", "lt")
        else {"terms" if operator == "in" else "term": {field: value}}
        for field, operator, value in filters
    ]
