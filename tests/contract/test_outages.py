import socket
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import pytest

from tests.contract.support import another_api, contents, failure, through
from tests.harness import eventually, session


@pytest.fixture
def nobody():
    """A port of ours, which refuses connections until a test listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        held.settimeout(60)
        yield held


def address(held):
    return "{}:{}".format(*held.getsockname())


def test_the_feed_reads_and_writes_work_without_opensearch(installation, ada, nobody):
    with another_api(installation, opensearch_url=f"http://{address(nobody)}", opensearch_timeout=0.3) as api:
        ada = through(api, ada)
        one, _, dropped = ada.publish(*(session(name, "kelp") for name in "abc"))
        ada.patch(one, title="new")
        ada.note(one, "a note")
        ada.delete(dropped)
        assert (ada.walk(limit=1), contents(ada, one)) == (["a", "b"], ["kelp"])
        failure(ada.try_list(q="kelp"), 503, naming="OpenSearch")
        failure(installation.http.get(f"{api.url}/readyz"), 503, naming="OpenSearch")
        nobody.listen()
        failure(ada.try_list(q="kelp"), 503, naming="Try again")


def test_without_postgres_a_request_is_a_503_and_the_probes_answer(installation, ada, nobody):
    with another_api(installation, database_url=f"postgresql://nobody@{address(nobody)}/none") as api:
        failure(through(api, ada).try_list(), 503, naming="Postgres")
        failure(installation.http.get(f"{api.url}/readyz"), 503, naming="Postgres")
        assert installation.http.get(f"{api.url}/metrics").status_code == 200


def test_excess_searches_are_refused_and_one_project_cannot_take_every_slot(installation, ada, nobody):
    def overfill(member, slots):
        """Send one search too many to an engine that never answers, and return the refusal."""
        sent = [threads.submit(member.try_list, q="kelp") for _ in range(slots + 1)]
        return next(as_completed(sent)).result()

    settings = {"opensearch_url": f"http://{address(nobody)}", "opensearch_timeout": 60, "concurrent_searches": 4}
    with another_api(installation, **settings) as api, ThreadPoolExecutor(6) as threads:
        ada, other = through(api, ada), through(api, installation.project().member())
        nobody.listen()
        with nobody:
            failure(overfill(ada, 3), 429)
            failure(overfill(other, 1), 503, naming="too many searches")
            assert ada.list()["items"] == []
        eventually(lambda: ada.try_list(q="").status_code == 200)


def test_a_search_ends_in_the_engine_when_its_client_leaves(installation, ada, nobody):
    with another_api(installation, opensearch_url=f"http://{address(nobody)}", opensearch_timeout=600) as api:
        nobody.listen()
        with pytest.raises(httpx.ReadTimeout):
            through(api, ada).request("GET", "/sessions", params={"q": "kelp"}, timeout=2)
        with nobody.accept()[0] as connection:
            connection.settimeout(60)
            assert b"_search" in connection.makefile("rb").read()  # It returns once the API has hung up.
