"""The measures of a run, and how they differ from an earlier run's."""

from math import log2
from statistics import fmean

import numpy

from backscroll.evaluation.collection import Collection, Run
from service.wire.answers import Answer

NDCG = "nDCG@10"
MEASURES = (NDCG, "MRR", "recall@10")
CUTOFF = 10
SHUFFLES = 10_000

Scores = dict[str, float]


class QueryResult(Answer):
    """`rank` is that of the first relevant session, and `change` the gain in nDCG@10 since the earlier run."""

    id: str
    text: str
    metrics: Scores
    rank: int | None
    change: float | None = None


class Comparison(Answer):
    """`better`, `worse` and `p_value` are about nDCG@10."""

    earlier: Scores
    change: Scores
    better: int
    worse: int
    p_value: float


class Report(Answer):
    metrics: Scores
    queries: list[QueryResult]
    comparison: Comparison | None = None
    words_alone: Scores | None = None


def score(collection: Collection, run: Run, earlier: Run | None = None) -> Report:
    """Score every judged query, the worst first. One that found nothing scores 0."""
    now = _by_query(collection, run)
    results = [
        QueryResult(
            id=id, text=collection.queries[id], metrics=scores, rank=round(1 / scores["MRR"]) if scores["MRR"] else None
        )
        for id, scores in sorted(now.items(), key=lambda each: (each[1][NDCG], each[1]["MRR"], each[0]))
    ]
    report = Report(metrics=_means(now), queries=results)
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
    return {query: _measure(grades, run.get(query, [])) for query, grades in collection.judgements.items()}


def _measure(grades: dict[str, int], found: list[str]) -> Scores:
    """The measures as trec_eval defines them: a grade of 1 or more is relevant, and is its own gain."""
    relevant = {session: grade for session, grade in grades.items() if grade > 0}
    ranks = [rank for rank, session in enumerate(found, 1) if session in relevant]
    if not ranks:
        return dict.fromkeys(MEASURES, 0.0)
    return {
        NDCG: _dcg([relevant.get(session, 0) for session in found]) / _dcg(sorted(relevant.values(), reverse=True)),
        "MRR": 1 / ranks[0],
        "recall@10": sum(rank <= CUTOFF for rank in ranks) / len(relevant),
    }


def _dcg(gains: list[int]) -> float:
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains[:CUTOFF], 1))


def _means(by_query: dict[str, Scores]) -> Scores:
    return {name: fmean(scores[name] for scores in by_query.values()) for name in MEASURES}


def _p_value(changes: list[float]) -> float:
    """A paired randomization test: how often changes of random sign add up to as much as these."""
    random, sizes = numpy.random.default_rng(0), numpy.array(changes)
    # Rounding must not decide whether two equal sums are equal.
    observed = abs(sizes.sum()) - 1e-9
    as_large = sum(abs(random.choice((-1, 1), len(sizes)) @ sizes) >= observed for _ in range(SHUFFLES))
    return (int(as_large) + 1) / (SHUFFLES + 1)
