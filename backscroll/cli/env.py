"""`backscroll admin env`: the servers' URLs, for `psql` and `curl`."""

import shlex

import typer

from backscroll.cli.terminal import examples

app = typer.Typer()


@app.command(epilog=examples('eval "$(backscroll admin env)"', 'psql "$BACKSCROLL_DATABASE_URL"'))
def env() -> None:
    """Print the URLs of Postgres and OpenSearch, with their passwords."""
    from backscroll.stack.addresses import server_settings

    settings = server_settings()
    print(f"BACKSCROLL_DATABASE_URL={shlex.quote(settings.database_url)}")
    print(f"BACKSCROLL_OPENSEARCH_URL={shlex.quote(settings.opensearch_url)}")
