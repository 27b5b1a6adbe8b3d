"""Backup, restore and scrubbing, on private servers whose files can be searched."""

import contextlib
import json
import stat
import subprocess
import zlib

import pytest

from backscroll.errors import ExitCode
from backscroll.stack import postgres
from backscroll.stack.servers import private_servers
from service.storage import migrations
from tests.contract.support import contents
from tests.contract.test_redaction import SECRET, planted
from tests.harness import Installation, Project, eventually, session, sql
from tests.meaning.test_local_model import embedded
from tests.otel.exports import conversation
from tests.otel.test_ingest import export, spans
from tests.upgrade.test_upgrade import HERE as RELEASED


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("maintenance")


@pytest.fixture(scope="module")
def installation(folder):
    with (
        private_servers(folder) as servers,
        Installation(servers.database_url, servers.opensearch_url, folder / "logs", meaning=True) as running,
    ):
        yield running


def files_holding(folder, *texts):
    def holds(file):
        with contextlib.suppress(FileNotFoundError):
            data = file.read_bytes()
            data += zlib.decompress(data, 31) if file.suffix == ".gz" else b""
            return any(text in data for text in texts)

    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file() and holds(file))


def test_after_a_scrub_an_erased_secret_is_in_no_answer_export_backup_log_or_file(installation, folder, ada):
    ids = ada.publish(*map(planted, ("redacted", "deleted")), session("kept", "the heron stays"))
    export(ada, spans(conversation([f"pin {SECRET}", "A1", "u2", "A2"])[1:]))
    for one in ids[:2]:
        ada.note(one, SECRET)
        ada.patch(one, title=f"again {SECRET}", metadata={"other": SECRET})
    eventually(lambda: len(ada.walk()) == 4)
    embedded(ada)
    assert ada.search(SECRET, limit=1)["total"] == 3
    installation.sql("ANALYZE")
    installation.engine.post("/_flush").raise_for_status()
    assert {name.split("/")[0] for name in files_holding(folder, SECRET.encode())} == {"postgres", "opensearch"}

    table_files = (
        "SELECT pg_relation_filepath(unnest(ARRAY[oid, reltoastrelid])) FROM pg_class WHERE relname = 'messages'"
    )
    old_files = {path for (path,) in installation.sql(table_files)}

    ada.delete(ids[1])
    client = {"BACKSCROLL_URL": installation.url, "BACKSCROLL_KEY": ada.key}
    for command in (("redact", "--yes"), ("scrub",), ("export", "-o", "all.jsonl"), ("backup", "all.sql.gz")):
        done = installation.run(*command, input=SECRET, env=client, cwd=folder / "logs")
        assert done.returncode == 0, done.stderr

    assert files_holding(folder, SECRET.encode(), SECRET.encode().hex().encode()) == []
    assert {"logs/all.jsonl", "logs/all.sql.gz"} < set(files_holding(folder, b"the heron stays"))
    assert SECRET not in json.dumps([ada.read(item["id"]) for item in ada.list()["items"]])
    # Compression hides a text from a plain search, so no file that is old enough to hold one may be left.
    assert len(old_files) == 2
    assert [file for path in old_files for file in folder.rglob(path) if file.stat().st_size] == []


def test_a_backup_made_while_serving_restores_only_when_told_and_only_whole(installation, ada, tmp_path):
    (one,) = ada.publish(session("a", "kelp \\. \t 🦭\n\\.\n", tags=["t"]))
    ada.note(one, "mine")
    before, file = ada.read(one), tmp_path / "backup"
    assert installation.run("backup", file).returncode == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    ada.publish(session("later", "kelp"))

    whole = file.read_bytes()
    for damaged in (whole[:-9], whole[:200] + b"x" + whole[201:], b"hello"):
        (tmp_path / "damaged").write_bytes(damaged)
        assert installation.run("restore", "--overwrite", tmp_path / "damaged").returncode == ExitCode.BAD_INPUT
    assert installation.run("restore", file).returncode == ExitCode.CONFLICT
    assert len(ada.walk()) == 2

    assert installation.run("restore", "--overwrite", file).returncode == 0
    assert (ada.walk(), ada.read(one)) == (["a"], before)
    embedded(ada)
    assert ada.search("kelp")["total"] == ada.list(q="kelp", match="meaning", scope="all")["total"] == 1


@pytest.mark.parametrize("format", ["plain", "custom"])
def test_a_dump_of_the_released_schema_is_restored_and_migrated(installation, tmp_path, format):
    url = installation.database_url + format
    sql(installation.server_url, f"CREATE DATABASE {installation.name}{format}")
    migrations.migrate(installation.settings.model_copy(update={"database_url": url}), "0002")
    for statement in ["DELETE FROM installation", *(RELEASED / "0002.sql").read_text().splitlines()[1:]]:
        sql(url, statement)
    subprocess.run([postgres.programs() / "pg_dump", "--format", format, "--file", tmp_path / "dump", url], check=True)

    done = installation.run("restore", "--overwrite", tmp_path / "dump")
    assert done.returncode == 0, done.stderr
    ada = Project(installation, "team").member("ada")
    eventually(lambda: ada.try_list(q="kelp").status_code == 200)
    assert contents(ada, ada.search("cafe")["items"][0]["id"]) == ["Where is the kelp?", "By the café 🦭"]
