"""The spans that have been acknowledged and are not in a session yet. A row holds all that is known of one span."""

from collections.abc import Collection
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ARRAY, BigInteger, Integer, Text, any_, bindparam, delete, func, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from service.otel.spans import Span
from service.storage.database import Database, copy_rows
from service.storage.tables import otel_spans

UNFINISHED_MILLISECONDS = 10 * 60 * 1000
"""How long a call waits for its reply or its content, and another span for the calls around it."""
BATCH_SPANS = 1_000
BATCH_BYTES = 16 * 1024 * 1024

_SPAN = TypeAdapter(Span)


class Sender(NamedTuple):
    """Whose key sent a span. Only spans of one sender are put together."""

    project: int
    member: str
    publisher: bool


class Waiting(NamedTuple):
    span: Span
    due: int


_w = otel_spans.c
_sent = [_w[name] == bindparam(name) for name in Sender._fields]
_keys, _traces, _conversations = (any_(bindparam(name, type_=ARRAY(Text))) for name in ("keys", "traces", "named"))
_now, _soon = bindparam("now", type_=BigInteger), bindparam("soon", type_=BigInteger)
_rows = select(_w.span, _w.due).where(*_sent)
_is_call = _w.kind == "call"

_RELATED = union(
    _rows.where(_w.key == _keys),
    _rows.where(_w.trace == _traces, _w.kind != "empty"),
    _rows.where(_w.conversation == _conversations),
)
_last_due = select(func.max(_w.started)).where(*_sent, _is_call, _w.due <= _now).scalar_subquery()
_earliest = (
    select(_w.span, _w.due, (func.sum(_w.size).over(order_by=(_w.started, _w.key)) - _w.size).label("bytes_before"))
    .where(*_sent, _is_call, _w.started <= _last_due, _w.due <= _soon)
    .order_by(_w.started, _w.key)
    .limit(bindparam("most", BATCH_SPANS, Integer))
    .subquery()
)
_DUE = select(_earliest.c.span, _earliest.c.due).where(_earliest.c.bytes_before < BATCH_BYTES)
_AROUND = _rows.where(_w.trace == _traces, _w.kind == "other")
_REMOVE = delete(otel_spans).where(*_sent, _w.key == _keys)
_EXPIRED = delete(otel_spans).where(~_is_call, _w.due <= _now)
_SENDERS = select(*(_w[name] for name in Sender._fields)).where(_is_call, _w.due <= _now).distinct()


def due_at(span: Span, now: int, wait: int) -> int:
    is_whole = span.is_call and span.has_content and (span.is_answered or (span.exported and not span.events))
    return now + (wait if is_whole else UNFINISHED_MILLISECONDS)


async def related(connection: AsyncConnection, sender: Sender, spans: Collection[Span]) -> dict[str, Waiting]:
    """Return what waits of these spans, of their traces and of their conversations."""
    traces, named = {one.trace for one in spans}, {one.conversation for one in spans} - {None}
    keys = [one.key for one in spans]
    return await _load(connection, _RELATED, sender, keys=keys, traces=list(traces), named=list(named))


async def due(connection: AsyncConnection, sender: Sender, now: int, wait: int) -> dict[str, Waiting]:
    """Return a batch of the calls that are due and of those that began before them, with the other spans around."""
    calls = await _load(connection, _DUE, sender, now=now, soon=now + wait)
    return calls | await _load(connection, _AROUND, sender, traces=list({one.span.trace for one in calls.values()}))


async def _load(connection: AsyncConnection, statement: Any, sender: Sender, **values: object) -> dict[str, Waiting]:
    rows = await connection.execute(statement, sender._asdict() | values)
    return {one.span.key: one for one in (Waiting(_SPAN.validate_json(span), due) for span, due in rows)}


async def remove(connection: AsyncConnection, sender: Sender, keys: Collection[str]) -> None:
    if keys:
        await connection.execute(_REMOVE, sender._asdict() | {"keys": list(keys)})


async def store(connection: AsyncConnection, sender: Sender, spans: Collection[Waiting]) -> None:
    def row(span: Span, due: int) -> tuple[object, ...]:
        kind = "other" if not span.is_call else "call" if span.has_content else "empty"
        conversation = span.conversation if kind == "call" else None
        text = _SPAN.dump_json(span, exclude_defaults=True)
        return *sender, span.key, span.trace, kind, conversation, span.started, due, len(text), text.decode()

    if spans:
        await copy_rows(connection, otel_spans, (row(*one) for one in spans))


async def senders_with_due_calls(db: Database, now: int) -> list[Sender]:
    return [Sender(*row) for row in await db.fetch(_SENDERS, {"now": now})]


async def count(db: Database) -> int:
    ((calls,),) = await db.fetch(select(func.count()).where(_is_call))
    return int(calls)


async def expire(db: Database, now: int) -> None:
    """Drop the spans that are no calls with content, once no other can need them."""
    await db.fetch(_EXPIRED, {"now": now})
