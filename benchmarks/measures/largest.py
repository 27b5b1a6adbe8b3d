"""What the largest inputs that the limits allow cost in memory."""

import orjson

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.corpus import Message
from benchmarks.memory import peak_megabytes, run_backscroll

WORDS = "lorem ipsum dolor sit amet "
# An emoji makes Python give each character of its string four bytes.
SESSIONS = {
    "4 messages of 15 MB, each with an emoji": lambda: [[Message("user", WORDS * 590_000 + "🦭")] * 4],
    "1,000 sessions of 60 KB, each with an emoji": lambda: [[Message("user", WORDS * 2_400 + "🦭")]] * 1_000,
    "300,000 messages": lambda: [[Message("user", "ok")] * 300_000],
}


def largest(bench: Bench) -> None:
    """Memory for 60 MB of text: in one publication, and in a file that is imported and exported."""
    backscroll, path, rows = bench.backscroll, bench.kept.folder / "largest.jsonl", []
    for name, make in SESSIONS.items():
        with backscroll.scratch() as project:
            sessions = dict(enumerate(make()))
            path.write_bytes(b"\n".join(orjson.dumps({"id": n, "messages": one}) for n, one in sessions.items()))
            costs = [run_backscroll(project.env, "import", path), run_backscroll(project.env, "export")]
            path.unlink()
            sent = [{"chatSessionId": f"whole {number}", "messages": one} for number, one in sessions.items()]
            project.connect().request("POST", "/publications", {"sessions": sent}).checked()
            servers = [peak_megabytes(process.pid) for process in (backscroll.api, backscroll.indexer)]
            rows.append([name, *(f"{peak:.0f}" for peak in (*(cost.megabytes for cost in costs), *servers))])
    header = ["Input", "`import`", "`export`", "`serve`", "`indexer`"]
    report.table(
        "The largest inputs",
        header,
        rows,
        "Peak MB; for a server, since it started. Target: 300, or 1,000 for `serve`.",
    )
