"""Stores as others run them: behind PgBouncer, with a provider's URL, with signed requests, with a full disk."""

import errno
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from service.api.envelope import explain
from service.errors import Unavailable
from service.storage import database, engine
from tests.contract.support import another_api, through
from tests.harness import free_port, run_async, session, sql

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@pytest.fixture
def bounced(installation):
    """The installation's database, behind a PgBouncer in session mode."""
    if PGBOUNCER is None:
        pytest.skip("pgbouncer is not installed")
    url, port = urlsplit(installation.database_url), free_port()
    settings = (
        f"[databases]\n* = host={url.hostname} port={url.port} user={url.username} password={url.password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
    )
    file = installation.folder / "pgbouncer.ini"
    file.write_text(settings)
    with subprocess.Popen([PGBOUNCER, "-q", *["-u", "nobody"] * (os.getuid() == 0), file]) as bouncer:
        yield f"postgresql://any@127.0.0.1:{port}{url.path}"
        bouncer.terminate()


def test_the_api_and_the_indexer_work_behind_pgbouncer(installation, ada, bounced):
    indexer = installation.process("bounced", "indexer", BACKSCROLL_DATABASE_URL=bounced)
    with another_api(installation, database_url=bounced) as api, installation.indexer.stopped():
        indexer.start()
        try:
            ada = through(api, ada)
            ada.publish(session("a", "kelp"))
            assert ada.search("kelp")["total"] == 1
        finally:
            indexer.stop()


@pytest.fixture(scope="module")
def guest(installation):
    """The URL of the installation's database for a role that does not own it."""
    role = f"{installation.name}_guest"
    sql(installation.server_url, f"CREATE ROLE {role} LOGIN PASSWORD 'p#ss'")
    url = urlsplit(installation.database_url)
    yield f"postgresql://{role}:p#ss@{url.hostname}:{url.port}{url.path}"
    sql(installation.server_url, f"DROP ROLE {role}")


def test_a_url_works_as_its_provider_prints_it_or_is_named_as_the_fault(installation, guest):
    def migrate(url):
        done = installation.run("migrate", env={"BACKSCROLL_DATABASE_URL": url})
        assert ("Traceback" in done.stderr, "again shortly" in done.stderr) == (False, False)
        return done.stderr if done.returncode else "works"

    assert migrate(f"{installation.database_url}?connect_timeout=10&channel_binding=prefer") == "works"
    assert "TLS" in migrate(f"{installation.database_url}?sslrootcert=system&channel_binding=require")
    assert "unknown option" in migrate(f"{installation.database_url}?schema=public")
    assert "lacks rights" in migrate(guest)


def test_requests_to_amazons_service_are_signed(installation, monkeypatch):
    seen = []

    class Amazon(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["authorization"])
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    async def search(url):
        settings = installation.settings.model_copy(
            update={"opensearch_url": url, "opensearch_aws_region": "eu-west-1"}
        )
        async with engine.connect(settings) as connected:
            await connected.search("index", {})

    for name, value in {
        "ACCESS_KEY_ID": "AKID",
        "SECRET_ACCESS_KEY": "made-up",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with HTTPServer(("127.0.0.1", 0), Amazon) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        run_async(search(f"http://127.0.0.1:{server.server_port}"))
    assert seen[0].startswith("AWS4-HMAC-SHA256 Credential=AKID/")
    assert "/eu-west-1/es/aws4_request" in seen[0]


def test_a_full_disk_is_named_whichever_it_is():
    with pytest.raises(Unavailable, match="Postgres's disk is full"), database.explained():
        raise psycopg.errors.DiskFull('could not extend file "base/5/16384": No space left on device')
    blocked = {"type": "cluster_block_exception", "reason": "disk usage exceeded flood-stage watermark"}
    assert "OpenSearch's disk is full" in str(engine.explain(429, {"error": blocked}))
    assert "disk is full" in str(explain(OSError(errno.ENOSPC, "No space left on device"), "id"))


def test_the_api_and_the_indexer_go_on_when_their_logs_cannot_be_written(installation, ada):
    port = free_port()
    api, indexer = installation.process("full", "serve", "--port", str(port)), installation.process("full", "indexer")
    api.url, api.log, indexer.log = f"http://127.0.0.1:{port}", Path("/dev/full"), Path("/dev/full")
    with installation.indexer.stopped():
        try:
            api.start()
            indexer.start()
            installation.wait_until_ready(api.url)
            through(api, ada).publish(session("a", "kelp"))
            assert through(api, ada).search("kelp")["total"] == 1
        finally:
            api.stop()
            indexer.stop()
