"""A real installation for tests and benchmarks: an API and an indexer, on a database of their own."""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import httpx
import psycopg
from psycopg.rows import namedtuple_row

from service.access import admin
from service.settings import Settings
from service.storage import database, migrations


@contextmanager
def servers(folder):
    """Yield the URLs of Postgres and OpenSearch: those that the environment names, or else private ones."""
    named = os.environ.get("BACKSCROLL_TEST_DATABASE_URL"), os.environ.get("BACKSCROLL_TEST_OPENSEARCH_URL")
    if all(named):
        yield named
        return
    from backscroll.stack.servers import private_servers

    with private_servers(folder) as private:
        yield private.database_url, private.opensearch_url


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


def run_async(coroutine):
    """Run a coroutine on a thread of its own, since Playwright and the MCP client keep a loop running on this one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def sql(database_url, statement, *arguments):
    """Run a statement with placeholders such as $1, and return its rows as named tuples."""
    with psycopg.connect(database_url, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
        cursor = connection.cursor(row_factory=namedtuple_row).execute(statement, arguments or None)
        return cursor.fetchall() if cursor.description is not None else []


class Process:
    """One of our own server commands, which can be stopped and started again."""

    def __init__(self, arguments, env, log, python):
        self.arguments, self.env, self.log, self.python = arguments, env, log, python
        self.running = None

    def start(self):
        with self.log.open("ab") as log:
            command = [self.python, "-P", "-m", "backscroll", *self.arguments]
            self.running = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop(self):
        if self.running is not None and self.running.poll() is None:
            self.running.terminate()
            try:
                self.running.wait(15)
            except subprocess.TimeoutExpired:
                self.running.kill()
                self.running.wait()

    @property
    def pid(self):
        return self.running.pid

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Installation:
    """Use it as a context manager. Keyword arguments are further settings, such as `shards=3`."""

    python = sys.executable

    def __init__(self, server_url, opensearch_url, folder, workers=1, **settings):
        self.server_url, self.opensearch_url, self.folder = server_url, opensearch_url, folder
        self.name = f"test_{secrets.token_hex(4)}"
        self.database_url = urlsplit(server_url)._replace(path=f"/{self.name}").geturl()
        settings = {
            "database_url": self.database_url,
            "opensearch_url": opensearch_url,
            "index_prefix": self.name,
            "meaning": False,
            "otel_wait": 1,
        } | settings
        self.settings = Settings(**settings)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("BACKSCROLL_")}
        self.env |= {f"BACKSCROLL_{name.upper()}": str(value) for name, value in settings.items()}
        self.env["BACKSCROLL_DATA"] = str(folder / "data")
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.api = self.process("api", "serve", "--port", str(port), "--workers", str(workers))
        self.indexer = self.process("indexer", "indexer")
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.engine = httpx.Client(base_url=opensearch_url.split(",")[0], timeout=120, trust_env=False)

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        sql(self.server_url, f"CREATE DATABASE {self.name}")
        try:
            migrations.migrate(self.settings)
            self.api.start()
            self.indexer.start()
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.api.stop()
        self.indexer.stop()
        self.engine.delete(f"/{self.name}-*", params={"expand_wildcards": "all"})
        self.engine.close()
        self.http.close()
        sql(self.server_url, f"DROP DATABASE {self.name} WITH (FORCE)")

    def process(self, name, *arguments, **env):
        return Process(arguments, self.env | env, self.folder / f"{name}.log", self.python)

    def wait_until_ready(self, url=None, path="/readyz"):
        def ready():
            try:
                return self.http.get((url or self.url) + path).status_code == 200
            except httpx.TransportError:
                return False

        eventually(ready, 120)

    def run(self, *arguments, **options):
        """Run a `backscroll` command to its end."""
        command = [self.python, "-P", "-m", "backscroll", *map(str, arguments)]
        return subprocess.run(command, env=self.env | options.pop("env", {}), capture_output=True, text=True, **options)

    def sql(self, statement, *arguments):
        return sql(self.database_url, statement, *arguments)

    def admin(self, function, *arguments, **options):
        """Call a function that takes the database first, as those of `service.access.admin` do."""

        async def run():
            async with database.connect(self.settings) as db:
                return await function(db, *arguments, **options)

        return run_async(run())

    def project(self):
        return Project(self, f"p{secrets.token_hex(4)}")

    @property
    def generation(self):
        rows = self.sql("SELECT generation FROM generations WHERE serving")
        return rows[0][0] if rows else None


class Project:
    def __init__(self, installation, project_id):
        self.installation, self.id, self.url = installation, project_id, installation.url

    def key(self, member="ada", **options):
        """Options are `operator`, `publisher`, `impersonated_by` and `ticket`."""
        return self.installation.admin(admin.create_key, self.id, member, **options)

    def member(self, name="ada", **options):
        return Member(self, name, self.key(name, **options))


def session(source_id, *contents, **fields):
    """Make a session to publish. A content is a message, or the text of one: the user and the assistant alternate."""
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": content} if isinstance(content, str) else content
        for index, content in enumerate(contents)
    ]
    return {"chatSessionId": source_id, "messages": messages} | {
        name.removesuffix("_"): value for name, value in fields.items()
    }


def source_ids(page):
    return [item["chatSessionId"] for item in page["items"]]


class Member:
    """Calls the REST API with one key. `request` returns the response; the other methods expect a 200."""

    def __init__(self, project, name, key):
        self.project, self.name, self.key = project, name, key
        self.base = f"/api/v1/projects/{project.id}"

    def request(self, method, path, headers=None, **options):
        headers = {"authorization": f"Bearer {self.key}"} | (headers or {})
        return self.project.installation.http.request(method, self.base + path, headers=headers, **options)

    def call(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def try_publish(self, *sessions):
        return self.request("POST", "/publications", json={"sessions": sessions})

    def publish(self, *sessions):
        """Return the sessions' ids."""
        return [one["id"] for one in self.call("POST", "/publications", json={"sessions": sessions})["sessions"]]

    def patch(self, session_id, **fields):
        return self.call("PATCH", f"/sessions/{session_id}", json=fields)["sequence"]

    def delete(self, session_id):
        return self.call("DELETE", f"/sessions/{session_id}")["sequence"]

    def tag(self, session_id, tag):
        return self.call("PUT", f"/sessions/{session_id}/tags/{quote(tag, safe='')}")["sequence"]

    def redact(self, session_id, **what):
        return self.call("POST", f"/sessions/{session_id}/redactions", json=what)

    def note(self, session_id, note, request_id="one"):
        return self.call("POST", f"/sessions/{session_id}/notes", json={"note": note, "clientRequestId": request_id})

    def read(self, session_id, **params):
        return self.call("GET", f"/sessions/{session_id}", params=params)

    def try_list(self, **params):
        return self.request("GET", "/sessions", params=params)

    def list(self, **params):
        return self.call("GET", "/sessions", params=params)

    @property
    def head(self):
        return self.list(limit=1)["snapshot"]["ceiling"]

    def catch_up(self):
        """Wait until all that is committed is searchable."""
        head = self.head
        eventually(lambda: self.try_list(limit=1, minSequence=head).status_code == 200, 600)

    def search(self, q, **params):
        """Search transcripts, once all that is committed is searchable."""
        self.catch_up()
        return self.list(**{"q": q, "scope": "transcripts"} | params)

    def walk(self, first=None, **params):
        """Return the source ids of every page, from the start or from a first page that is already in hand."""
        page = first or self.list(**params)
        found = source_ids(page)
        while "nextCursor" in page:
            page = self.list(**params, cursor=page["nextCursor"])
            found += source_ids(page)
        return found
