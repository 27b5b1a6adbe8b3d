"""The command `eval`."""

import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backscroll import credentials
from backscroll.cli import selection, terminal
from backscroll.cli.json_output import Json, print_json
from backscroll.cli.servers import with_stores
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.evaluation.collection import BadFile, Collection, Run, read_collection, read_run, write_run
from backscroll.wording import counted
from service.wire import limits
from service.wire.common import Scope
from service.wire.requests import SessionQuery

if TYPE_CHECKING:
    from backscroll.evaluation.scoring import QueryResult, Report

app = typer.Typer()


@app.command(
    "eval",
    epilog=examples(
        "backscroll eval our-labels --run before.trec",
        "backscroll eval our-labels --compare before.trec",
        "backscroll eval our-labels --json | jq .metrics",
    ),
)
def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", exists=True, file_okay=False, help="Holds sessions.jsonl[.gz], queries.tsv and qrels.txt."
        ),
    ],
    run_file: Annotated[
        Path | None, typer.Option("--run", metavar="FILE", dir_okay=False, help="Write the results as a TREC run.")
    ] = None,
    earlier_file: Annotated[
        Path | None, typer.Option("--compare", metavar="FILE", help="Compare with an earlier TREC run.")
    ] = None,
    worst: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the worst queries to print.")] = 10,
    depth: Annotated[
        int, typer.Option(min=10, max=limits.PAGE_SIZE, metavar="N", help="How many results to take for each query.")
    ] = 50,
    scope: Annotated[Scope, typer.Option(help="Where to search.")] = "transcripts",
    match: selection.Match = None,
    as_json: Json = False,
) -> None:
    """Score the ranking on a relevance collection, and compare it with that by words alone.

    The sessions go into a scratch project, which is dropped afterwards, so this needs the database as well as the API.
    """
    from backscroll.evaluation.scoring import score

    collection = read_collection(folder)
    earlier = read_run(earlier_file) if earlier_file else None
    if earlier_file and not collection.judgements.keys() & (earlier or {}):
        raise BadFile(earlier_file, "this run has none of the collection's queries.")
    if run_file and not os.access(run_file.parent, os.W_OK):
        raise BadFile(run_file, "its folder is missing or cannot be written to.")
    if unjudged := len(collection.queries) - len(collection.judgements):
        tell(f"Queries without judgements are not scored: {unjudged:,} of {len(collection.queries):,}.")

    run, by_words = _run(collection, SessionQuery(scope=scope, match=match, limit=depth))
    if run_file:
        write_run(run_file, run)
    report = score(collection, run, earlier or by_words)
    if by_words:
        report.words_alone = score(collection, by_words, None).metrics
    if as_json:
        print_json(report)
    else:
        _write_report(report, worst, "Earlier" if earlier else "Words")


def _run(collection: Collection, settings: SessionQuery) -> tuple[Run, Run | None]:
    """Return the run and, if meaning helped to order it, that by words alone."""
    from rich.console import Console
    from rich.progress import Progress

    from backscroll.evaluation import searching
    from backscroll.evaluation.scratch import scratch_project
    from backscroll.stack.addresses import server_settings
    from service.meaning.status import read_status

    servers = server_settings()
    url = os.environ.get("BACKSCROLL_URL") or credentials.load().url
    # Unwind on SIGTERM as on Ctrl-C, so that the project is dropped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with scratch_project(url, servers) as client, progress:
        task = progress.add_task("Loading", total=None)
        loaded = searching.load(client, collection.sessions)
        if missing := {id for grades in collection.judgements.values() for id in grades} - loaded:
            tell(f"{collection.sessions} lacks {counted(len(missing), 'judged session')}, such as {min(missing)}.")
        uses_meaning = settings.match in (None, "auto", "meaning") and servers.meaning
        progress.update(task, description="Embedding")
        if uses_meaning and (cause := searching.wait_for_meaning(client, lambda: with_stores(read_status).problem)):
            tell(f"Meaning is not used. {cause}")
            uses_meaning = False
        progress.update(task, description="Searching")

        def search(query: SessionQuery) -> Run:
            return searching.search(client, progress.track(collection.queries.items(), task_id=task), query)

        return search(settings), search(settings.replace(match=None, meaning=False)) if uses_meaning else None


def _write_report(report: "Report", worst: int, other: str) -> None:
    comparison = report.comparison
    print(f"{'Queries':10}{len(report.queries):7,}" + (f"{other:>9}   Change" if comparison else ""))
    for name, value in report.metrics.items():
        compared = f"{comparison.earlier[name]:9.4f}{comparison.change[name]:+9.4f}" if comparison else ""
        print(f"{name:10}{value:7.4f}{compared}")
    if comparison:
        print(
            f"\nBy nDCG@10, {comparison.better:,} better and {comparison.worse:,} worse (p = {comparison.p_value:.2g})."
        )
        losses = sorted((each for each in report.queries if (each.change or 0) < 0), key=lambda each: each.change or 0)
        _write_queries("Largest losses", losses[:worst])
    _write_queries("Worst queries", [each for each in report.queries[:worst] if each.metrics["nDCG@10"] < 1])


def _write_queries(heading: str, results: list["QueryResult"]) -> None:
    from rich.text import Text

    if not results:
        return
    console = terminal.console()
    width = max(len("ID"), *(len(result.id) for result in results))
    compared = results[0].change is not None
    console.print(f"\n{heading}", style="bold")
    console.print(f"nDCG@10{'  CHANGE' if compared else ''}  RANK  {'ID':{width}}  QUERY", style="dim")
    for result in results:
        change = f"{result.change:+8.3f}" if compared else ""
        numbers = f"{result.metrics['nDCG@10']:7.3f}{change}{result.rank or '-':>6}"
        line = Text(f"{numbers}  {one_line(result.id):{width}}  {one_line(result.text)}")
        if sys.stdout.isatty():
            line.truncate(console.width, overflow="ellipsis")
        console.print(line, soft_wrap=True)
