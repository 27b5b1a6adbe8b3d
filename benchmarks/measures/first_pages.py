"""The first page of a search, from Backscroll and from each peer."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, product
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.connection import Answer
from benchmarks.corpus import MEMBERS
from benchmarks.peers.service import TIMED_OUT
from benchmarks.queries import Query
from benchmarks.timing import p50, p99

CLIENTS = 16
SLOW_PEERS = ("postgres", "meilisearch")
FEWEST_SAMPLES = 3
TURNS = 2

Ask = Callable[[Query], Answer]


class Sample(NamedTuple):
    seconds: float
    results: int
    previews: int
    timed_out: bool


def latency(bench: Bench) -> None:
    """First pages against the peers, by class of query."""
    systems, queries = _warm_systems(bench), bench.queries()
    asking = {(system, member): _connect(bench, system, member) for system, member in product(systems, MEMBERS)}
    share = bench.options.budget / len(MEMBERS) / len(queries.kinds)
    samples: dict[tuple[str, str], dict[str, list[Sample]]] = defaultdict(lambda: {system: [] for system in systems})
    rng = random.Random(bench.options.seed)
    for _, kind, member in product(range(bench.options.rounds), queries.kinds, MEMBERS):
        query = queries.draw(kind)
        for system in rng.sample(systems, len(systems)):
            taken = samples[member, kind][system]
            if system not in SLOW_PEERS or len(taken) < FEWEST_SAMPLES or sum(_seconds(taken)) < share:
                taken.append(_sample(asking[system, member](query)))
    for member, reach in MEMBERS.items():
        by_kind = {kind: samples[member, kind] for kind in queries.kinds}
        _report_times(f"First page, as a member who {reach}", systems, by_kind)
        _report_results(f"Results, as a member who {reach}", systems, by_kind)


def throughput(bench: Bench) -> None:
    """Requests a second at 16 clients, against the peers."""
    systems, rows = _warm_systems(bench), []
    mixed = bench.queries().mixed()
    for member, reach in MEMBERS.items():
        answered: dict[str, list[float]] = {system: [] for system in systems}
        elapsed = dict.fromkeys(systems, 0.0)
        for turn in range(TURNS):
            seconds = bench.options.seconds / TURNS
            queries = list(islice(mixed, int(seconds * 5_000)))
            # A slow peer takes long to finish what it has begun, so it gets one turn.
            for system in systems if turn == 0 else [one for one in reversed(systems) if one not in SLOW_PEERS]:
                clients = [_connect(bench, system, member) for _ in range(CLIENTS)]
                started = time.perf_counter()
                with ThreadPoolExecutor(CLIENTS) as threads:
                    for times in threads.map(partial(_keep_asking, iter(queries), started + seconds), clients):
                        answered[system] += times
                elapsed[system] += time.perf_counter() - started
        rates = {system: len(answered[system]) / elapsed[system] for system in systems}
        rows += [
            (reach, system, f"{rate:,.1f}", report.spread(answered[system]), report.ratio(rates[ours.NAME] / rate))
            for system, rate in rates.items()
        ]
    header = ["Member", "System", "Requests a second", "p50 / p99, ms", "Backscroll's lead"]
    note = "All classes in equal shares."
    report.table(f"{CLIENTS} clients", header, rows, note)


def _connect(bench: Bench, system: str, member: str) -> Ask:
    if system in (ours.NAME, ours.BASELINE):
        connection = getattr(bench, system).loaded.connect(member)
        return lambda query: ours.search(connection, query.q)
    connection = bench.peers.connect(system, member)
    return lambda query: connection.get("/sessions", kind=query.kind, q=query.text)


def _warm_systems(bench: Bench) -> list[str]:
    """Ask each system other queries than the timed ones, until its caches and the engine's compiler are warm."""
    systems = bench.load_all()
    mixed = bench.queries(warm_up=True).mixed()
    for system, member in product(reversed(systems), MEMBERS):
        seconds = bench.options.seconds / len(MEMBERS) / (2 if system in SLOW_PEERS else 1)
        _keep_asking(mixed, time.perf_counter() + seconds, _connect(bench, system, member))
    return systems


def _keep_asking(queries: Iterator[Query], deadline: float, ask: Ask) -> list[float]:
    times = []
    while time.perf_counter() < deadline and (query := next(queries, None)):
        answer = ask(query)
        times.append((answer if answer.status == TIMED_OUT else answer.checked()).seconds)
    return times


def _sample(answer: Answer) -> Sample:
    if answer.status == TIMED_OUT:
        return Sample(answer.seconds, 0, 0, timed_out=True)
    items = answer.json()["items"]
    return Sample(answer.seconds, len(items), sum(bool(item["matchPreview"]) for item in items), timed_out=False)


def _seconds(samples: list[Sample]) -> list[float]:
    return [sample.seconds for sample in samples]


def _report_times(title: str, systems: list[str], by_kind: dict[str, dict[str, list[Sample]]]) -> None:
    peers, rows = systems[1:], []
    leads: dict[str, list[list[float]]] = defaultdict(list)
    for kind, samples in by_kind.items():
        own = _seconds(samples[ours.NAME])
        rows.append([kind, report.spread(own)])
        for peer in peers:
            # A peer that ran out of time answered only the first queries, and is compared on those.
            theirs = _seconds(samples[peer])
            leads[peer].append([rank(theirs) / rank(own[: len(theirs)]) for rank in (p50, p99)])
            rows[-1] += [report.spread(theirs), " / ".join(map(report.ratio, leads[peer][-1]))]
    means = ["**geometric mean**"]
    for system in systems:
        times = [_seconds(samples[system]) for samples in by_kind.values()]
        means.append(" / ".join(report.milliseconds(geometric_mean(map(rank, times))) for rank in (p50, p99)))
        if system in peers:
            means.append(" / ".join(report.ratio(geometric_mean(one)) for one in zip(*leads[system], strict=True)))
    found = ["the same, without the peer's empty answers", ""]
    for peer in peers:
        found += ["", _lead_where_found([(one[ours.NAME], one[peer]) for one in by_kind.values()])]
    header = ["Class", ours.NAME, *(column for peer in peers for column in (peer, "Lead"))]
    note = "p50 / p99 in ms. The lead is the peer's time over Backscroll's."
    report.table(title, header, [*rows, means, found], note)


def _lead_where_found(classes: list[tuple[list[Sample], list[Sample]]]) -> str:
    """At p50. Where a peer answers with nothing, Backscroll goes on to typos and to any word."""
    paired = (zip(*samples, strict=False) for samples in classes)
    kept = ([(own, theirs) for own, theirs in pairs if theirs.results or theirs.timed_out] for pairs in paired)
    medians = ([p50(_seconds(list(side))) for side in zip(*pairs, strict=True)] for pairs in kept if pairs)
    leads = [theirs / own for own, theirs in medians]
    return report.ratio(geometric_mean(leads)) if leads else ""


def _report_results(title: str, systems: list[str], by_kind: dict[str, dict[str, list[Sample]]]) -> None:
    def cell(samples: list[Sample]) -> str:
        remarks = {
            "queries": len(samples),
            "empty": sum(not (one.results or one.timed_out) for one in samples),
            "timed out": sum(one.timed_out for one in samples),
            "results with no preview": sum(one.results - one.previews for one in samples),
        }
        told = ", ".join(f"{count} {what}" for what, count in remarks.items() if count)
        return f"{fmean(one.results for one in samples):.1f} ({told})"

    rows = [[kind, *map(cell, samples.values())] for kind, samples in by_kind.items()]
    report.table(title, ["Class", *systems], rows, "Mean sessions on a page of 50.")
