"""The indexer, and the commands that look after the index."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from backscroll.cli.servers import with_stores
from backscroll.cli.terminal import one_line, tell
from backscroll.errors import ExitCode, Problem

if TYPE_CHECKING:
    from indexer.verify import Drift
    from service.meaning.status import MeaningStatus
    from service.storage.stores import Stores

app = typer.Typer()


@app.command()
def indexer() -> None:
    """Keep the index up with the log. A second indexer stands by."""
    import asyncio
    import signal

    from indexer import leader
    from service import logs

    async def run(stores: "Stores") -> None:
        running = asyncio.create_task(leader.run(stores))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
        with suppress(asyncio.CancelledError):
            await running

    logs.configure()
    with_stores(run)


@app.command()
def reindex() -> None:
    """Build a new generation of the index while the old one serves, and switch to it."""
    from indexer.rebuild import rebuild

    with _progress() as report:
        generation = with_stores(lambda stores: rebuild(stores, report))
    print(f"Generation {generation} now serves.")


@app.command()
def verify(repair: Annotated[bool, typer.Option("--repair", help="Mend what differs.")] = False) -> None:
    """Compare the index with Postgres. Exits 1 on drift."""
    from indexer import generations, ownership
    from indexer import verify as verifying
    from indexer.bulk import Writer

    async def run(stores: "Stores") -> tuple[list["Drift"], list["Drift"]]:
        if repair:
            await ownership.claim(stores)
        generation = await generations.find(stores, serving=True)
        if generation is None:
            raise Problem("No generation of the index serves. Start an indexer, or run `backscroll reindex`.")
        found = left = await verifying.verify(stores, generation, report)
        if repair and found:
            await verifying.repair(Writer(stores), generation, found)
            left = await verifying.verify(stores, generation, report)
        return found, left

    with _progress() as report:
        found, left = with_stores(run)
    for drift in found:
        names = (drift.fault, drift.project_id, drift.session_id, drift.chat_session_id, drift.detail)
        print(*(one_line(name or "-") for name in names), sep="\t")
    if left:
        remedy = "backscroll reindex" if repair else "backscroll verify --repair"
        raise Problem(f"The index differs from Postgres in {len(left)} places. Run `{remedy}`.", ExitCode.FAILED)
    tell(f"Mended {len(found)}. The index agrees with Postgres." if found else "The index agrees with Postgres.")


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show the serving generation, and how far each project's index is behind."""
    import json

    from backscroll.stack.addresses import server_settings
    from indexer.status import read_status

    state, settings = with_stores(read_status), server_settings()
    database = _without_password(settings.database_url)
    engine = ",".join(map(_without_password, settings.opensearch_url.split(",")))
    if as_json:
        print(json.dumps(state.model_dump() | {"databaseUrl": database, "opensearchUrl": engine}))
        return
    print(f"Postgres    {database}")
    print(f"OpenSearch  {engine} ({state.opensearch_health})")
    print(f"Generation  {state.generation or 'none'}" + (f" (building {state.building})" if state.building else ""))
    print(f"Indexer     {'running' if state.indexer_running else 'not running'}")
    print(f"Search      {f'fails. {state.search_problem}' if state.search_problem else 'works'}")
    print(f"Meaning     {one_line(_describe(state.meaning))}")
    for warning in state.warnings:
        print(f"Warning     {one_line(warning)}")
    for project in state.projects:
        kept = f", kept for {project.retention_days:,} days" if project.retention_days else ""
        progress = f"sequence {project.head:,}, lag {project.lag:,}"
        print(f"Project     {project.id}: {project.sessions:,} sessions{kept}, {progress}")
        for session_id in project.refused:
            print(f"            the engine refused session {session_id}")


def _describe(meaning: "MeaningStatus") -> str:
    if meaning.model is None:
        return "off"
    if meaning.problem:
        return f"fails. {meaning.problem}"
    done = f"{meaning.embedded:,} of {meaning.embedded + meaning.waiting:,} sessions embedded with {meaning.model}"
    unknown = f"; {meaning.unknown_language:,} have text in a language that it does not know"
    return done + unknown * bool(meaning.unknown_language)


def _without_password(url: str) -> str:
    """The query string goes too, since a password may stand there."""
    parts = urlsplit(url.strip())
    user = f"{parts.username}@" if parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar with the time left for each step, or a line for each tenth of it where there is no terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    tasks: dict[str, TaskID] = {}
    shown = ("", 0)
    with Progress(*columns, console=console, disable=not console.is_terminal) as bars:

        def report(step: str, done: int, total: int) -> None:
            nonlocal shown
            last, shown = shown, (step, done * 100 // max(total, 1))
            if shown == last:
                return
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=total)
            bars.update(tasks[step], completed=done)
            if not console.is_terminal and shown[1] // 10 != last[1] // 10:
                left = bars.tasks[tasks[step]].time_remaining
                tell(f"{step}: {done:,} of {total:,} sessions" + (f", {left:.0f} s left" if left else ""))

        yield report
