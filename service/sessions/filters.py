"""Turns the filters that `service.wire.queries` declares into conditions for Postgres and for the engine.

A filter only ever removes sessions. It is a column of `sessions`, and a field of the same name in the index.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    FromClause,
    Row,
    Text,
    and_,
    any_,
    bindparam,
    exists,
    false,
    func,
    true,
)

from service.errors import Invalid
from service.storage.engine import Json
from service.storage.tables import FORGETTABLE, GONE_AT_DELETION
from service.wire.queries import FILTERS, Filter
from service.wire.times import moment_to_millis

INDEX_FIELDS = {one.column: "date" if one.test in ("from", "before") else "keyword" for one in FILTERS.values()}
_PAIRS = {one.column for one in FILTERS.values() if one.test == "pairs"}


class Condition(NamedTuple):
    """A session passes if its column has one of the values, or starts with one of the prefixes."""

    filter: Filter
    values: Sequence[Any]
    prefixes: Sequence[str] = ()
    key: str = ""
    """Which of a column's pairs is tested."""


Shape = tuple[tuple[Filter, bool], ...]
"""Conditions without their values: all that a statement's text depends on, so that it is built only once."""


def read_conditions(given: Mapping[str, Any], now: int) -> list[Condition]:
    """`given` has each filter's values as a list, or for pairs a list for each key."""
    return [condition for name in FILTERS if name in given for condition in _read(name, given[name], now)]


def _read(name: str, values: Any, now: int) -> Iterator[Condition]:
    declared = FILTERS[name]
    if declared.test == "pairs":
        yield from (_one_of(declared, values[key], key) for key in sorted(values))
    elif declared.test == "all":
        yield from (_one_of(declared, [value]) for value in sorted(set(values)))
    elif declared.test == "any":
        yield _one_of(declared, values)
    else:
        widest = min if declared.test == "from" else max
        yield Condition(declared, [widest(moment_to_millis(value, now) for value in values)])


def check_time(value: float | str, field: str) -> None:
    try:
        moment_to_millis(value, 0)
    except ValueError as error:
        raise Invalid(field, str(error)) from None


def _one_of(declared: Filter, values: Sequence[str], key: str = "") -> Condition:
    starred = {value for value in values if declared.wildcard and value.endswith("*")}
    return Condition(declared, sorted(set(values) - starred), sorted(value[:-1] for value in starred), key)


def shape_of(conditions: Sequence[Condition]) -> Shape:
    return tuple((one.filter, bool(one.prefixes)) for one in conditions)


def parameters(conditions: Sequence[Condition]) -> dict[str, Any]:
    """Return the values for the statement that `as_sql` made from these conditions' shape."""
    return {
        f"filter_{place}_{name}": value
        for place, one in enumerate(conditions)
        for name, value in (("values", list(one.values)), ("prefixes", list(one.prefixes)), ("key", one.key))
    }


def as_sql(shape: Shape, session: FromClause, was: FromClause | None = None) -> ColumnElement[bool]:
    """Return the condition on a session as it is, or as it was before the row `was` of `changes`. It is never null."""
    tests = []
    for place, (declared, has_prefixes) in enumerate(shape):
        row = was if was is not None and declared.column in was.c else session
        tests.append(_test(declared, has_prefixes, row.c[declared.column], f"filter_{place}"))
    return func.coalesce(and_(*tests), false()) if tests else true()


def is_erased(shape: Shape, session: FromClause, was: FromClause) -> ColumnElement[bool]:
    """Return the condition that a row of `changes` no longer has a value that these filters test."""
    tested = {one.column for one, _ in shape}
    if tested.intersection(GONE_AT_DELETION):
        return was.c.forgotten | (session.c.state != "admitted")
    return was.c.forgotten if tested.intersection(FORGETTABLE) else false()


def _test(declared: Filter, has_prefixes: bool, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    if declared.test in ("from", "before"):
        moments = bindparam(f"{name}_values", type_=ARRAY(BigInteger))
        return column >= any_(moments) if declared.test == "from" else column < any_(moments)
    values, prefixes = (bindparam(f"{name}_{part}", type_=ARRAY(Text)) for part in ("values", "prefixes"))
    if isinstance(column.type, ARRAY):
        element = func.unnest(column).column_valued()
        equals, starts = column.bool_op("&&")(values), exists().where(element.bool_op("^@")(any_(prefixes)))
        return equals | starts if has_prefixes else equals
    if declared.test == "pairs":
        column = column.op("->>", return_type=Text)(bindparam(f"{name}_key", type_=Text))
    is_one = column == any_(values)
    return is_one | column.bool_op("^@")(any_(prefixes)) if has_prefixes else is_one


def pair_term(key: str, value: str = "") -> str:
    """All pairs share one field, so that users' keys make no fields. No key holds `=`."""
    return f"{key}={value}"


def index_values(session: Row[Any]) -> Json:
    """Return the filters' fields for the documents of a session, whose row has the columns in `INDEX_FIELDS`."""
    found = {column: getattr(session, column) for column in INDEX_FIELDS}
    return found | {column: [pair_term(*pair) for pair in found[column].items()] for column in _PAIRS}


def as_clauses(conditions: Sequence[Condition]) -> list[Json]:
    return list(map(_clause, conditions))


def _clause(condition: Condition) -> Json:
    declared, values, prefixes, key = condition
    field = declared.column
    if declared.test in ("from", "before"):
        return {"range": {field: {"gte" if declared.test == "from" else "lt": values[0]}}}
    lead = pair_term(key) if key else ""
    either: list[Json] = [{"prefix": {field: lead + prefix}} for prefix in prefixes]
    return {"bool": {"should": [{"terms": {field: [lead + value for value in values]}}, *either]}}
