"""Captures the complete set of sessions that match a plan, without scores.

A short session is one document. A long one is several, and its terms may stand in different ones, so a second request
collects a set for each term from those, and the sets are intersected here.
"""

import base64
from array import array
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import orjson
from pyroaring import BitMap

from mappings import fields
from mappings.index import Marker, scripted_metric
from service.search import clauses
from service.search.clauses import MOST_CLAUSES, any_of, count_clauses, holding
from service.search.language import Group
from service.search.plan import MatchPlan, plans
from service.search.reader import Reader, meanwhile
from service.search.request import Search
from service.search.scanning import rematch, scan_for_all
from service.search.terms import Term
from service.storage.engine import Json, TooManyExpansions

MOST_GROUPS = 8
"""In one request. Further groups are asked for only while some session is left."""

Found = TypeVar("Found")


async def first_found(
    reader: Reader, attempt: Callable[[MatchPlan], Awaitable[Found]]
) -> tuple[MatchPlan, Found | None]:
    """Try each mode until one finds something that the caller may see. Return the last plan, and what it found."""
    search, tried = reader.search, []
    assert search.parsed is not None
    for plan in plans(search.parsed, search.match, within_message=search.within_message):
        if plan.needed in tried or not (plan.needed or search.has_filters):
            continue
        tried.append(plan.needed)
        if found := await attempt(plan):
            return plan, found
        # If it was the exclusions that left nothing, the words were right, and no wider mode is called for.
        if plan.excluded and await capture(reader, plan._replace(excluded=())):
            break
    return plan, None


async def capture(reader: Reader, plan: MatchPlan) -> BitMap:
    search, changes = reader.search, reader.changes
    if plan.excluded:
        with meanwhile(sessions_holding(reader, search.whole_session(), [plan.excluded])) as excluded:
            members = await sessions_holding(reader, search, plan.needed) - await excluded
    else:
        members = await sessions_holding(reader, search, plan.needed)
    if changes.rewritten:
        members -= changes.rewritten
        members |= await rematch(reader.stores.db, search, plan, changes.rewritten, reader.reached.watermark)
    # The index may be ahead of the ceiling.
    last = reader.reached.last_number
    return members[: members.rank(last)] if members and members.max() > last else members


async def sessions_holding(reader: Reader, search: Search, groups: Sequence[Group]) -> BitMap:
    """Return the caller's sessions that hold a term of each group. What the engine cannot decide, the text does."""
    together = search.within_message and len(groups) > 1
    terms = [term for group in groups for term in group]
    in_doubt: Callable[[Term], bool] = clauses.is_long
    if not any(map(in_doubt, terms)) and (not together or clauses.fit_one_message(search, groups)):
        with suppress(TooManyExpansions):
            return await (_in_one_message if together else _in_session)(reader, search, groups)
        in_doubt = clauses.expands
    candidates = await _in_session(reader, search, groups, loosely=True)
    decided = [tuple(term for term in group if not in_doubt(term)) for group in groups]
    certain = BitMap()
    if candidates and not together and all(decided):
        certain = await sessions_holding(reader, search, decided)
    return certain | await scan_for_all(
        reader.stores.db, search, groups, candidates - certain, reader.reached.watermark
    )


async def _in_session(reader: Reader, search: Search, groups: Sequence[Group], *, loosely: bool = False) -> BitMap:
    if len(groups) > MOST_GROUPS or sum(count_clauses(search, group) for group in groups) > MOST_CLAUSES:
        if len(groups) > 1:
            middle = min(len(groups) // 2, MOST_GROUPS)
            first = await _in_session(reader, search, groups[:middle], loosely=loosely)
            return first and first & await _in_session(reader, search, groups[middle:], loosely=loosely)
        if middle := len(groups[0]) // 2:
            halves = groups[0][:middle], groups[0][middle:]
            return BitMap.union(*[await _in_session(reader, search, [half], loosely=loosely) for half in halves])

    conditions = [
        any_of([clauses.possibly_holding(search, term) for term in group]) if loosely else holding(search, [group])
        for group in groups
    ]
    if not groups and search.messages.is_narrowed:
        conditions = [holding(search, [])]
    if len(conditions) < 2:
        return await _in_one_document(reader, conditions)
    of_long_sessions = reader.of_kind(fields.PART_OF, fields.LONG_HEAD_OF)
    with meanwhile(_collect_each(reader, of_long_sessions, conditions, "sessions")) as spread:
        found = await _in_one_document(reader, conditions)
        return found | BitMap.intersection(*map(_unpack, await spread))


async def _in_one_message(reader: Reader, search: Search, groups: Sequence[Group]) -> BitMap:
    conditions = [holding(search, [group]) for group in groups]
    with meanwhile(
        _collect_each(reader, {"exists": {"field": fields.CUT_MESSAGE}}, conditions, "cut_messages")
    ) as spread:
        found = await _in_one_document(reader, [holding(search, groups)])
        messages = set.intersection(*({key for keys in shards for key in keys} for shards in await spread))
    return found | BitMap(key >> 32 for key in messages)


async def _in_one_document(reader: Reader, conditions: list[Json]) -> BitMap:
    query = any_of([{"bool": {"filter": [reader.allowed, *conditions]}}, reader.of_kind(fields.MARKER_OF)])
    shards = (await reader.aggregate(query, {"found": scripted_metric("sessions")}))["found"]["value"]
    markers = [Marker(*shard["marker"]) for shard in shards if shard and shard["marker"]]
    await reader.require_markers(markers + [Marker()] * (reader.reached.shards - len(markers)))
    return _unpack(shards)


async def _collect_each(reader: Reader, documents: Json, conditions: list[Json], script: str) -> list[list[Any]]:
    """Run a script over the documents that meet each condition. Return, for each, what the shards collected."""
    query = {"bool": {"filter": [documents, reader.allowed, any_of(conditions)]}}
    each = {"filters": {"filters": conditions}, "aggs": {"found": scripted_metric(script)}}
    buckets = (await reader.aggregate(query, {"each": each}))["each"]["buckets"]
    return [list(filter(None, bucket["found"]["value"] or ())) for bucket in buckets]


def _unpack(shards: list[Json]) -> BitMap:
    numbers = BitMap()
    for packed in (shard["numbers"] for shard in shards if shard):
        if packed.startswith("{"):
            numbers.update(orjson.loads(f"[{packed[1:-1]}]"))
        else:
            bits = np.unpackbits(np.frombuffer(base64.b64decode(packed), np.uint8), bitorder="little")
            numbers |= BitMap(array("I", bits.view(bool).nonzero()[0].astype(np.uint32).tobytes()), optimize=False)
    return numbers
