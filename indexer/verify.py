"""Compares a generation with Postgres, document by document, and mends what differs."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ARRAY, Integer, any_, bindparam, case, delete, func, literal, select, union
from sqlalchemy.dialects.postgresql import array

from indexer import watermarks
from indexer.bulk import Writer
from indexer.documents import PROJECT, of_project, part_version
from indexer.generations import Generation
from mappings import fields
from service.storage import tables
from service.storage.database import Row
from service.storage.engine import MOST_TERMS, Json
from service.storage.stores import Stores
from service.storage.tables import parts, projects, refusals, sessions

SESSIONS_PER_STEP = 5_000
_LAST_NUMBER = 2**31 - 2
_NEWER_PROJECTS = 100
_ENGINE_CLOCK_SECONDS = 0.5

PROJECTS = select(*projects.c["project", "id", "head", "last_number"]).order_by(projects.c.project)
IN_RANGE = (
    (sessions.c.project == PROJECT)
    & sessions.c.number.between(bindparam("first", type_=Integer), bindparam("last", type_=Integer))
    & sessions.c.admitted.is_not(None)
)
_versions = select(func.array_agg(array[Any]([parts.c.position, parts.c.piece, part_version(sessions, parts)]))).where(
    parts.c.project == PROJECT, parts.c.number == sessions.c.number
)
_SESSIONS = select(
    *sessions.c["number", "id", "chat_session_id", "sequence"],
    case((sessions.c.part_count > 1, _versions.scalar_subquery())).label("parts"),
).where(IN_RANGE)
_REFUSED = (
    select(*projects.c["project", "id"], *sessions.c["number", "id", "chat_session_id"], refusals.c.cause)
    .join_from(refusals, projects, projects.c.project == refusals.c.project)
    .join(sessions, (sessions.c.project == refusals.c.project) & (sessions.c.number == refusals.c.number))
    .where(refusals.c.generation == bindparam("name"), sessions.c.state == "admitted")
)

# A script lists documents many times faster than hits do. A field that a stray document lacks counts as 0.
_LISTED = (fields.NUMBER_COLUMN, fields.PART, fields.SEQUENCE)
_LISTING = {
    "params": {"fields": _LISTED},
    "init_script": "state.listed = []",
    "map_script": "for (def field : params.fields) { state.listed.add(doc[field].empty ? 0L : doc[field].value) }",
    "combine_script": "state.listed",
    "reduce_script": "states",
}

Fault = Literal["missing", "stale", "stray", "refused"]
Versioned = tuple[int, int]
"""A document's part and version."""
Report = Callable[[str, int, int], None]
"""Is told the step under way, and how many of how many sessions it has dealt with."""


class Drift(NamedTuple):
    """A session whose documents are not what the log says. Documents of no known session have no ids."""

    fault: Fault
    project: int | None = None
    project_id: str | None = None
    number: int | None = None
    session_id: str | None = None
    chat_session_id: str | None = None
    detail: str = ""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""


async def verify(stores: Stores, generation: Generation, report: Report = silent) -> list[Drift]:
    """Find all drift. Sessions that changed above a watermark are the indexer's to deal with, and are passed over."""
    rows = await stores.db.fetch(PROJECTS)
    done, total = 0, sum(project.last_number for project in rows)
    drift = []
    for project in rows:
        for numbers in steps(project.last_number, SESSIONS_PER_STEP):
            drift += await verify_range(stores, generation, project, numbers)
            report("Verifying", done + min(numbers[-1], project.last_number), total)
        done += project.last_number
        drift += await verify_range(stores, generation, project, range(project.last_number + 1, _LAST_NUMBER))
    (strays,) = await stores.engine.count_each(generation.name, [await _of_no_project(stores, generation)])
    if strays:
        drift.append(Drift("stray", detail=f"{strays} documents of no project"))
    return drift + await list_refused(stores, generation)


def steps(last: int, size: int, first: int = 1) -> Iterator[range]:
    return (range(start, min(start + size, last + 1)) for start in range(first, last + 1, size))


def in_range(project: int, numbers: range) -> Json:
    return of_project(project, {"range": {fields.NUMBER: {"gte": numbers[0], "lte": numbers[-1]}}})


async def verify_range(stores: Stores, generation: Generation, project: Row, numbers: range) -> list[Drift]:
    """`project` is a row of `PROJECTS`."""
    key, drift = project.project, []
    watermark = (await watermarks.read(stores, generation, [key]))[key].watermark
    # The index is read first, so that whatever it rightly holds is in Postgres by the time that is read.
    indexed = await _read_index(stores, generation, key, numbers)
    rows = await stores.db.fetch(_SESSIONS, {"project": key, "first": numbers[0], "last": numbers[-1]})
    for number, session_id, source_id, sequence, versions in rows:
        found, expected = indexed.pop(number, []), [(fields.NO_PART if versions else fields.FIRST_PART, sequence)]
        expected += sorted((fields.part_key(position, piece), version) for position, piece, version in versions or ())
        if sequence <= watermark and found != expected:
            drift.append(Drift(_fault(found, expected), key, project.id, number, session_id, source_id))
    return drift + [Drift("stray", key, project.id, number, detail=f"no session {number}") for number in indexed]


async def _read_index(
    stores: Stores, generation: Generation, project: int, numbers: range
) -> dict[int, list[Versioned]]:
    """Return each session's documents, in order."""
    body = {"size": 0, "query": in_range(project, numbers), "aggs": {"all": {"scripted_metric": _LISTING}}}
    answer = await stores.engine.search(generation.name, body, request_cache=False)
    listed = [value for shard in answer["aggregations"]["all"]["value"] for value in shard or ()]
    found = defaultdict(list)
    for number, part, version in sorted(zip(listed[::3], listed[1::3], listed[2::3], strict=True)):
        found[number].append((part, version))
    return found


def _fault(found: list[Versioned], expected: list[Versioned]) -> Fault:
    if len(found) > len(expected):
        return "stray"
    return "missing" if set(found) < set(expected) else "stale"


async def _of_no_project(stores: Stores, generation: Generation) -> Json:
    """Match what the indexer cannot have written. Projects newer than this query are left alone."""
    followed = select(tables.watermarks.c.project).filter_by(generation=generation.name)
    keys = [key for (key,) in await stores.db.fetch(union(select(projects.c.project), followed))]
    newest = max(keys, default=0)
    keys += range(newest + 1, newest + 1 + _NEWER_PROJECTS)
    known = [{"terms": {kind: list(map(str, keys))}} for kind in fields.KINDS]
    sound = {"bool": {"should": known, "minimum_should_match": 1, "filter": {"exists": {"field": fields.NUMBER}}}}
    return {"bool": {"must_not": sound}}


async def list_refused(stores: Stores, generation: Generation) -> list[Drift]:
    return [Drift("refused", *row) for row in await stores.db.fetch(_REFUSED, {"name": generation.name})]


async def repair(writer: Writer, generation: Generation, drift: Sequence[Drift]) -> None:
    drifted, wrong = defaultdict(list), defaultdict(list)
    for one in drift:
        if one.project is None or one.number is None:
            await writer.delete(generation, await _of_no_project(writer.stores, generation))
            continue
        drifted[one.project].append(one.number)
        if one.fault in ("stale", "stray"):  # A version that is too high cannot be written over.
            wrong[one.project].append(one.number)
    for project, numbers in wrong.items():
        for start in range(0, len(numbers), MOST_TERMS):
            of_sessions = {"terms": {fields.NUMBER: numbers[start : start + MOST_TERMS]}}
            await writer.delete(generation, of_project(project, of_sessions))
    await asyncio.sleep(_ENGINE_CLOCK_SECONDS)  # The engine forgets a deletion's version when its clock next ticks.
    for project, numbers in drifted.items():
        forgiven = delete(refusals).filter_by(generation=generation.name, project=project)
        await writer.stores.db.fetch(forgiven.where(refusals.c.number == any_(literal(numbers, ARRAY(Integer)))))
        await writer.write(generation, project, numbers)
    await writer.stores.engine.refresh(generation.name)
