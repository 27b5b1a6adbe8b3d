"""The metrics that are read from Postgres at each scrape."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from service.errors import Unavailable
from service.meaning.status import read_status
from service.storage import progress
from service.storage.stores import Stores
from service.storage.tables import generations, projects, refusals, watermarks

_lag = projects.c.head - func.coalesce(watermarks.c.watermark, 0)
_GAUGES = {
    ("backscroll_index_lag_sequences", "Committed sequences that are not yet searchable, over all projects."): (
        select(func.coalesce(func.sum(_lag), 0)).select_from(progress.PROJECTS)
    ),
    ("backscroll_index_serving", "1 while a generation of the index serves."): (
        select(func.count()).where(progress.SERVING)
    ),
    ("backscroll_refused_sessions", "Sessions that the engine would not index."): (
        select(func.count()).select_from(refusals.join(generations)).where(progress.SERVING)
    ),
}
_READ_GAUGES = select(*(statement.scalar_subquery() for statement in _GAUGES.values()))


async def exposition(stores: Stores) -> bytes:
    """Return the metrics of all workers, with the index's state as Postgres has it now."""
    counters = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        counters = CollectorRegistry()
        multiprocess.MultiProcessCollector(counters)  # type: ignore[no-untyped-call]
    try:
        (values,) = await stores.db.fetch(_READ_GAUGES, {"index_version": progress.index_version(stores.settings)})
    except Unavailable:
        return generate_latest(counters)
    meaning = await read_status(stores)
    gauges = dict(zip(_GAUGES, values, strict=True)) | {
        ("backscroll_embedded_sessions", "Sessions that can be searched by meaning."): meaning.embedded,
        ("backscroll_embedding_backlog_sessions", "Sessions with text that awaits embedding."): meaning.waiting,
        ("backscroll_embedder_working", "1 while an embedder works."): bool(meaning.model and not meaning.problem),
    }
    state = CollectorRegistry()
    state.register(_Readings([GaugeMetricFamily(name, text, float(value)) for (name, text), value in gauges.items()]))
    return generate_latest(counters) + generate_latest(state)


class _Readings(Collector):
    def __init__(self, readings: list[GaugeMetricFamily]) -> None:
        self._readings = readings

    def collect(self) -> list[GaugeMetricFamily]:
        return self._readings
