import json
import os
import signal

import pytest

from indexer import documents, heal, rebuild
from indexer.bulk import Writer
from mappings import fields
from service.access import admin
from tests.contract.support import project_number
from tests.harness import eventually, session, source_ids
from tests.indexer.support import LONG, documents_holding, drift, serving, with_stores, with_writer


def rows_holding(installation, word):
    """Name the tables that have a word in any column, as text or as bytes."""
    tables = [row[0] for row in installation.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    found = (f"SELECT '{table}' FROM {table} t WHERE t::text ~ $1" for table in tables)
    return {row[0] for row in installation.sql(" UNION ".join(found), f"{word}|{word.encode().hex()}")}


async def documents_of(stores, project, number, *span):
    batches = [batch async for batch in documents.plan(stores.db, project_number(project), [number], *span)]
    return [one for batch in batches for one in await documents.load(stores.db, project_number(project), batch)]


def write_late(member, meanwhile):
    """Load the first session's documents, let the indexer deal with a change, and only then send them."""

    async def write(stores):
        stale = await documents_of(stores, member.project, 1)
        meanwhile()
        member.catch_up()
        await Writer(stores).send(await serving(stores), project_number(member.project), stale, refresh=True)
        return len(stale)

    assert with_stores(member.project.installation, write) > 2


def test_a_session_that_grows_message_by_message_stays_whole_in_the_index(installation, ada):
    for position in range(1, 13):
        ada.publish(session("growing", f"word{position} " + "sand " * 400 * position, from_=position))
        assert source_ids(ada.search(f"word1 word{position // 2 + 1} word{position}")) == ["growing"]
    assert drift(installation) == []


def test_after_a_deletion_no_row_and_no_document_of_any_generation_holds_the_text(installation, ada):
    said = {"role": "user", "content": "walrus", "name": "walrus", "evidence": [{"label": "walrus", "locator": "x"}]}
    described = {"title": "walrus", "lockReason": "walrus", "origin": "walrus", "context": {"approvals": "walrus"}}
    described["parentRef"] = {"kind": "scenario", "scenarioId": "s1", "label": "walrus"}
    ids = ada.publish(session("short", said, **described), session("long", said, f"walrus {LONG} walrus", **described))
    for one in ids:
        ada.note(one, "walrus")
        ada.patch(one, title="walrus again", context={"approvals": "walrus again"})
    ids.append(ada.call("POST", "/sessions", json=session("root", said, from_=2, **described))["id"])
    assert "nextCursor" in ada.search("walrus", limit=1)
    assert rows_holding(installation, "walrus") == {"sessions", "messages", "notes", "contexts", "changes"}

    def delete_while_two_generations_exist(step, done, total):
        if step == "Verifying" and ids:
            assert documents_holding(installation, "walrus") >= 2 * 4
            while ids:
                ada.delete(ids.pop())
            assert rows_holding(installation, "walrus") == set()
            eventually(lambda: documents_holding(installation, "walrus") == 0)

    with_stores(installation, rebuild.rebuild, delete_while_two_generations_exist)
    assert (ids, documents_holding(installation, "walrus"), drift(installation)) == ([], 0, [])


def test_a_stale_writer_cannot_bring_a_deleted_session_back(installation, ada):
    (one,) = ada.publish(session("one", "pelican", LONG + "pelican"))
    write_late(ada, lambda: ada.delete(one))
    assert documents_holding(installation, "pelican") == 0


def test_a_stale_writer_cannot_bring_redacted_text_back(installation, ada):
    (one,) = ada.publish(session("one", "cormorant", LONG + "cormorant"))
    write_late(ada, lambda: ada.redact(one, text="cormorant"))
    assert (documents_holding(installation, "cormorant"), drift(installation)) == (0, [])


def test_a_dropped_project_is_erased_from_both_stores(installation, ada):
    ada.note(*ada.publish(session("one", "narwhal", LONG)), "narwhal")
    assert ada.search("narwhal")["total"] == 1
    installation.admin(admin.drop_project, ada.project.id)
    assert (ada.try_list().status_code, rows_holding(installation, "narwhal")) == (401, set())
    eventually(lambda: documents_holding(installation, "narwhal") == 0)


def test_a_dropped_project_loses_the_documents_of_a_turn_that_failed_too(installation, ada):
    ada.publish(session("one", "kelp"))
    ada.catch_up()

    async def fail_before_the_refresh(writer):
        await writer.write(await serving(writer.stores), project_number(ada.project), [2])

    with installation.indexer.stopped():
        ada.publish(session("two", "beluga"))
        with_writer(installation, fail_before_the_refresh)
        installation.admin(admin.drop_project, ada.project.id)
        with_writer(installation, heal.heal)
    assert documents_holding(installation, "beluga") == 0


def test_a_refused_document_holds_up_nothing_and_is_named_until_it_is_mended(installation, ada):
    def set_model(model):
        statement = "UPDATE sessions SET model_id = $2 WHERE id = $1"
        installation.sql(statement, refused, model)

    (refused,) = ada.publish(session("refused", "kelp"))
    set_model("x" * 40_000)  # No request can hold a value that the engine refuses.
    ada.publish(session("refused", "more", from_=2), session("fine", "kelp"))
    assert source_ids(ada.search("kelp")) == ["fine"]
    projects = json.loads(installation.run("status", "--json").stdout)["projects"]
    assert [one["refused"] for one in projects if one["id"] == ada.project.id] == [[refused]]
    assert [(one.fault, one.session_id) for one in drift(installation)] == [("refused", refused)]
    set_model(None)
    assert installation.run("verify", "--repair").returncode == 0
    assert ada.search("kelp")["total"] == 2


def test_a_standby_takes_over_from_a_frozen_indexer_which_does_no_harm_when_it_thaws(installation, ada):
    standby = installation.process("standby", "indexer")
    standby.start()
    os.kill(installation.indexer.pid, signal.SIGSTOP)
    try:
        ada.publish(session("one", "kelp"))
        assert ada.search("kelp")["total"] == 1
    finally:
        os.kill(installation.indexer.pid, signal.SIGCONT)
        standby.stop()
    ada.publish(session("two", "kelp"))
    assert (ada.search("kelp")["total"], drift(installation)) == (2, [])


def test_a_project_that_is_far_behind_does_not_hold_up_another(installation, ada):
    bulky = installation.project().member()
    with installation.indexer.stopped():
        for batch in range(3):
            bulky.publish(*(session(f"{batch}-{n}", "many different words " * 700) for n in range(1_000)))
        ada.publish(session("small", "walrus"))
    assert source_ids(ada.search("walrus")) == ["small"]
    assert bulky.list(limit=1)["snapshot"]["pending"]
    bulky.catch_up()


def test_a_stale_writer_cannot_give_a_part_its_old_audience_back(installation, ada, bob):
    (one,) = ada.publish(session("one", LONG, "pelican", readers=["bob"]))
    write_late(ada, lambda: (ada.patch(one, readers=[]), ada.publish(session("one", "more", from_=3))))
    assert (bob.search("pelican")["total"], ada.search("pelican more")["total"], drift(installation)) == (0, 1, [])


@pytest.mark.parametrize("limit", [1, 50])
def test_sessions_admitted_after_the_ceiling_stay_out_when_the_index_is_ahead_of_it(installation, ada, limit):
    root = ada.call("POST", "/sessions", json={"chatSessionId": "root"})["id"]
    ada.publish(session("early", "kelp"), session("also early", "kelp"))
    ada.catch_up()
    project = project_number(ada.project)
    (before,) = installation.sql("SELECT watermark, last_number FROM watermarks WHERE project = $1", project)
    ada.call("POST", f"/sessions/{root}/history", json={"total": 1, "messages": session("", "kelp kelp")["messages"]})
    ada.publish(*(session(f"late {number}", "kelp kelp") for number in range(120)))
    ada.catch_up()
    with installation.indexer.stopped():
        # This is how things stand between a turn's refresh and its watermark.
        installation.sql("UPDATE watermarks SET watermark = $2, last_number = $3 WHERE project = $1", project, *before)
        installation.sql("UPDATE members SET last_write = 0 WHERE project = $1", project)
        assert ada.list(q="kelp", limit=limit)["total"] == 2
        assert ada.walk(q="kelp", scope="transcripts", limit=limit) == ["early", "also early"]


def test_a_turn_leaves_the_parts_and_the_audiences_of_later_turns_to_them(installation, ada):
    def parts_sent(since, through):
        made = with_stores(installation, documents_of, ada.project, 1, since, through)
        return sorted(fields.position_and_piece(one.name)[0] for one in made if fields.PART_OF in one.source)

    for position in range(1, 5):
        (one,) = ada.publish(session("one", "sand " * 3_000, from_=position))
    ada.patch(one, readers=["bob"])
    ada.publish(session("one", "sand " * 3_000, from_=5))
    ada.patch(one, status="archived")

    assert [parts_sent(*span) for span in ((2, 3), (4, 5), (5, 6))] == [[3], [1, 2, 3, 4], [5]]
