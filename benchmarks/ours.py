"""Backscroll, loaded with a corpus."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import orjson

from benchmarks.connection import Answer, Connection
from benchmarks.corpus import MEMBERS, OWNER, Corpus, Message
from benchmarks.kept import Kept
from benchmarks.memory import run_backscroll
from benchmarks.report import progress
from service.access import admin
from tests import harness

NAME, BASELINE = "backscroll", "baseline"


class Project:
    """A project with a key for each member."""

    def __init__(self, project: harness.Project) -> None:
        self.id, self.url = project.id, project.url
        self.keys = {member: _key(project, member) for member in MEMBERS}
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


def _key(project: harness.Project, member: str) -> str:
    made = project.installation.run("admin", "key", "--project", project.id, "--member", member, "--operator")
    made.check_returncode()
    return str(made.stdout.strip())


def search(connection: Connection, q: str, **parameters: object) -> Answer:
    return connection.get("/sessions", q=q, scope="transcripts", **parameters)


def publish(connection: Connection, source_id: str, position: int, messages: list[Message]) -> Answer:
    session = {"chatSessionId": source_id, "from": position, "messages": messages, "visibility": "project"}
    return connection.request("POST", "/publications", {"sessions": [session]}).checked()


class Backscroll(harness.Installation):
    """An installation whose database and index outlive its processes. A baseline runs under its own `python`."""

    def __init__(self, system: str, kept: Kept, opensearch_url: str, corpus: Corpus, options: Namespace) -> None:
        self.system, self.kept, self.corpus = system, kept, corpus
        name = f"{kept.name}_{system}"
        database_url = urlsplit(kept.server_url)._replace(path=f"/{name}").geturl()
        settings = {"database_url": database_url, "index_prefix": name, "meaning": options.meaning, "otel_wait": 15}
        self.python = str(options.baseline) if system == BASELINE else self.python
        super().__init__(kept.server_url, opensearch_url, kept.folder / system, options.workers, **settings)
        self.name, self.database_url = name, database_url
        self.env.pop("PYTHONPATH", None)
        self.folder.mkdir(exist_ok=True)

    def __enter__(self) -> Self:
        if not (loaded := self.system in self.kept.loads and self.kept.has_database(self.name)):
            self.drop()
            harness.sql(self.server_url, f"CREATE DATABASE {self.name}")
        self.run("migrate").check_returncode()
        try:
            self.api.start()
            self.indexer.start()
            # After a change of the mappings' version, the indexer rebuilds first.
            self.wait_until_ready(path="/healthz")
            harness.eventually(lambda: self.http.get("/readyz").status_code == 200, 3600)
            self.loaded = Project(harness.Project(self, "benchmark"))
            if not loaded:
                progress(f"Loading {self.system}")
                arguments = ("import", "--visibility", "file", self._file())
                self.kept.remember(self.system, run_backscroll(self.loaded.env, *arguments, python=self.python))
                self.sql("VACUUM ANALYZE")
            # A query that comes again must cost what it did the first time.
            uncached = {"requests.cache.enable": False}
            self.engine.put(f"/{self.generation}/_settings", json=uncached).raise_for_status()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _file(self) -> Path:
        """A baseline may be too old to know tags and metadata."""
        if self.system == NAME:
            return self.corpus.path
        with (plain := self.folder / "corpus.jsonl").open("wb") as file:
            file.writelines(orjson.dumps(session) + b"\n" for session in self.corpus.sessions())
        return plain

    def __exit__(self, *error: object) -> None:
        self.api.stop()
        self.indexer.stop()

    def drop(self) -> None:
        self.kept.forget(self.system)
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
