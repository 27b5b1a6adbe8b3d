"""The Postgres and OpenSearch of one data folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from backscroll.credentials import data_folder
from backscroll.errors import ExitCode, Problem
from backscroll.stack.addresses import announced, announced_urls
from backscroll.stack.claim import claimed
from backscroll.stack.moved import bring_back
from backscroll.stack.opensearch import OpenSearch
from backscroll.stack.postgres import Postgres
from backscroll.stack.settings import StackSettings, read_settings


@dataclass(frozen=True)
class Servers:
    """Where the two stores are, and the process of each one that is private."""

    database_url: str = field(repr=False)
    opensearch_url: str = field(repr=False)
    postgres: Postgres | None
    opensearch: OpenSearch | None

    @property
    def private(self) -> list[Postgres | OpenSearch]:
        return [server for server in (self.postgres, self.opensearch) if server]


@contextmanager
def private_servers(folder: Path) -> Iterator[Servers]:
    """Run a private Postgres and OpenSearch on the data in `folder`. Both are ready inside the block."""
    with claimed(folder), starting_servers(folder) as servers:
        for server in servers.private:
            server.wait_until_ready()
        yield servers


@contextmanager
def database_in_use(*, create: bool) -> Iterator[str]:
    """Yield the URL of the database that is named, or that `up` is using, or else of the data folder's own.

    That one runs only inside the block. `create` allows making it, if the folder has none.
    """
    folder = data_folder()
    if url := read_settings(StackSettings).database_url or announced_urls(folder).get("database_url"):
        yield url
        return
    if not (create or any(folder.glob("postgres*"))):
        raise Problem(f"{folder} has no database. Name one in BACKSCROLL_DATABASE_URL.", ExitCode.NOT_FOUND)
    with claimed(folder):
        bring_back(folder / "postgres")
        with Postgres(folder / "postgres", data_folder=folder) as postgres:
            yield postgres.url


@contextmanager
def starting_servers(
    folder: Path, database_url: str | None = None, opensearch_url: str | None = None
) -> Iterator[Servers]:
    """In a claimed folder, start a private server for each URL that is not given, without waiting for it."""
    postgres = opensearch = None
    with ExitStack() as stack:
        if not database_url:
            bring_back(folder / "postgres")
            postgres = Postgres(folder / "postgres", data_folder=folder)
            stack.callback(postgres.stop)
            database_url = postgres.url
        if not opensearch_url:
            bring_back(folder / "opensearch")
            opensearch = OpenSearch(folder / "opensearch", data_folder=folder)
            stack.callback(opensearch.stop)
            opensearch_url = opensearch.url
        servers = Servers(database_url, opensearch_url, postgres, opensearch)
        stack.enter_context(announced(folder, database_url, opensearch_url))
        for server in reversed(servers.private):  # OpenSearch takes longest
            server.start()
        yield servers
