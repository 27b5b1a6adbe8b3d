"""The command `count`."""

import sys
from datetime import date
from typing import Annotated

import typer

from backscroll.cli import remarks, selection, terminal
from backscroll.cli.arguments import TextCommand
from backscroll.cli.json_output import Json, print_json
from backscroll.cli.terminal import examples, one_line, tell
from backscroll.client import Client
from backscroll.wording import counted
from service.wire import limits
from service.wire.answers import Group
from service.wire.queries import META, CountQuery, Selection, SessionQuery

LONGEST_BAR = 50

_ALIASES = {"repo": META + "repo", "branch": META + "branch", "source": "sourceType"}
_MOST_DAYS = {"day": 1, "week": 7, "month": 31}

app = typer.Typer()


@app.command(
    cls=TextCommand,
    epilog=examples(
        "backscroll count refund --by week",
        "backscroll count is:error --by tool",
        "backscroll count --by meta.customer --after 3mo",
    ),
)
@selection.options()
def count(
    words: selection.Words = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="GROUP", help="day, week, month, model, owner, origin, source, tag, tool, repo, branch or meta.KEY."
        ),
    ] = None,
    time_zone: Annotated[
        str, typer.Option(metavar="NAME", help="For days, weeks and months, such as Europe/Paris.")
    ] = "UTC",
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=limits.COUNT_GROUPS, metavar="N", help="The most groups.")
    ] = 20,
    as_json: Json = False,
    *,
    query: SessionQuery,
) -> None:
    """Count sessions, or those that hold all the words, by group.

    In a pipe, each group is a line with its value, a tab and its count. Without --by it prints the total alone.
    """
    query = selection.with_words(query, selection.text_from(words))
    chosen = {name: getattr(query, name) for name in Selection.model_fields}
    grouping = "sourceType" if by is None else _ALIASES.get(by, by)
    with Client.from_environment() as client:
        counts = client.count(CountQuery.model_construct(**chosen, by=grouping, time_zone=time_zone, limit=limit))
        remarks.explain_exact(client, query)
    if as_json:
        print_json(counts)
        return
    if by is None:
        print(counts.total)
        return
    if sys.stdout.isatty() and counts.groups:
        _draw(counts.groups, _MOST_DAYS.get(by))
    else:
        for group in counts.groups:
            print(one_line(group.value or ""), group.count, sep="\t")
    rest = f" Smaller groups add up to {counts.remainder:,}; --limit shows more." if counts.remainder else ""
    tell(f"{counted(counts.total, 'session')}.{rest}")


def _draw(groups: list[Group], period_days: int | None) -> None:
    """Draw a bar for each group, and mark where periods without sessions are left out."""
    from rich.bar import Bar
    from rich.table import Table
    from rich.text import Text

    console, largest = terminal.console(), max(group.count for group in groups)
    chart = Table.grid(padding=(0, 2))
    chart.add_column(no_wrap=True, max_width=console.width // 2)
    chart.add_column(no_wrap=True, justify="right")
    width = min(LONGEST_BAR, console.width // 3)
    for before, group in zip([None, *groups], groups, strict=False):
        if period_days and before and (_day(group) - _day(before)).days > period_days:
            chart.add_row(Text("⋮", "dim"), Text("0", "dim"))
        label = Text("(none)", "dim") if group.value is None else Text(one_line(group.value))
        visible = max(group.count, largest / (width * 7))
        chart.add_row(label, f"{group.count:,}", Bar(largest, 0, visible, width=width, color="cyan"))
    console.print(chart)


def _day(group: Group) -> date:
    return date.fromisoformat(group.value or "")
