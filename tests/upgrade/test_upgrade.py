"""What was stored under an earlier schema opens, whole, under this one."""

import json
from pathlib import Path

import pytest

from service import migrations
from tests import harness
from tests.contract.support import contents, failure
from tests.harness import session, source_ids

HERE = Path(__file__).parent


@pytest.mark.parametrize("revision", sorted(path.stem for path in HERE.glob("*.sql")))
def test_an_earlier_database_reads_the_same_and_is_indexed_anew(servers, tmp_path, monkeypatch, revision):
    upgraded, migrate = harness.Installation(*servers, tmp_path), migrations.migrate

    async def restore_first(settings):
        await migrate(settings, revision)
        for statement in ["DELETE FROM installation", *(HERE / f"{revision}.sql").read_text().splitlines()[1:]]:
            upgraded.sql(statement)
        await migrate(settings)

    monkeypatch.setattr(migrations, "migrate", restore_first)
    then = json.loads((HERE / f"{revision}.json").read_text().replace("URL", upgraded.url))
    with upgraded:
        project = harness.Project(upgraded, "team")
        ada, bob = project.member("ada", operator=True), project.member("bob")
        ids = {item["chatSessionId"]: item["id"] for item in then["feed"]}

        assert (ada.list()["items"], ada.read(ids["short"])) == (then["feed"], then["read"])
        assert contents(bob, ids["long"]) == ["kelp " + "sand " * 3400 + "reef", "the end"]
        assert (ada.search("kelp")["total"], source_ids(bob.search("kelp reef"))) == (2, ["long"])
        failure(ada.try_list(q="kelp", scope="transcripts", cursor=then["cursor"]), 409, reason="generation_changed")

        ada.publish(session("short", "Where is the kelp?", "By the café 🦭", "Thanks"))
        failure(ada.try_publish(session("gone", "kelp")), 409, reason="deleted")
        assert source_ids(ada.search("cafe thanks")) == ["short"]
        assert upgraded.run("verify").returncode == 0
