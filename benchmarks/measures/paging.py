"""Later pages of a search, and the feed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.connection import Answer
from benchmarks.corpus import MEMBERS
from benchmarks.timing import interleave

DEEPEST = 200
ROUNDS_PER_WALK = 5


def later_pages(bench: Bench) -> None:
    """The 2nd and the 200th page of a search against the first."""
    connection, queries = bench.backscroll.loaded.connect(), bench.queries()
    # A common word is in a tenth of the sessions or more, which is one page for every 500 of them.
    depth = min(DEEPEST, max(3, bench.corpus.size // 500))

    def walk(count: int) -> list[Answer]:
        return list(islice(_walk(partial(ours.search, connection, queries.draw("common").q)), count))

    walk(depth)  # to warm up
    samples: dict[str, list[float]] = defaultdict(list)
    for index in range(bench.options.rounds):
        for page, answer in enumerate(walk(2 if index % ROUNDS_PER_WALK else depth), 1):
            samples[f"page {page}" if page in (1, 2, depth) else "the pages between"].append(answer.seconds)
    report.latencies("Later pages of a search for a common word", samples, "Target: 0.5× or less.")


def feed(bench: Bench) -> None:
    """The feed, to compare between sizes of the corpus."""
    cases = {}
    for member, reach in MEMBERS.items():
        page = partial(bench.backscroll.loaded.connect(member).get, "/sessions")
        cursors = [answer.json().get("nextCursor") for answer in islice(_walk(page), DEEPEST - 1)]
        cases[f"{reach}, page 1"] = partial(_seconds, page)
        if cursors := list(filter(None, cursors)):
            cases[f"{reach}, page {len(cursors) + 1}"] = partial(_seconds, page, cursor=cursors[-1])
    samples = interleave(cases, bench.options.rounds)
    note = "Target: at 1,000,000 sessions, within 1.5× the time at 10,000."
    report.latencies(f"The feed at {bench.corpus.size:,} sessions", samples, note)


def _seconds(page: Callable[..., Answer], **parameters: str) -> float:
    return page(**parameters).checked().seconds


def _walk(page: Callable[..., Answer]) -> Iterator[Answer]:
    yield (answer := page())
    while cursor := answer.json().get("nextCursor"):
        yield (answer := page(cursor=cursor).checked())
