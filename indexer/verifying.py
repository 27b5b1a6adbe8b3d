"""Compares a generation with Postgres, document by document."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from indexer import watermarks
from indexer.drift import Drift, Fault, list_refused
from mappings import fields
from service.engine import Json
from service.stores import Stores

SESSIONS_PER_STEP = 5_000
_LAST_NUMBER = 2**31 - 2

_SESSIONS = """
SELECT number, id, chat_session_id, sequence, CASE
    WHEN last_part = 0 THEN '{}'
    WHEN state <> 'admitted' THEN array_fill(sequence, ARRAY[last_part + 1])
    ELSE ARRAY(
        SELECT greatest(max(sequence), s.audience_sequence) FROM blocks WHERE project = $1 AND number = s.number
        GROUP BY part ORDER BY part
    )
END AS parts
FROM sessions s WHERE project = $1 AND number BETWEEN $2 AND $3 AND admitted IS NOT NULL
"""

# A script lists documents many times faster than hits do. A field that a stray document lacks counts as 0.
_LISTING = {
    "init_script": "state.listed = []",
    "map_script": "".join(
        f"state.listed.add(doc['{field}'].empty ? 0L : doc['{field}'].value);"
        for field in (fields.SLOT, fields.SEQUENCE)
    ),
    "combine_script": "state.listed",
    "reduce_script": "states",
}

Versioned = tuple[int, int]
"""A document's slot and version."""
Report = Callable[[str, int, int], None]
"""Is told the step under way, and how many of how many sessions it has dealt with."""


async def verify(stores: Stores, generation: str, report: Report = lambda step, done, total: None) -> list[Drift]:
    """Find all drift. Sessions that changed above a watermark are the indexer's to deal with, and are passed over."""
    projects = await stores.db.fetch("SELECT project, id, last_number FROM projects ORDER BY project")
    done, total = 0, sum(project["last_number"] for project in projects)
    drift = []
    for project in projects:
        drift += await verify_project(stores, generation, *project, report=partial(_report, report, done, total))
        done += project["last_number"]
    strays = await stores.engine.search(generation, {"size": 0, "query": await of_no_project(stores, generation)})
    if count := strays["hits"]["total"]["value"]:
        drift.append(Drift("stray", detail=f"{count} documents of no project"))
    return drift + await list_refused(stores, generation)


def _report(report: Report, before: int, total: int, done: int) -> None:
    report("Verifying", before + done, total)


async def verify_project(
    stores: Stores,
    generation: str,
    key: int,
    project_id: str,
    last_number: int,
    *,
    report: Callable[[int], None] = lambda done: None,
) -> list[Drift]:
    watermark = (await watermarks.read(stores, generation, [key]))[key].watermark
    drift = []
    for first in range(1, last_number + 2, SESSIONS_PER_STEP):
        last = first + SESSIONS_PER_STEP - 1 if first + SESSIONS_PER_STEP <= last_number + 1 else _LAST_NUMBER
        # The index is read first, so that whatever it rightly holds is in Postgres by the time that is read.
        indexed = await _read_index(stores, generation, key, first, last)
        for number, session_id, source_id, sequence, parts in await stores.db.fetch(_SESSIONS, key, first, last):
            found = indexed.pop(number, [])
            expected = [(fields.slot(number), sequence)]
            expected += [(fields.slot(number, part), version) for part, version in enumerate(parts)]
            if sequence <= watermark and found != expected:
                drift.append(Drift(_fault(found, expected), key, project_id, number, session_id, source_id))
        drift += [Drift("stray", key, project_id, number, detail=f"no session {number}") for number in indexed]
        report(min(last, last_number))
    return drift


def of_project(project: int, *conditions: Json) -> Json:
    kinds = {"bool": {"should": [{"term": {kind: str(project)}} for kind in fields.KINDS]}}
    return {"bool": {"filter": [kinds, *conditions]}}


async def of_no_project(stores: Stores, generation: str) -> Json:
    """Match what the indexer cannot have written. Projects newer than this query are left alone."""
    (row,) = await stores.db.fetch(
        """
        SELECT ARRAY(
            SELECT project::text FROM projects UNION SELECT project::text FROM watermarks WHERE generation = $1
            UNION SELECT (coalesce(max(project), 0) + generate_series(1, 100))::text FROM projects
        )
        """,
        generation,
    )
    known = [{"terms": {kind: row[0]}} for kind in fields.KINDS]
    sound = {"bool": {"should": known, "minimum_should_match": 1, "filter": {"exists": {"field": fields.NUMBER}}}}
    return {"bool": {"must_not": sound}}


async def _read_index(
    stores: Stores, generation: str, project: int, first: int, last: int
) -> dict[int, list[Versioned]]:
    """Return each session's documents, in order."""
    query = of_project(project, {"range": {fields.NUMBER: {"gte": first, "lte": last}}})
    body = {"size": 0, "query": query, "aggs": {"all": {"scripted_metric": _LISTING}}}
    (listed,) = (await stores.engine.search(generation, body, project))["aggregations"]["all"]["value"]
    found = defaultdict(list)
    for slot, version in sorted(zip(listed[::2], listed[1::2], strict=True)):
        found[fields.number_in(slot)].append((slot, version))
    return found


def _fault(found: list[Versioned], expected: list[Versioned]) -> Fault:
    if len(found) > len(expected):
        return "stray"
    return "missing" if set(found) < set(expected) else "stale"
