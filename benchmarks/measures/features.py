"""Operators, filters, counts and meaning, each beside the plain request that it should stay near."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.connection import Connection
from benchmarks.corpus import MEMBERS, OWNER
from benchmarks.timing import interleave
from service.meaning.model import Model

NEAREST = 10
_EXACT = """
SELECT id, max(-(embedding <#> $1::halfvec)) FROM passages JOIN sessions USING (project, number)
WHERE role <> 'title' AND $2 = ANY(readers || owner) GROUP BY id
"""


def _asking(
    bench: Bench, connection: Connection, kind: str, path: str, /, spell: Callable[[str], str] = str, **more: object
) -> Callable[[], float]:
    """Each case draws the same queries."""
    queries = bench.queries()
    return lambda: connection.get(path, q=spell(queries.draw(kind).q), **more).checked().seconds


def operators(bench: Bench) -> None:
    """OR, tool:, within:message, and filters on tags and metadata."""
    bench.load_all()
    connection = bench.backscroll.loaded.connect()
    pair = partial(_asking, bench, connection, "pair", "/sessions", scope="transcripts", match="all")
    searches = {
        "A pair": pair(),
        "`a OR b`": pair(lambda q: q.replace(" ", " OR ")),
        "`tool:`": pair(lambda q: f"{q} tool:get_reservation_details"),
        "`within:message`": pair(lambda q: f"{q} within:message"),
        "A tag of half the sessions": pair(tag="even"),
        "A metadata value of half": pair(**{"meta.region": "eu"}),
        "A metadata value of 0.2%": pair(**{"meta.customer": "c7"}),
    }
    report.latencies(
        "Operators and filters", interleave(searches, bench.options.rounds), "Target: 2×; for a filter, 1.2×."
    )
    filters = {"None": {}, "A tag of half": {"tag": "even"}, "A metadata value of 0.2%": {"meta.customer": "c7"}}
    feeds = {
        name: lambda one=one: connection.get("/sessions", **one).checked().seconds for name, one in filters.items()
    }
    report.latencies("The feed under a filter", interleave(feeds, bench.options.rounds), "Target: 1.2×.")


def counts(bench: Bench) -> None:
    """Counts against the same search's first page, and against plain OpenSearch."""
    connection, has_peer = bench.backscroll.loaded.connect(), "opensearch" in bench.load_all()
    for kind in ("middling", "common"):
        ask = partial(_asking, bench, connection, kind, scope="transcripts")
        cases = {"The first page": ask("/sessions")}
        cases |= {f"By `{by}`": ask("/session-counts", by=by) for by in ("model", "week", "meta.customer")}
        if has_peer:
            peer = bench.peers.connect("opensearch", OWNER)
            cases["OpenSearch, by model"] = _asking(bench, peer, kind, "/session-counts", kind=kind)
        report.latencies(f"Counts for a {kind} word", interleave(cases, bench.options.rounds), "Target: 2× the page.")


def meaning(bench: Bench) -> None:
    """Questions with and without meaning, and the recall of the vector index. It needs --meaning."""
    if not bench.options.meaning:
        return
    bench.load_all()
    for member, reach in MEMBERS.items():
        connection = bench.backscroll.loaded.connect(member)
        ask = partial(_asking, bench, connection, "question", "/sessions", scope="transcripts")
        cases = {"Words alone": ask(meaning="false"), "With meaning": ask(), "`match=meaning`": ask(match="meaning")}
        note = f"Target: 1.5×. Recall of the nearest {NEAREST}: {_recall(bench, member):.3f}."
        report.latencies(f"Questions, as a member who {reach}", interleave(cases, bench.options.rounds), note)


def _recall(bench: Bench, member: str) -> float:
    """A session as near as the exact scan's last counts as found, since the corpus repeats itself."""
    backscroll, queries = bench.backscroll, bench.queries()
    connection, model = backscroll.loaded.connect(member), Model(backscroll.settings)
    shares = []
    for query in islice(iter(partial(queries.draw, "question"), None), bench.options.rounds // 4 + 1):
        vector = str(model.embed_query(query.q, 10).tolist())
        exact = dict(backscroll.sql(_EXACT, vector, member))
        page = connection.get("/sessions", q=query.q, scope="transcripts", match="meaning", limit=NEAREST).json()
        least = sorted(exact.values())[-NEAREST] - 0.001
        shares += [exact[item["id"]] >= least for item in page["items"]]
    return sum(shares) / len(shares)
