"""The Prometheus metrics. No label names a project, a member or a query."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from service import progress
from service.database import Database
from service.errors import Unavailable

REQUESTS = Histogram(
    "backscroll_request_seconds",
    "Time to answer a request.",
    ["operation", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
RESTARTS = Counter("backscroll_traversal_restarts", "Traversals that were told to start again.", ["reason"])

_GAUGES = {
    "backscroll_index_lag_sequences": "Committed sequences that are not yet searchable, over all projects.",
    "backscroll_index_serving": "1 while a generation of the index serves.",
    "backscroll_refused_sessions": "Sessions that the engine would not index.",
}
_READ_GAUGES = f"""
SELECT (SELECT coalesce(sum(p.head - coalesce(w.watermark, 0)), 0) FROM projects p {progress.JOINS}),
       (SELECT count(*) FROM generations WHERE serving),
       (SELECT count(*) FROM refusals JOIN generations USING (generation) WHERE serving)
"""


async def exposition(db: Database) -> bytes:
    """Return the metrics of all workers, with the index's state as Postgres has it now."""
    counters = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        counters = CollectorRegistry()
        multiprocess.MultiProcessCollector(counters)  # type: ignore[no-untyped-call]
    try:
        (values,) = await db.fetch(_READ_GAUGES)
    except Unavailable:
        return generate_latest(counters)
    state = CollectorRegistry()
    state.register(
        _Readings([GaugeMetricFamily(*gauge, value) for gauge, value in zip(_GAUGES.items(), values, strict=True)])
    )
    return generate_latest(counters) + generate_latest(state)


class _Readings(Collector):
    def __init__(self, readings: list[GaugeMetricFamily]) -> None:
        self._readings = readings

    def collect(self) -> list[GaugeMetricFamily]:
        return self._readings
