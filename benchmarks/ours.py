"""Backscroll, loaded with a corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from urllib.parse import urlsplit

from benchmarks.connection import Answer, Connection
from benchmarks.corpus import MEMBERS, OWNER, Corpus, Message
from benchmarks.kept import Kept
from benchmarks.memory import run_backscroll
from benchmarks.report import progress
from service import admin, migrations
from tests import harness

NAME = "backscroll"


class Project:
    """A project with a key for each member."""

    def __init__(self, project: harness.Project) -> None:
        self.id, self.url = project.id, project.url
        self.keys = {member: project.key(member, operator=True) for member in MEMBERS}
        self.env = project.installation.env | {"BACKSCROLL_URL": self.url, "BACKSCROLL_KEY": self.keys[OWNER]}

    def connect(self, member: str = OWNER) -> Connection:
        return Connection(f"{self.url}/api/v1/projects/{self.id}", self.keys[member])

    def retain(self, source_id: str, messages: list[Message]) -> str:
        """Publish a session of any length, wait until it is searchable, and return its id."""
        connection, step = self.connect(), 5_000
        for start in range(0, len(messages), step):
            published = publish(connection, source_id, start + 1, messages[start : start + step]).json()
        harness.eventually(lambda: search(connection, "", minSequence=published["sequence"]).status == 200, 300)
        return str(published["sessions"][0]["id"])


def search(connection: Connection, q: str, **parameters: object) -> Answer:
    return connection.get("/sessions", q=q, scope="transcripts", **parameters)


def publish(connection: Connection, source_id: str, position: int, messages: list[Message]) -> Answer:
    session = {"chatSessionId": source_id, "from": position, "messages": messages, "visibility": "project"}
    return connection.request("POST", "/publications", {"sessions": [session]}).checked()


class Backscroll(harness.Installation):
    """An installation whose database and index outlive its processes."""

    def __init__(self, kept: Kept, opensearch_url: str, corpus: Corpus, workers: int) -> None:
        self.kept, self.corpus = kept, corpus
        database_url = urlsplit(kept.server_url)._replace(path=f"/{kept.name}").geturl()
        settings = {"database_url": database_url, "index_prefix": kept.name}
        super().__init__(kept.server_url, opensearch_url, kept.folder, workers, **settings)
        self.name, self.database_url = kept.name, database_url

    def __enter__(self) -> Self:
        if not (loaded := NAME in self.kept.loads and self.kept.has_database(self.name)):
            self.drop()
            harness.sql(self.server_url, f"CREATE DATABASE {self.name}")
        harness.run_async(migrations.migrate(self.settings))
        try:
            self.api.start()
            self.indexer.start()
            # After a change of the mappings' version, the indexer rebuilds first.
            self.wait_until_ready(path="/healthz")
            harness.eventually(lambda: self.http.get("/readyz").status_code == 200, 3600)
            self.loaded = Project(harness.Project(self, "benchmark"))
            if not loaded:
                progress("Loading backscroll")
                arguments = ("import", "--visibility", "file", self.corpus.path)
                self.kept.remember(NAME, run_backscroll(self.loaded.env, *arguments))
                self.sql("VACUUM ANALYZE")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.api.stop()
        self.indexer.stop()

    def drop(self) -> None:
        self.kept.forget(NAME)
        self.engine.delete(f"/{self.name}-*")
        self.kept.drop_database(self.name)

    @contextmanager
    def scratch(self) -> Iterator[Project]:
        """A project for measurements that write, so that the corpus stays as the peers have it."""
        project = Project(self.project())
        try:
            yield project
        finally:
            self.admin(admin.drop_project, project.id)
