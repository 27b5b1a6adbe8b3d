"""`backscroll up`: everything on this machine, in the foreground."""

from typing import Annotated

import typer

from backscroll.cli.terminal import examples

app = typer.Typer()


@app.command(epilog=examples("backscroll up --demo", "BACKSCROLL_DATA=~/archive backscroll up --watch --port 9000"))
def up(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The API's port; 0 for any free one.")
    ] = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Add some sample sessions to search.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Import your coding agents' logs, and follow them.")] = False,
) -> None:
    """Run Backscroll on this machine, until Ctrl-C.

    Runs the API, the web page, the indexer and, unless BACKSCROLL_DATABASE_URL and BACKSCROLL_OPENSEARCH_URL name
    others, a private Postgres and OpenSearch, which the first run downloads. The data is kept in BACKSCROLL_DATA.
    """
    # Imported here so that `backscroll --help` stays quick, and works where the local stack does not.
    from backscroll.stack.local import run

    run(port, demo=demo, watch=watch)
