"""Counts a search's or a feed's sessions by group.

The set is captured as for a first page, so counts need no access rule of their own. The engine groups it, many times
faster than Postgres would. Postgres does where the index lags behind the values to be counted.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import available_timezones

from pyroaring import BitMap
from sqlalchemy import ARRAY, ColumnElement, Integer, Text, any_, func, literal, null, select

from mappings import fields
from service.access import rules
from service.access.keys import Caller
from service.errors import Invalid
from service.meaning.status import read_state
from service.search import budget, nearness
from service.search.capture import capture, first_found
from service.search.listing import after_min_sequence
from service.search.plan import MatchPlan
from service.search.ranking import weigh
from service.search.reader import HEADS, Reader, read_index
from service.search.request import Search, read_search
from service.search.spelling import likely_typos
from service.search.traversals import hash_set
from service.sessions import filters
from service.sessions.items import View
from service.sessions.vocabulary import spelled_source_type
from service.storage.database import Database
from service.storage.engine import Json
from service.storage.stores import Stores
from service.storage.tables import sessions
from service.wire import limits
from service.wire.answers import Counts, Group, Snapshot
from service.wire.queries import FILTERS, META, CountQuery
from service.wire.times import now_millis

PERIODS = ("day", "week", "month")
_COLUMNS = {one.group: one.column for one in FILTERS.values() if one.group} | {"tool": fields.TOOLS}
_METADATA = re.compile(rf"{re.escape(META)}([\w./-]{{1,{limits.METADATA_KEY_LENGTH}}})")
_time_zones = cache(available_timezones)


class Grouping(NamedTuple):
    column: str
    limit: int
    key: str = ""
    """Which of the metadata's pairs."""
    period: str = ""
    time_zone: str = "UTC"


class Tally(NamedTuple):
    total: int
    largest: Mapping[str, int]
    remainder: int = 0


async def count_sessions(stores: Stores, caller: Caller, query: CountQuery, view: View) -> Counts:
    grouping = _read_grouping(query)
    async with budget.computing(caller.project):
        search = read_search(caller, query, view.vocabulary, now_millis())
    if query.match is None and query.similar_to is None:
        search = search._replace(match="all")
    if grouping.column == fields.TOOLS:
        rules.require_own_key(caller)
    search = await after_min_sequence(stores, search, query)
    reached = search.caller.progress
    if search.parsed is None and (reached.generation is None or reached.watermark < reached.head):
        async with budget.one_search(stores.settings, caller.project):  # A feed's sessions need not be indexed.
            tally = await _tally_in_postgres(stores.db, search, grouping, None)
        snapshot = Snapshot(ceiling=reached.head, pending=reached.watermark < reached.head)
    else:
        tally, snapshot = await read_index(stores, search, lambda reader: _count(reader, grouping))

    order = sorted(tally.largest.items(), key=lambda group: group[0] if grouping.period else (-group[1], group[0]))
    groups = [Group(value=value, count=count) for value, count in order]
    if grouping.column == "source_type":
        for group in groups:
            group.value = spelled_source_type(group.value, view.vocabulary)  # type: ignore[arg-type]
    has_one_value = not isinstance(sessions.c[grouping.column].type, ARRAY)
    if has_one_value and (without := tally.total - tally.remainder - sum(tally.largest.values())):
        groups.append(Group(value=None, count=without))
    return Counts(total=tally.total, groups=groups, remainder=tally.remainder, snapshot=snapshot)


def _read_grouping(query: CountQuery) -> Grouping:
    if query.time_zone not in _time_zones():
        raise Invalid("timeZone", "expected UTC or a name of the IANA database, such as Europe/Paris or Asia/Tokyo")
    if query.by in PERIODS:
        return Grouping("started_at", query.limit, period=query.by, time_zone=query.time_zone)
    if query.by in _COLUMNS:
        return Grouping(_COLUMNS[query.by], query.limit)
    if pair := _METADATA.fullmatch(query.by):
        return Grouping(FILTERS["meta"].column, query.limit, key=pair[1])
    raise Invalid("by", f"expected {', '.join([*PERIODS, *_COLUMNS])} or {META}KEY")


async def _count(reader: Reader, grouping: Grouping) -> tuple[Tally, Snapshot]:
    search, reached = reader.search, reader.reached
    plan, members = await _capture_as_first_page(reader)
    by_message = grouping.column == fields.TOOLS and search.messages.are_tools
    wanted = grouping._replace(limit=limits.COUNT_GROUPS) if by_message else grouping
    tally = None if members.intersect(reader.changes.changed) else await _tally_in_engine(reader, wanted, members)
    tally = tally or await _tally_in_postgres(reader.stores.db, search, wanted, members)
    if by_message:
        tally = await _tally_matching_tools(reader, plan, members, tally, grouping.limit)
    pending = reached.watermark < reached.head
    return tally, Snapshot(ceiling=reached.watermark, pending=pending, set_hash=hash_set(members))


async def _capture_as_first_page(reader: Reader) -> tuple[MatchPlan, BitMap]:
    async def attempt(plan: MatchPlan) -> BitMap:
        if plan.is_question:
            plan = plan.with_typos(likely_typos(reader.search, await weigh(reader, plan)))
        return await capture(reader, plan)

    if reader.search.parsed is None:
        return MatchPlan("all"), await capture(reader, MatchPlan("all"))
    if reader.search.match == "meaning":
        state = await read_state(reader.stores, reader.project, reader.reached.head)
        near = await nearness.nearest(reader, await nearness.nearness_of(reader, state, reader.reached.watermark))
        return nearness.filters_alone(reader), BitMap(one.number for one in near)
    plan, members = await first_found(reader, attempt)
    return plan, members or BitMap()


async def _tally_in_engine(reader: Reader, grouping: Grouping, members: BitMap) -> Tally | None:
    """Return None if the engine cannot count exactly: a head has gone since, or a shard left out a large group."""
    if not members:
        return Tally(0, {})
    lead = filters.pair_term(grouping.key) if grouping.key else ""
    groups: Json = {"terms": {"field": grouping.column, "size": grouping.limit, "shard_size": 10 * limits.COUNT_GROUPS}}
    if lead:
        groups["terms"]["include"] = f'"{lead}".*'
    if grouping.period:
        periods = {"calendar_interval": grouping.period, "time_zone": grouping.time_zone, "min_doc_count": 1}
        groups = {"date_histogram": {"field": grouping.column, "format": "uuuu-MM-dd", **periods}}
    heads = {"filter": {"match_all": {}}, "aggs": {"groups": groups}}
    answer = (await reader.aggregate(reader.among(members, HEADS), {"heads": heads}))["heads"]
    found = answer["groups"]
    if answer["doc_count"] != len(members) or found.get("doc_count_error_upper_bound"):
        return None
    largest = {one.get("key_as_string", one["key"]).removeprefix(lead): one["doc_count"] for one in found["buckets"]}
    return Tally(len(members), largest, found.get("sum_other_doc_count", 0))


async def _tally_in_postgres(db: Database, search: Search, grouping: Grouping, members: BitMap | None) -> Tally:
    """Count a set, or with none the feed."""
    caller, shape = search.caller, filters.shape_of(search.conditions)
    counted = select(sessions.c[grouping.column]).where(
        sessions.c.project == caller.project, rules.listed(sessions, caller.member, search.statuses)
    )
    if members is None:
        counted = counted.where(filters.as_sql(shape, sessions))
    else:
        counted = counted.where(sessions.c.number == any_(literal(list(members), ARRAY(Integer))))
    rows = counted.cte("counted")
    values = select(_value(rows.c[0], grouping).label("value")).subquery()
    count = func.count()
    groups = (
        select(values.c.value, count, func.sum(count).over())
        .where(values.c.value.is_not(None))
        .group_by(values.c.value)
        .order_by(count.desc(), values.c.value.collate("C"))
        .limit(None if grouping.period else grouping.limit)
    )
    total = select(null(), func.count(), null()).select_from(rows)
    found = await db.fetch(groups.union_all(total), filters.parameters(search.conditions))
    largest = {value: count for value, count, _ in found}
    return Tally(largest.pop(None), largest, int(max(row[2] or 0 for row in found)) - sum(largest.values()))


def _value(column: ColumnElement[Any], grouping: Grouping) -> ColumnElement[Any]:
    if grouping.period:
        local = func.timezone(grouping.time_zone, func.to_timestamp(column / 1000))
        return func.to_char(func.date_trunc(grouping.period, local), "YYYY-MM-DD", type_=Text)
    if grouping.key:
        return column.op("->>", return_type=Text)(literal(grouping.key, Text))
    return func.unnest(column, type_=Text) if isinstance(column.type, ARRAY) else column


async def _tally_matching_tools(reader: Reader, plan: MatchPlan, members: BitMap, used: Tally, limit: int) -> Tally:
    """Count, for each tool that the sessions used, those in which one of its own messages matched."""
    search = reader.search
    if not search.within_message and plan.terms:
        plan = MatchPlan("any", optional=(tuple(plan.terms),))
    counts = {}
    for tool in used.largest:
        if tool in (search.messages.tools or [tool]):
            of_tool = search._replace(messages=search.messages._replace(tools=(tool,)))
            found = await capture(Reader(reader.stores, of_tool, reader.reached, reader.changes), plan)
            counts[tool] = members.intersection_cardinality(found)
    order = sorted(filter(counts.get, counts), key=lambda tool: (-counts[tool], tool))
    return Tally(
        used.total, {tool: counts[tool] for tool in order[:limit]}, sum(map(counts.__getitem__, order[limit:]))
    )
