"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(state: Callable[[], tuple[str, int, int]], *, shown: bool = True) -> Iterator[None]:
    """On a terminal, show a label and how much of a total is done. The display asks, so the work pays nothing."""
    if not (shown and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def render() -> Table:
        label, done, total = state()
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total or None, done, width=30), f"{min(done / total, 1):4.0%}" if total else "", label)
        return row

    with Live(get_renderable=render, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield
