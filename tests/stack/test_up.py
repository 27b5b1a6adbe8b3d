"""`backscroll up` as a user runs it."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from backscroll.client import Client
from backscroll.demo import SEARCHES, demo_sessions
from backscroll.errors import Problem
from backscroll.stack.claim import claimed
from backscroll.stack.process import is_alive, wait_until
from service.wire.requests import SessionPatch, SessionQuery

BACKSCROLL = (sys.executable, "-m", "backscroll")


class Machine:
    """A data folder and the commands that are run on it."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not re.match("BACKSCROLL_.*(URL|KEY)", name)}
        self.env |= {"BACKSCROLL_DATA": str(folder), "BACKSCROLL_OPENSEARCH_HEAP": "512m"}
        self.started = []

    def run(self, *arguments):
        return subprocess.run([*BACKSCROLL, *arguments], env=self.env, capture_output=True, text=True, timeout=120)

    def start(self, *options):
        command = [*BACKSCROLL, "up", "--port", "0", *options]
        self.started.append(subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True))
        return self.started[-1]

    def up(self, *options):
        up = self.start(*options)
        self.welcome = ""
        while "Ctrl-C" not in self.welcome:
            line = up.stdout.readline()
            assert line, "`up` ended before it was ready"
            self.welcome += line
        return up

    @property
    def credentials(self):
        return json.loads((self.folder / "credentials.json").read_text())

    def client(self):
        return Client(self.credentials["url"], self.credentials["key"], retries=0)

    def search(self, words):
        with self.client() as client:
            return [item.chat_session_id for item in client.sessions(SessionQuery(q=words, scope="transcripts")).items]

    def process(self, name):
        return psutil.Process(json.loads((self.folder / f"run/{name}.pid").read_text())["pid"])


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path / "my data")
    yield machine
    for up in machine.started:
        up.terminate()
        up.communicate()
    with claimed(machine.folder):  # ends what a failed test's killed run left
        pass


def family(up):
    return psutil.Process(up.pid).children(recursive=True)


def assert_stops_cleanly(up, how):
    processes = family(up)
    up.send_signal(how)
    assert up.wait(60) == 0
    assert processes
    assert not [process for process in processes if is_alive(process)]


def assert_plain_failure(done, words):
    assert done.returncode != 0
    assert words in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_private_servers_serve_the_demo_and_recover_from_a_kill(machine):
    """One story, since each start of OpenSearch is slow."""
    first = machine.up("--demo")
    credentials = machine.credentials
    assert f"ready at {credentials['url']}" in machine.welcome
    assert (machine.folder / "credentials.json").stat().st_mode & 0o777 == 0o600
    assert all(machine.search(words) for words in SEARCHES)
    ticket = re.search(r"#ticket=(\S+)", machine.welcome)[1]
    assert httpx.post(f"{credentials['url']}/api/v1/sign-ins", json={"ticket": ticket}).status_code == 200

    status = json.loads(machine.run("status", "--json").stdout)
    for name, url in (("postgres", status["databaseUrl"]), ("opensearch", status["opensearchUrl"])):
        server = machine.process(name)
        listening = [each.laddr for each in server.net_connections() if each.status == psutil.CONN_LISTEN]
        assert server.uids().effective != 0
        assert urlsplit(url).port in {address.port for address in listening}
        assert all(address.ip.endswith("127.0.0.1") for address in listening)
    assert_plain_failure(machine.run("up"), "already running")

    with machine.client() as client:
        client.delete(client.sessions(SessionQuery(chat_session_id="demo-sourdough")).items[0].id)
    leftovers = family(first)
    first.kill()
    first.wait()
    assert_plain_failure(machine.run("status"), "not running")

    second = machine.up("--demo", "--port", str(urlsplit(credentials["url"]).port))
    assert not [process for process in leftovers if is_alive(process)]
    assert machine.credentials == credentials
    assert machine.search("charged twice")[0] == "demo-double-charge"
    with machine.client() as client:
        kept = [
            item for status in ("active", "archived") for item in client.sessions(SessionQuery(status=status)).items
        ]
    assert len(kept) == len(demo_sessions()) - 1
    assert_stops_cleanly(second, signal.SIGINT)


def test_a_signal_during_start_up_leaves_no_process_behind(machine):
    up = machine.start()
    assert wait_until((machine.folder / "run/opensearch.pid").exists, 600)
    assert_stops_cleanly(up, signal.SIGTERM)


def test_a_process_that_dies_is_restarted(machine, installation):
    machine.env |= {name: installation.env[name] for name in ("BACKSCROLL_OPENSEARCH_URL", "BACKSCROLL_INDEX_PREFIX")}
    up = machine.up("--demo")
    assert not (machine.folder / "logs/opensearch.log").exists()
    killed = {name: machine.process(name) for name in ("postgres", "api", "indexer")}
    for process in killed.values():
        process.kill()

    def renaming_becomes_searchable():
        with suppress(Problem), machine.client() as client:
            client.patch(client.sessions().items[0].id, SessionPatch(title="Quokka"))
            return bool(client.sessions(SessionQuery(q="quokka")).items)

    assert wait_until(renaming_becomes_searchable, 90)
    assert all(machine.process(name) != process for name, process in killed.items())
    assert_stops_cleanly(up, signal.SIGTERM)


def test_on_named_servers_stale_credentials_are_replaced_and_status_needs_no_settings(machine, installation):
    urls = {name: installation.env[name] for name in ("BACKSCROLL_DATABASE_URL", "BACKSCROLL_OPENSEARCH_URL")}
    machine.env |= urls | {"BACKSCROLL_INDEX_PREFIX": installation.env["BACKSCROLL_INDEX_PREFIX"]}
    machine.folder.mkdir()
    stale = {"url": installation.url, "key": "from-another-database", "projectId": "local"}
    (machine.folder / "credentials.json").write_text(json.dumps(stale))

    machine.up()
    assert f"ready at {machine.credentials['url']}" in machine.welcome
    with machine.client() as client:
        assert client.identity().session_tools
    assert json.loads((machine.folder / "credentials.old.json").read_text())["key"] == stale["key"]
    assert not (machine.folder / "postgres").exists()

    machine.env = {name: value for name, value in machine.env.items() if name not in urls}
    shown = urlsplit(json.loads(machine.run("status", "--json").stdout)["opensearchUrl"])
    assert (shown.port, shown.password) == (urlsplit(urls["BACKSCROLL_OPENSEARCH_URL"]).port, None)


def test_a_taken_port_is_reported_before_anything_starts(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_plain_failure(machine.run("up", "--port", str(taken.getsockname()[1])), "Choose another with --port")
    assert not (machine.folder / "logs").exists()


def test_a_bad_setting_is_named(machine):
    machine.env["BACKSCROLL_OPENSEARCH_HEAP"] = "lots"
    assert_plain_failure(machine.run("up"), "BACKSCROLL_OPENSEARCH_HEAP")
