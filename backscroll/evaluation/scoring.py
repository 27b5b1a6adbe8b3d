"""The measures of a run, and how they differ from an earlier run's."""

from statistics import fmean

import ir_measures
import numpy
from msgspec import Struct

from backscroll.evaluation.collection import Collection, Run

NDCG = "nDCG@10"
MEASURES = {NDCG: ir_measures.nDCG @ 10, "MRR": ir_measures.RR, "recall@10": ir_measures.R @ 10}
SHUFFLES = 10_000

Scores = dict[str, float]


class QueryResult(Struct, rename="camel", omit_defaults=True):
    """`rank` is that of the first relevant session, and `change` the gain in nDCG@10 since the earlier run."""

    id: str
    text: str
    metrics: Scores
    rank: int | None
    change: float | None = None


class Comparison(Struct, rename="camel"):
    """`better`, `worse` and `p_value` are about nDCG@10."""

    earlier: Scores
    change: Scores
    better: int
    worse: int
    p_value: float


class Report(Struct, rename="camel", omit_defaults=True):
    metrics: Scores
    queries: list[QueryResult]
    comparison: Comparison | None = None


def score(collection: Collection, run: Run, earlier: Run | None = None) -> Report:
    """Score every judged query, the worst first. One that found nothing scores 0."""
    now = _by_query(collection, run)
    results = [
        QueryResult(id, collection.queries[id], scores, round(1 / scores["MRR"]) if scores["MRR"] else None)
        for id, scores in sorted(now.items(), key=lambda each: (each[1][NDCG], each[1]["MRR"], each[0]))
    ]
    report = Report(_means(now), results)
    if earlier is not None:
        before = _by_query(collection, earlier)
        changes = []
        for result in results:
            result.change = result.metrics[NDCG] - before[result.id][NDCG]
            changes.append(result.change)
        means = _means(before)
        report.comparison = Comparison(
            earlier=means,
            change={name: report.metrics[name] - means[name] for name in MEASURES},
            better=sum(change > 0 for change in changes),
            worse=sum(change < 0 for change in changes),
            p_value=_p_value(changes),
        )
    return report


def _by_query(collection: Collection, run: Run) -> dict[str, Scores]:
    ordered = {query: {session: float(-rank) for rank, session in enumerate(found)} for query, found in run.items()}
    names = {measure: name for name, measure in MEASURES.items()}
    scores = {query: dict.fromkeys(MEASURES, 0.0) for query in collection.judgements}
    for metric in ir_measures.iter_calc(list(names), collection.judgements, ordered):
        scores[metric.query_id][names[metric.measure]] = metric.value
    return scores


def _means(by_query: dict[str, Scores]) -> Scores:
    return {name: fmean(scores[name] for scores in by_query.values()) for name in MEASURES}


def _p_value(changes: list[float]) -> float:
    """A paired randomization test: how often changes of random sign add up to as much as these."""
    random, sizes = numpy.random.default_rng(0), numpy.array(changes)
    # Rounding must not decide whether two equal sums are equal.
    observed = abs(sizes.sum()) - 1e-9
    as_large = sum(abs(random.choice((-1, 1), len(sizes)) @ sizes) >= observed for _ in range(SHUFFLES))
    return (int(as_large) + 1) / (SHUFFLES + 1)
