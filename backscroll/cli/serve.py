"""`backscroll migrate` and `backscroll serve`."""

import os
import tempfile
from contextlib import nullcontext
from typing import Annotated

import typer

from backscroll.cli.servers import explained

app = typer.Typer()


@app.command()
def migrate() -> None:
    """Create or update the database's schema."""
    from backscroll.stack.addresses import server_settings
    from service.storage import migrations

    with explained():
        migrations.migrate(server_settings())


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; about one a core.")] = 1,
) -> None:
    """Run the API: REST, MCP and the web page."""
    import uvicorn

    from backscroll.stack.addresses import server_settings
    from backscroll.stack.loopback import available
    from service import logs
    from service.api.protocol import BoundedProtocol
    from service.storage.database import connection_options

    settings = server_settings()
    with explained():
        connection_options(settings.database_url)
    logs.configure()
    os.environ.update(BACKSCROLL_DATABASE_URL=settings.database_url, BACKSCROLL_OPENSEARCH_URL=settings.opensearch_url)
    with tempfile.TemporaryDirectory(prefix="backscroll-metrics-") if workers > 1 else nullcontext() as shared_metrics:
        if shared_metrics:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared_metrics
        uvicorn.run(
            "service.app:create_app",
            factory=True,
            host=host,
            port=available(host, port),
            workers=workers,
            http=BoundedProtocol,
            ws="none",
            log_config=None,
            access_log=False,  # It would hold what people search for.
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
