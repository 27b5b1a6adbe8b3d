"""A project's searches while another project sends the worst that the limits allow, or loses many sessions."""

import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from string import ascii_lowercase

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.corpus import OWNER, Message
from benchmarks.ours import Project
from benchmarks.timing import p50
from service.access import admin
from tests import harness

SECONDS = 5
EXPIRING = 50_000
_numbers = count()


def neighbours(bench: Bench) -> None:
    """Searches beside another project's wasteful queries, stalled uploads and heavy writes."""
    bench.load_all()
    rows, quiet = [], _search_while(bench, lambda: time.sleep(SECONDS))[0]
    with bench.backscroll.scratch() as other:
        other.retain(
            "a", [Message("user", "a " * 200_000 + " ".join(f"i.{a}{n}" for a in ascii_lowercase for n in range(900)))]
        )
        other.retain("ids", [Message("tool", " ".join(f"id.a{n}x{m}" for m in range(10_000))) for n in range(100)])
        large = other.retain("large", [Message("user", "x " * 500_000)] * 15)
        for name, load in _loads(other, large).items():
            seconds, failures = _search_while(bench, load)
            rows.append([name, report.spread(seconds), report.ratio(p50(seconds) / p50(quiet)), failures])
    header = ["The other project sends", "p50 / p99, ms", "Against quiet", "Failed searches"]
    report.table("Beside another project", header, [["Nothing", report.spread(quiet), "", 0], *rows], "Target: 10×.")


def _loads(other: Project, large: str) -> dict[str, Callable[[], object]]:
    def searches(q: str) -> None:
        def keep_asking(_: int) -> None:
            connection, deadline = other.connect(), time.monotonic() + SECONDS
            while time.monotonic() < deadline:
                ours.search(connection, q)

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(keep_asking, range(8)))

    def stalling(clients: int, method: str, path: str, rest: bytes) -> None:
        head = f"{method} /api/v1/projects/{other.id}{path} HTTP/1.1\r\nauthorization: Bearer {other.keys[OWNER]}\r\n"
        with ExitStack() as stack:
            for _ in range(clients):
                stream = stack.enter_context(socket.create_connection(("127.0.0.1", int(other.url.rpartition(":")[2]))))
                with suppress(ConnectionError):
                    stream.sendall(head.encode() + rest)
            time.sleep(SECONDS)

    def marks() -> None:
        other.retain(f"marks{next(_numbers)}", [Message("user", "walrus a" + "\u0301\u0316" * 250_000)])
        searches("walrus")

    def readers() -> None:
        names, connection = [f"{number:050}" for number in range(1_000)], other.connect()
        sent = [harness.session(f"r{next(_numbers)}", "hi", readers=names) for _ in range(1_000)]
        sequence = connection.request("POST", "/publications", {"sessions": sent}).json()["sequence"]
        harness.eventually(lambda: ours.search(connection, "", minSequence=sequence).status == 200, 300)

    return {
        "8 clients: `a` 4,096 times": partial(searches, "a " * 4_096),
        "8 clients: a phrase of 4,000 `a`": partial(searches, f'"{"a " * 4_000}"'),
        "8 clients: 20 prefixes such as `i.a*`": partial(searches, " ".join(f"i.{a}*" for a in ascii_lowercase[:20])),
        "8 clients: `id.a*`, over a million such ids": partial(searches, "id.a*"),
        "8 stalled uploads": partial(stalling, 8, "POST", "/publications", b"transfer-encoding: chunked\r\n\r\n1\r\n{"),
        "250 MB of headers": partial(stalling, 1, "GET", "/sessions", b"x: " + b"a" * 250_000_000),
        "20 clients that do not read 15 MB": partial(stalling, 20, "GET", f"/sessions/{large}", b"\r\n"),
        "1 MB of combining marks, and searches of it": marks,
        "1,000 sessions with 1,000 readers": readers,
    }


def expiry(bench: Bench) -> None:
    """Tagging 10,000 sessions, and searches while 50,000 expire."""
    bench.load_all()
    with bench.backscroll.scratch() as other:
        connection, ids = other.connect(), []
        old = [{"role": one.role, "content": one.content[:200], "at": 10**12} for one in bench.corpus.messages(10)]
        for start in range(0, EXPIRING, 1_000):
            sent = [harness.session(str(start + number), *old) for number in range(1_000)]
            published = connection.request("POST", "/publications", {"sessions": sent}).json()
            ids += [one["id"] for one in published["sessions"]]
        harness.eventually(lambda: ours.search(connection, "", minSequence=published["sequence"]).status == 200, 600)
        changes = [{"ids": ids[start : start + 1_000], "addTags": ["seen"]} for start in range(0, 10_000, 1_000)]
        tagging = sum(connection.request("POST", "/session-changes", one).checked().seconds for one in changes)
        time.sleep(4 * SECONDS)
        samples, started = {"Quiet": _search_while(bench, lambda: time.sleep(SECONDS))[0]}, time.monotonic()

        def expire() -> None:
            bench.backscroll.admin(admin.set_retention, other.id, 30)
            harness.eventually(lambda: time.sleep(1) or not connection.get("/sessions", limit=1).json()["items"], 900)

        samples["During the expiry"] = _search_while(bench, expire)[0]
    note = f"Target: 2×. They went in {time.monotonic() - started:.0f} s. Tagging 10,000 took {tagging:.1f} s."
    report.latencies(f"Searches while {EXPIRING:,} sessions expire", samples, note)


def _search_while(bench: Bench, load: Callable[[], object]) -> tuple[list[float], int]:
    """Return the times of searches for middling words, and how many failed."""
    connection, queries, answers = bench.backscroll.loaded.connect(), bench.queries(), []
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(load)
        while not loading.done():
            answers.append(ours.search(connection, queries.draw("middling").q))
            time.sleep(0.02)
        loading.result()
    return [answer.seconds for answer in answers], sum(answer.status != 200 for answer in answers)
