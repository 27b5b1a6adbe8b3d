"""Search by meaning through an OpenAI-compatible endpoint, for which a local stand-in counts words."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.contract.support import failure
from tests.harness import Installation, eventually, session, source_ids
from tests.meaning.test_local_model import embedded, nearest


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.texts, self.is_down, self.dimensions = [], False, 256


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts, size = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"], self.server.dimensions
        self.server.texts += texts
        words = ([zlib.crc32(word.encode()) % size for word in text.split()] for text in texts)
        data = [{"embedding": [found.count(slot) for slot in range(size)]} for found in words]
        self.send_response(500 if self.server.is_down else 200 if self.headers["authorization"] == "Bearer k" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def endpoint():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def installation(servers, tmp_path_factory, endpoint):
    settings = {"embedding_url": f"http://127.0.0.1:{endpoint.server_port}/v1", "embedding_key": "k"}
    with Installation(*servers, tmp_path_factory.mktemp("endpoint"), meaning=True, **settings) as running:
        yield running


def test_repeated_text_is_embedded_once_and_an_append_only_for_what_is_new(ada, endpoint):
    ada.publish(*(session(name, "hi", "the same long answer") for name in "ab"))
    embedded(ada)
    ada.publish(session("c", "hi", "the same long answer"), session("a", "a further question", from_=3))
    embedded(ada)
    assert [endpoint.texts.count(text) for text in ("the same long answer", "a further question")] == [1, 1]
    assert source_ids(nearest(ada, "a further question")) == ["a"]


def test_while_the_endpoint_is_down_all_else_works_and_the_cause_is_named(installation, ada, endpoint):
    embedded(ada)
    endpoint.is_down = True
    ada.publish(session("a", "walruses rest on sea ice"))
    page = ada.search("where do walruses rest")
    assert (source_ids(page), page["meaning"]) == (["a"], {"used": False, "pending": True})
    failure(ada.try_list(q="walruses", match="meaning"), 503, naming="endpoint answered 500")
    eventually(lambda: "endpoint answered 500" in installation.run("status").stdout)
    endpoint.is_down = False
    embedded(ada)
    assert source_ids(nearest(ada, "walruses rest on ice")) == ["a"]


def test_another_model_embeds_everything_again(installation, ada, endpoint):
    ada.publish(session("a", "puffins nest on cliffs"))
    embedded(ada)
    with installation.indexer.stopped():
        endpoint.dimensions = 128
        failure(ada.try_list(q="puffins", match="meaning"), 503, naming="another model")
    embedded(ada)
    assert installation.sql("SELECT DISTINCT vector_dims(embedding) FROM passages") == [(128,)]
    assert source_ids(nearest(ada, "puffins nest on cliffs")) == ["a"]
