"""What a page's previews cost beside its engine request. This alone reaches into the service: see `STEPS`."""

import inspect
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import uvloop
from service.engine import Engine
from service.items import View
from service.search.presenting import Presenter
from service.stores import open_stores
from service.structs.requests import SessionQuery

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.corpus import OWNER
from benchmarks.queries import Queries
from benchmarks.timing import p50
from service import keys, listing
from service.search import pages
from service.settings import Settings

# The functions whose time counts toward each step. None of them may call another.
STEPS = {
    "Engine": [(Engine, "request")],
    "Loading": [(pages, "load_excerpts")],
    "Cutting": [(Presenter, "__init__"), (Presenter, "items")],
}
WARM_UP_ROUNDS = 10


def previews(bench: Bench) -> None:
    """The previews of a page against its engine request, in process."""
    backscroll, spent = bench.backscroll, Counter[str]()
    with ExitStack() as stack:
        for step, functions in STEPS.items():
            for owner, name in functions:
                stack.enter_context(patch.object(owner, name, _clocked(getattr(owner, name), step, spent)))
        key, rounds = backscroll.loaded.keys[OWNER], bench.options.rounds // 2 + 1
        samples = uvloop.run(_search(backscroll.settings, key, bench.queries(), rounds, spent))
    rows, ratios = [], []
    for kind, taken in samples.items():
        engine, loading, cutting = (p50([one[step] for one in taken]) for step in STEPS)
        ratios.append((cutting / engine, (loading + cutting) / engine))
        times = (report.spread([one[step] for one in taken]) for step in STEPS)
        rows.append([kind, f"{p50([one['items'] for one in taken]):.0f}", *times, *map(report.ratio, ratios[-1])])
    means = (report.ratio(geometric_mean(column)) for column in zip(*ratios, strict=True))
    rows.append(["**geometric mean**", "", *("" for _ in STEPS), *means])
    header = ["Class", "Previews", *STEPS, "Cutting over engine", "With loading"]
    note = "p50 / p99 in ms. Loading is the query for the page's text. Target: 1× or less."
    report.table(f"Previews, on the {bench.corpus.kind} corpus", header, rows, note)


async def _search(
    settings: Settings, key: str, queries: Queries, rounds: int, spent: Counter[str]
) -> dict[str, list[Counter[str]]]:
    samples: dict[str, list[Counter[str]]] = {kind: [] for kind in queries.kinds}
    async with open_stores(settings) as stores:
        caller = await keys.authenticate(stores.db, key)
        for kind in queries.kinds * (WARM_UP_ROUNDS + rounds):
            spent.clear()
            query = SessionQuery(q=queries.draw(kind).q, scope="transcripts")
            spent["items"] = len((await listing.list_sessions(stores, caller, query, View())).items)
            samples[kind].append(spent.copy())
    return {kind: taken[WARM_UP_ROUNDS:] for kind, taken in samples.items()}


def _clocked(function: Callable[..., Any], step: str, spent: Any) -> Callable[..., Any]:
    def plain(*arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments, **options)
        spent[step] += time.perf_counter() - started
        return result

    async def awaited(*arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = await function(*arguments, **options)
        spent[step] += time.perf_counter() - started
        return result

    return awaited if inspect.iscoroutinefunction(function) else plain
