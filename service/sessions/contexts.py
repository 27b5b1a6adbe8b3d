"""A session's context. It is kept as JSON at each change, so that a read can have it as of any point."""

import json
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, select, true

from service.errors import Invalid
from service.storage.tables import contexts
from service.wire import limits
from service.wire.common import Context
from service.wire.text import nesting


def encode(context: Context) -> str:
    return json.dumps(context, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def decode(stored: str | None) -> Any:
    return json.loads(stored or "{}")


def check(context: Context, field: str) -> str:
    """Return its stored form, or refuse it."""
    try:
        stored = encode(context)
    except ValueError:
        raise Invalid(field, "it holds a number that is not finite") from None
    if len(stored) > limits.CONTEXT_LENGTH:
        raise Invalid(field, f"it has {len(stored):,} characters as JSON, and may have {limits.CONTEXT_LENGTH:,}")
    if nesting(stored.encode()) > limits.CONTEXT_DEPTH:
        raise Invalid(field, f"its arrays and objects may nest {limits.CONTEXT_DEPTH} deep. Flatten it")
    return stored


def canonical(stored: str | None) -> str:
    """Return a form in which to compare contexts. It is JSON, since to Python 1 and true are equal."""
    return json.dumps(decode(stored), sort_keys=True)


def as_of(
    project: ColumnElement[int], number: ColumnElement[int], sequence: ColumnElement[int] | None = None
) -> ScalarSelect[str]:
    """Return the expression for a session's stored context at a sequence, or now."""
    row = contexts.c
    return (
        select(row.context)
        .where(row.project == project, row.number == number, true() if sequence is None else row.sequence <= sequence)
        .order_by(row.sequence.desc())
        .limit(1)
        .scalar_subquery()
    )
