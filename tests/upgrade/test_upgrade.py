"""What was stored under an earlier schema opens, whole, under this one."""

import json
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from service.storage import migrations, tables, vectors
from tests import harness
from tests.contract.support import contents, failure
from tests.harness import session, source_ids

HERE = Path(__file__).parent


def as_then(now, then):
    """Leave out the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_then(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return now


def test_the_migrations_make_the_tables_that_the_code_declares(installation):
    def is_migrated(name, kind, parents):
        return kind != "table" or name not in (*vectors.bookkeeping.tables, vectors.passages.name)

    with create_engine(installation.database_url, poolclass=NullPool).connect() as connection:
        options = {"compare_server_default": True, "include_name": is_migrated}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.schema) == []


@pytest.mark.parametrize("revision", sorted(path.stem for path in HERE.glob("*.sql")))
def test_an_earlier_database_reads_the_same_and_is_indexed_anew(servers, tmp_path, monkeypatch, revision):
    upgraded, migrate = harness.Installation(*servers, tmp_path), migrations.migrate

    def restore_first(settings):
        migrate(settings, revision)
        for statement in ["DELETE FROM installation", *(HERE / f"{revision}.sql").read_text().splitlines()[1:]]:
            upgraded.sql(statement)
        migrate(settings)

    monkeypatch.setattr(migrations, "migrate", restore_first)
    then = json.loads((HERE / f"{revision}.json").read_text().replace("URL", upgraded.url))
    with upgraded:
        project = harness.Project(upgraded, "team")
        ada, bob = project.member("ada", operator=True), project.member("bob")
        ids = {item["chatSessionId"]: item["id"] for item in then["feed"]}

        assert as_then(ada.list()["items"], then["feed"]) == then["feed"]
        assert as_then(ada.read(ids["short"]), then["read"]) == then["read"]
        assert ada.read(ids["short"], after=then["read"]["resumeAfter"])["events"] == []
        assert source_ids(ada.search("tool:tides")) == ["tools"] * ("tools" in ids)
        assert contents(bob, ids["long"]) == ["kelp " + "sand " * 3400 + "reef", "the end"]
        assert (ada.search("kelp")["total"], source_ids(bob.search("kelp reef"))) == (2, ["long"])
        failure(ada.try_list(q="kelp", scope="transcripts", cursor=then["cursor"]), 400, naming="start again")

        ada.publish(session("short", "Where is the kelp?", "By the café 🦭", "Thanks"))
        failure(ada.try_publish(session("gone", "kelp")), 409, reason="deleted")
        assert source_ids(ada.search("cafe thanks")) == ["short"]
        assert upgraded.run("verify").returncode == 0
