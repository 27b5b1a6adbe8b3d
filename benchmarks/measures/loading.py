"""Work on a whole corpus: importing, reindexing, backing up and restoring."""

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.memory import run_backscroll
from tests import harness

LOADS = {
    ours.NAME: "`backscroll import`",
    ours.BASELINE: "The baseline's `backscroll import`",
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
    note = "A kept system shows the time of its last load."
    report.table("Import until searchable", ["Load", "Seconds", "Sessions a second", "Backscroll's lead"], rows, note)


def maintenance(bench: Bench) -> None:
    """A reindex, a backup and a restore."""
    backscroll, file, rows = bench.backscroll, bench.kept.folder / "backup.sql.gz", []
    elsewhere = {"BACKSCROLL_DATABASE_URL": f"{backscroll.database_url}_restored"}
    harness.sql(backscroll.server_url, f"CREATE DATABASE {backscroll.name}_restored")
    try:
        for env, *command in (({}, "reindex"), ({}, "backup", "--overwrite", file), (elsewhere, "restore", file)):
            cost = run_backscroll(backscroll.env | env, *command)
            rows.append([f"`backscroll {command[0]}`", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"])
    finally:
        bench.kept.drop_database(f"{backscroll.name}_restored")
    report.table(
        "Maintenance", ["Command", "Seconds", "Peak MB"], rows, f"The file has {file.stat().st_size / 1e6:.0f} MB."
    )
