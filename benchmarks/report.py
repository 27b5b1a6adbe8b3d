"""Markdown on standard output, and progress on standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.timing import p50, p99


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = "") -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")
    print(f"\n{note}\n" if note else "", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def spread(samples: Sequence[float]) -> str:
    return f"{milliseconds(p50(samples))} / {milliseconds(p99(samples))}"


def ratio(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1}f}×"


def latencies(title: str, samples: Mapping[str, Sequence[float]], note: str = "", *, compared: bool = True) -> None:
    """A row for each case. If they are compared, it is with the first."""
    first = next(iter(samples.values()))
    rows = [
        [
            name,
            len(seconds),
            spread(seconds),
            f"{ratio(p50(seconds) / p50(first))} / {ratio(p99(seconds) / p99(first))}",
        ]
        for name, seconds in samples.items()
    ]
    header = ["Case", "Samples", "p50 / p99, ms", "Against the first row"][: 4 if compared else 3]
    table(title, header, (row[: len(header)] for row in rows), note)
