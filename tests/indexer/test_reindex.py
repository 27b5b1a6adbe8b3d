import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from backscroll.errors import ExitCode
from indexer import heal, rebuild, watermarks
from indexer.locks import Lock, holding
from tests.contract.support import SEARCHES, at_once, failure
from tests.harness import eventually, session
from tests.indexer.support import LONG, drift, engine, indexes, with_stores, with_writer


def test_a_reindex_ends_searches_but_not_feeds_and_drops_the_old_generation(installation, ada):
    ada.publish(session("short", "kelp"), session("long", "kelp", LONG))
    ada.catch_up()
    old, feed = installation.generation, ada.list(limit=1)
    searches = [(way, ada.list(**way), ada.list(**way, limit=1)["nextCursor"]) for way in SEARCHES.values()]
    done = installation.run("reindex")
    assert (done.returncode, "Indexing" in done.stderr) == (0, True)
    assert old != installation.generation
    assert installation.generation in done.stdout
    assert [name.startswith(installation.generation) for name in indexes(installation)] == [True]
    for way, before, cursor in searches:
        failure(ada.try_list(**way, cursor=cursor), 409, reason="generation_changed")
        assert ada.list(**way) == before
    assert len(ada.walk(feed)) == 2


def test_writes_and_searches_go_on_during_two_reindexes_at_once(installation, ada):
    ada.publish(session("growing", "reef"), *(session(f"old {n}", "kelp") for n in range(900)))
    ada.catch_up()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(at_once, installation.run, ["reindex"] * 2)
        for n in count(2):
            kept, dropped, _ = ada.publish(
                session(f"kept {n}", "reef"),
                session(f"dropped {n}", "reef", LONG),
                session("growing", f"word{n} " + "sand " * 900, from_=n),
            )
            ada.patch(kept, title="renamed")
            ada.delete(dropped)
            assert ada.list(q="kelp")["total"] == 900
            if running.done():
                break
    assert sorted(run.returncode for run in running.result()) in ([0, 0], [0, ExitCode.CONFLICT])
    assert [ada.search(q)["total"] for q in ("reef", f"word2 word{n}")] == [n, 1]
    assert ada.list(q="renamed")["total"] == n - 1
    assert (len(indexes(installation)), drift(installation)) == (1, [])


def test_a_second_reindex_is_refused_while_one_is_under_way(installation):
    async def run_beside_one(stores):
        async with holding(stores.settings, Lock.REBUILD):
            return await asyncio.to_thread(installation.run, "reindex")

    refused = with_stores(installation, run_beside_one)
    assert (refused.returncode, "under way" in refused.stderr) == (ExitCode.CONFLICT, True)


def test_an_interrupted_reindex_is_cleaned_up_by_the_next_one_or_by_the_indexer(installation, ada):
    def interrupt(step, done, total):
        raise LookupError

    def interrupted():
        with pytest.raises(LookupError):
            with_stores(installation, rebuild.rebuild, interrupt)
        assert len(indexes(installation)) == 2

    ada.publish(session("one", "kelp"))
    with installation.indexer.stopped():
        interrupted()
        serving = with_stores(installation, rebuild.rebuild)
        assert len(indexes(installation)) == 1
        interrupted()
        assert ada.list(q="kelp")["total"] == 1
    eventually(lambda: len(indexes(installation)) == 1)
    assert installation.generation == serving


def test_healing_does_not_take_a_switch_of_generations_for_a_lost_index(installation, ada, monkeypatch):
    check_markers, switched = watermarks.check_markers, []

    async def switch_first(stores, *arguments):
        monkeypatch.undo()
        switched.append(await rebuild.rebuild(stores))
        return await check_markers(stores, *arguments)

    monkeypatch.setattr(watermarks, "check_markers", switch_first)
    with_writer(installation, heal.heal)
    assert switched == [installation.generation]


def test_a_reindex_waits_for_an_engine_that_is_overloaded(installation, ada):
    def limit_requests(size):
        settings = {"transient": {"network.breaker.inflight_requests.limit": size}}
        engine(installation, "PUT", "/_cluster/settings", settings)

    def tripped():
        nodes = engine(installation, "GET", "/_nodes/stats/breaker")["nodes"].values()
        return sum(node["breakers"]["in_flight_requests"]["tripped"] for node in nodes)

    ada.publish(session("long", "kelp", LONG * 9))
    ada.catch_up()
    before = tripped()
    with ThreadPoolExecutor(1) as thread:
        limit_requests("400kb")
        try:
            running = thread.submit(with_stores, installation, rebuild.rebuild)
            eventually(lambda: tripped() > before)
        finally:
            limit_requests(None)
        assert running.result() == installation.generation
    assert (ada.search("kelp")["total"], drift(installation)) == (1, [])
