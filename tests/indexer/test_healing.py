"""An index that no longer says what Postgres says is rebuilt without a command, and misleads no search meanwhile."""

import pytest

from mappings.index import definition
from tests.contract.support import RETAINED_TABLES, SEARCHES, failure
from tests.harness import eventually, session, source_ids, sql
from tests.indexer.support import LONG, drift, engine, indexes

TABLES = (*RETAINED_TABLES, "keys", "generations", "watermarks")


def clone(installation, source, target, **more):
    def block_writes(index, blocked):
        engine(installation, "PUT", f"/{index}/_settings", {"index.blocks.write": blocked})

    block_writes(source, True)
    engine(installation, "POST", f"/{source}/_clone/{target}?wait_for_active_shards=1", more)
    block_writes(f"{source},{target}", False)


# Each of these prepares a mishap, and returns the function that makes it happen.


def index_deleted(installation):
    return lambda: engine(installation, "DELETE", f"/{indexes(installation)[0]}")


def index_emptied(installation):
    path = f"/{installation.generation}/_delete_by_query?refresh=true"
    return lambda: engine(installation, "POST", path, {"query": {"match_all": {}}})


def index_restored(installation):
    (index,), snapshot = indexes(installation), f"{installation.name}-snapshot"
    clone(installation, index, snapshot)

    def restore():
        engine(installation, "DELETE", f"/{index}")
        clone(installation, snapshot, index, aliases={installation.generation: {}})
        engine(installation, "DELETE", f"/{snapshot}")

    return restore


def database_restored(installation):
    save = "".join(f"CREATE TABLE saved_{table} AS TABLE {table};" for table in TABLES)
    installation.sql(f"DO $$ BEGIN {save} END $$")
    load = "".join(
        f"INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE saved_{table}; DROP TABLE saved_{table};"
        for table in TABLES
    )
    return lambda: installation.sql(f"DO $$ BEGIN TRUNCATE {', '.join(TABLES)} CASCADE; {load} END $$")


def mappings_changed(installation):
    return lambda: installation.sql("UPDATE generations SET version = version - 1")


@pytest.mark.parametrize("prepare", [index_deleted, index_emptied, index_restored, database_restored, mappings_changed])
def test_a_search_is_right_or_a_503_until_the_index_has_healed(installation, ada, bob, prepare):
    def all_right():
        responses = [bob.try_list(**way, limit=200) for way in SEARCHES.values()]
        for response in responses:
            if response.status_code == 200:
                assert set(source_ids(response.json())) == expected
            else:
                failure(response, 503)
        return all(response.status_code == 200 for response in responses)

    def publish(*names):
        return ada.publish(*(session(name, "kelp", LONG, visibility="project") for name in names))

    _, dropped = publish("early", "dropped")
    bob.catch_up()
    mishap, damaged = prepare(installation), installation.generation
    publish("late")
    ada.delete(dropped)
    bob.catch_up()
    with installation.indexer.stopped():
        mishap()
        # After a restore, these take the sequences and the number that the index knows from other writes.
        for n in range(3):
            ada.publish(session(f"private {n}", "kelp"))
        expected = {"early", "dropped" if prepare is database_restored else "late"}
        assert set(bob.walk()) == expected
        all_right()
    eventually(lambda: all_right() and installation.generation not in (damaged, None))
    bob.catch_up()
    assert drift(installation) == []
    eventually(lambda: len(indexes(installation)) == 1)


def test_a_closed_index_fails_the_probe_and_the_status_and_is_opened_again(installation, ada):
    ada.publish(session("a", "kelp"))
    ada.catch_up()
    generation = installation.generation
    with installation.indexer.stopped():
        engine(installation, "POST", f"/{indexes(installation)[0]}/_close")
        failure(installation.http.get("/readyz"), 503)
        assert "Search      fails" in installation.run("status").stdout
    eventually(lambda: ada.try_list(q="kelp").status_code == 200)
    assert installation.generation == generation


def test_an_index_replicates_documents_whatever_the_clusters_default(installation):
    (index,) = engine(installation, "GET", f"/{installation.generation}/_settings").values()
    assert definition({}, shards=1, replicas=0)["settings"]["replication.type"] == "DOCUMENT"
    assert index["settings"]["index"]["replication"]["type"] == "DOCUMENT"


def test_a_copy_of_the_database_builds_its_own_index_and_leaves_the_originals(installation, ada):
    ada.publish(session("a", "kelp"))
    ada.catch_up()
    copy, original = f"{installation.name}_copy", installation.generation
    url = installation.database_url.replace(installation.name, copy)
    with installation.api.stopped(), installation.indexer.stopped():
        sql(installation.server_url, f"CREATE DATABASE {copy} TEMPLATE {installation.name}")
    try:
        assert installation.run("reindex", env={"BACKSCROLL_DATABASE_URL": url}).returncode == 0
        ((copys,),) = sql(url, "SELECT generation FROM generations")
        installation.wait_until_ready()
        assert (installation.generation, ada.search("kelp")["total"], len(indexes(installation))) == (original, 1, 2)
        engine(installation, "DELETE", f"/{copys}*")
    finally:
        sql(installation.server_url, f"DROP DATABASE {copy} WITH (FORCE)")
