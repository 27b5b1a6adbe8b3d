import socket
import time

import pytest

from backscroll.client import ApiError, Client, Unreachable
from backscroll.errors import Problem
from service.wire.requests import SessionQuery
from tests.cli.stand_in import answering, failure, page


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


def test_calls_share_one_connection():
    with answering(page(), page()) as server, Client(server.url, "key", "p") as client:
        client.sessions()
        client.sessions()
    assert server.requests[0].port == server.requests[1].port


def test_a_connection_that_the_server_closed_is_replaced():
    with answering(page(1), page(2), hang_up=True) as server, Client(server.url, "key", "p") as client:
        assert [client.sessions().snapshot.ceiling for _ in range(2)] == [1, 2]


def test_a_busy_server_is_asked_again_after_the_pause_that_it_names(pauses):
    answers = failure(429, "RATE_LIMITED", Retry_After="3"), failure(503, Retry_After="1"), page(7)
    with answering(*answers) as server, Client(server.url, "key", "p") as client:
        assert client.sessions().snapshot.ceiling == 7
    assert pauses == [3, 1]


@pytest.mark.parametrize(
    ("answer", "tries"),
    [(failure(503), 3), (failure(503, Retry_After="3600"), 1), (failure(500, "INTERNAL_ERROR"), 1)],
)
def test_retries_are_bounded(pauses, answer, tries):
    with answering(*[answer] * 9) as server, Client(server.url, "key", "p") as client, pytest.raises(ApiError) as error:
        client.sessions()
    assert (error.value.status, len(server.requests)) == (answer[0], tries)


@pytest.mark.parametrize("answer", [(200, b"<html>", {}), (502, b"\xff", {}), (302, b"", {"Location": "/login"})])
def test_an_answer_from_something_else_says_so(answer):
    with answering(answer) as server, Client(server.url, "key", "p") as client:  # noqa: SIM117
        with pytest.raises(Unreachable, match="not as Backscroll does"):
            client.sessions()


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="timed out"):
        Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "key", "p", timeout=0.05).sessions()


def test_names_stay_inside_their_part_of_the_address():
    with answering(page()) as server, Client(server.url + "/behind/", "key", "a/b?") as client:
        client.sessions(SessionQuery(q="x&limit=1#", role=["user", "tool"]))
    assert server.requests[0].path == "/behind/api/v1/projects/a%2Fb%3F/sessions?q=x%26limit%3D1%23&role=user%2Ctool"


@pytest.mark.parametrize("echo", [{}, {"scope": "titles"}])
def test_a_search_fails_unless_the_answer_echoes_its_scope(echo):
    with answering(page(**echo)) as server, Client(server.url, "key", "p") as client:  # noqa: SIM117
        with pytest.raises(Problem, match="transcripts scope"):
            client.sessions(SessionQuery(q="x", scope="transcripts"))


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://localhost", "http://", "http://localhost:x", "http://[::1"])
def test_a_malformed_address_is_refused(url):
    with pytest.raises(Problem, match="BACKSCROLL_URL"):
        Client(url, "key")


def test_a_key_cannot_add_a_header():
    with pytest.raises(Problem, match="BACKSCROLL_KEY"):
        Client("http://localhost", "key\r\nX: y")


def test_waiting_lasts_while_the_indexer_advances_and_no_longer(monkeypatch):
    clock = iter(range(0, 10_000, 40))
    monkeypatch.setattr("backscroll.client.monotonic", lambda: next(clock))
    busy = failure(503)
    advancing = [answer for ceiling in range(1, 6) for answer in (busy, page(ceiling))]
    with answering(*advancing, page(9)) as server, Client(server.url, "key", "p", retries=0) as client:
        client.wait_until_searchable(9)
    assert "minSequence=9" in server.requests[-1].path

    with answering(*[busy, page(4)] * 5) as server, Client(server.url, "key", "p", retries=0) as client:  # noqa: SIM117
        with pytest.raises(Problem, match="indexer stopped at 4"):
            client.wait_until_searchable(9)
