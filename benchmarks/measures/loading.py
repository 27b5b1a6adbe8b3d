"""Importing and reindexing, each against the bare work that it cannot avoid."""

import asyncio
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.bulk import fill_index
from benchmarks.memory import run_backscroll
from benchmarks.timing import timed
from indexer import bulk, documents
from mappings import index
from service import database
from service.settings import Settings

REINDEX_ROUNDS = 5
LOADS = {
    ours.NAME: "`backscroll import`",
    "opensearch": "`COPY` and bulk indexing of message documents",
    "postgres": "Postgres's vectors and indexes, after the `COPY`",
    "meilisearch": "Meilisearch's indexing, after the `COPY`",
}


def load(bench: Bench) -> None:
    """Import until searchable, against COPY plus bulk indexing."""
    costs = {system: bench.kept.loads[system] for system in bench.load_all()}
    own = costs[ours.NAME]
    bench.note_peak("import", own.megabytes, "load")
    rows = [
        (LOADS[system], f"{seconds:.1f}", f"{bench.corpus.size / seconds:,.0f}", report.ratio(seconds / own.seconds))
        for system, (seconds, _) in costs.items()
    ]
    note = "A kept system shows the time of its last load. Target: 1.5× `COPY` and bulk indexing."
    report.table("Import until searchable", ["Load", "Seconds", "Sessions a second", "Backscroll's lead"], rows, note)


def reindex(bench: Bench) -> None:
    """A reindex against a bare bulk load of the same documents."""
    backscroll = bench.backscroll
    ((project, last),) = backscroll.sql("SELECT project, last_number FROM projects WHERE id = $1", backscroll.loaded.id)
    definition = index.definition(shards=backscroll.settings.shards, replicas=backscroll.settings.replicas)
    url = str(bench.engine.base_url.join(f"/{backscroll.name}-bare"))
    with TemporaryDirectory(dir=bench.kept.folder) as folder:
        files = asyncio.run(_write_requests(backscroll.settings, project, last, Path(folder)))
        bare, own = [], []
        for _ in range(REINDEX_ROUNDS):
            bench.tidy()
            bench.settle()
            bodies = map(Path.read_bytes, files)
            try:
                bare.append(timed(partial(asyncio.run, fill_index(url, definition, bodies, routing=project))))
            finally:
                bench.engine.delete(url)
            bench.settle()
            cost = run_backscroll(backscroll.env, "reindex")
            own.append(cost.seconds)
            bench.note_peak("reindex", cost.megabytes, "reindex")
    rows = [
        (name, ", ".join(f"{one:.1f}" for one in seconds), report.ratio(median(seconds) / median(bare)))
        for name, seconds in (("Bare bulk load", bare), ("`backscroll reindex`", own))
    ]
    note = "Target: 1.3× or less, and twelve times as long at most for ten times the sessions."
    report.table(f"Reindex of {last:,} sessions", ["Case", "Seconds", "Median against the first row"], rows, note)


async def _write_requests(settings: Settings, project: int, last: int, folder: Path) -> list[Path]:
    """Build the bulk requests ahead, so that the bare load pays for nothing but the engine."""
    files: list[Path] = []

    def write(body: bulk.Body) -> bulk.Body:
        files.append(folder / str(len(files)))
        files[-1].write_bytes(body.take())
        return bulk.Body(project)

    body = bulk.Body(project)
    async with database.connect(settings) as db:
        async for document in documents.produce(db, project, range(1, last + 1)):
            if body.size >= bulk.REQUEST_BYTES:
                body = write(body)
            body.add(document)
    write(body)
    return files
