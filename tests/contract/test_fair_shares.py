"""What one caller sends or leaves unread takes nothing from the others."""

import json
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from service.wire import limits
from tests.contract.support import contents, failure
from tests.harness import session, source_ids

MB = 1024 * 1024


@pytest.fixture
def raw(installation):
    """Opens connections to the API, sends some bytes on each, and reads nothing."""
    with ExitStack() as stack:

        def send(data):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", installation.http.base_url.port))
            with suppress(ConnectionError):
                connection.sendall(data.encode())
            return connection

        yield send


def head(member, method, path, more=""):
    return f"{method} {member.base}{path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {member.key}\r\n{more}\r\n"


def test_stalled_uploads_hold_up_no_large_write(installation, ada, raw):
    for more, start in (("transfer-encoding: chunked", "1\r\n{\r\n"), (f"content-length: {60 * MB}", " " * MB)):
        for _ in range(4):
            raw(head(ada, "POST", "/publications", f"{more}\r\n") + start)
    assert installation.project().member().try_publish(session("large", "x" * 2 * MB)).status_code == 200


def test_headers_past_their_limit_are_refused_without_being_read(raw):
    connection = raw(f"GET /healthz HTTP/1.1\r\nhost: x\r\nx-pad: {'a' * limits.HEADER_BYTES}")
    assert connection.recv(12) == b"HTTP/1.1 431"


def test_clients_that_do_not_read_hold_no_memory(installation, ada, raw):
    (one,) = ada.publish(session("large", *["x" * MB] * 7))
    contents(ada, one)
    api = psutil.Process(installation.api.pid)
    before = api.memory_info().rss
    for _ in range(20):
        assert raw(head(ada, "GET", f"/sessions/{one}")).recv(12) == b"HTTP/1.1 200"
    assert api.memory_info().rss - before < 60 * MB


@pytest.mark.parametrize(
    "q", ["a " * 4096, '"' + "a " * 4000 + '"', " ".join(f"i.{letter}*" for letter in "abcdefghijklmnopqrst")], ids=len
)
def test_a_wasteful_query_is_answered_rightly(ada, q):
    ada.publish(
        session("a", "a " * 5_000 + " ".join(f"i.{letter}{n}" for letter in "abcdefghijklmnopqrst" for n in range(300)))
    )
    assert source_ids(ada.search(q, match="all")) == ["a"]


def test_a_prefix_of_more_words_than_the_engine_follows_is_still_exact(ada):
    ada.publish(session("ids", " ".join(f"id.a{n}" for n in range(5_000))), session("apart", "a1 id"))
    assert source_ids(ada.search("id.a*", match="all")) == ["ids"]


def test_more_prefixes_than_the_limit_are_refused(ada):
    failure(ada.try_list(q=" ".join(f"i.a{n}*" for n in range(700))), 400, naming="20 words")


def test_stacked_combining_marks_are_indexed_and_previewed(ada):
    ada.publish(session("marks", "walrus a" + "\u0301\u0316" * 250_000 + " tusk"))
    assert "tusk" in ada.search("tusk")["items"][0]["matchPreview"]


def test_a_context_may_nest_only_so_deep(ada):
    def nested(depth):
        return session(str(depth), "kelp", context={"approvals": json.loads("[" * depth + "]" * depth)})

    assert ada.try_publish(nested(limits.CONTEXT_DEPTH - 1)).status_code == 200
    failure(ada.try_publish(nested(100)), 400, naming=str(limits.CONTEXT_DEPTH))
    failure(ada.try_publish(nested(250)), 400)
