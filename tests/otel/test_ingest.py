"""OTLP over HTTP, from made-up exports and from the real exporter."""

import gzip
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from service.wire import limits
from tests.contract.support import contents, failure
from tests.harness import eventually
from tests.otel import model
from tests.otel.exports import CONVENTIONS, Call, as_protobuf, conversation, genai_on_span, requests, without_content

TURNS = ["u1", "A1", "u2", "A2", "u3", "A3"]
WHOLE = ["S be kind", *TURNS]


def post(member, path, content, **headers):
    headers = {"authorization": f"Bearer {member.key}", "content-type": "application/x-protobuf"} | headers
    return member.project.installation.http.post(path, content=content, headers=headers)


def export(member, records, **resource):
    for path, body in requests(records, **resource):
        response = post(member, path, as_protobuf(body))
        assert (response.status_code, response.content) == (200, b"")


def spans(calls):
    return [record for call in calls for record in genai_on_span(call)]


def texts(member):
    return sorted(contents(member, item["id"]) for item in member.list()["items"])


@pytest.mark.parametrize("name", ["chat", None])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_repeated_and_shuffled_exports_make_one_session(ada, convention, name):
    calls = conversation(TURNS, conversation=name, window=3) * 2
    random.Random(1).shuffle(calls)
    for call in calls:
        export(ada, convention(call))
    eventually(lambda: len(str(texts(ada))) >= len(str([WHOLE])))
    (item,) = ada.list()["items"]
    assert texts(ada) == [WHOLE]
    assert (item["modelId"], item["visibility"], item["metadata"]) == ("m1", "private", {"service": "shop"})
    assert (item["cumulativeInputTokens"], item["cumulativeOutputTokens"]) == (30, 9)


def test_gzipped_json_is_taken_and_a_resource_may_share_its_sessions(ada, bob):
    ((path, body),) = requests(spans([Call(1, ["a\0b"], "A1")]), **{"backscroll.visibility": "project"})
    headers = {"content-type": "application/json", "content-encoding": "gzip"}
    assert post(ada, path, gzip.compress(json.dumps(body).encode()), **headers).json() == {}
    assert texts(bob) == [["a\ufffdb", "A1"]]


def test_a_waiting_call_outlasts_a_restart(installation, ada):
    with installation.api.stopped():
        installation.api.start()
        installation.wait_until_ready()
        export(ada, spans(conversation(TURNS)[2:]))
        installation.api.running.kill()
    installation.wait_until_ready()
    assert eventually(lambda: texts(ada)) == [WHOLE]


def test_a_malformed_span_costs_no_other_and_other_kinds_are_ignored(ada):
    good, bad, other = Call(1, ["u1"], "A1"), Call(2, ["u"], "A", id="00"), Call(3, [], None)
    ((path, body),) = requests([*spans([good, bad]), other.span({"http.request.method": "GET"})])
    answer = post(ada, path, json.dumps(body), **{"content-type": "application/json"}).json()["partialSuccess"]
    assert (answer["rejectedSpans"], "span id" in answer["errorMessage"], texts(ada)) == ("1", True, [["u1", "A1"]])


def test_a_body_that_is_too_large_or_no_export_is_refused(ada):
    swelling = gzip.compress(bytes(limits.REQUEST_BYTES + 1))
    failure(post(ada, "/v1/traces", swelling, **{"content-encoding": "gzip"}), 413)
    failure(post(ada, "/v1/traces", b"plain", **{"content-encoding": "gzip"}), 400, naming="gzip")
    failure(post(ada, "/v1/logs", b"\xff\xff"), 400, naming="OTLP")
    failure(post(ada, "/v1/logs", b"[]", **{"content-type": "application/json"}), 400, naming="OTLP")
    failure(post(ada, "/v1/logs", b"", authorization="Bearer none"), 401)


def test_calls_without_content_make_the_status_name_the_setting(installation, ada):
    export(ada, without_content(Call(1, ["u1"], "A1")))
    assert re.search(f"{ada.project.id}.*CAPTURE_MESSAGE_CONTENT", installation.run("status").stdout)


@pytest.mark.parametrize("name", ["chat", None])
def test_later_calls_bring_back_neither_redacted_text_nor_a_deleted_session(ada, name):
    calls = conversation(["pin 4711", "A1", "u2", "A2", "u3", "A3"], conversation=name)
    export(ada, spans(calls[:1]))
    one = ada.list()["items"][0]["id"]
    ada.redact(one, text="4711")
    export(ada, spans(calls[:2]))
    assert texts(ada) == [["S be kind", "pin [redacted]", "A1", "u2", "A2"]]
    ada.delete(one)
    ((path, body),) = requests(spans(calls))
    assert (b"deleted" in post(ada, path, as_protobuf(body)).content, texts(ada)) == (True, [])


def run_application(member, *arguments, capture="span_only"):
    with model.serving() as stand_in:
        env = stand_in | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": member.project.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{member.key}",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": capture,
        }
        subprocess.run([sys.executable, *arguments], env=env, check=True, timeout=120)


@pytest.mark.parametrize(
    ("instrumentation", "capture"), [("official", "span_only"), ("official", "event_only"), ("openinference", "")]
)
def test_the_openai_sdk_under_real_instrumentation_gives_its_two_conversations(ada, instrumentation, capture):
    run_application(ada, Path(__file__).with_name("application.py"), instrumentation, capture=capture)
    eventually(lambda: sum(map(len, texts(ada))) >= 13)
    weather, chat = texts(ada)
    assert chat == [text for turn in ("One", "Two", "Three") for text in (turn, f"You said: {turn}")]
    assert weather[:6] == [
        "Be brief.",
        "Weather in Zürich?",
        'weather({"city": "Zürich"})',
        "Sleet",
        "You said: Sleet",
        "Fail",
    ]
    assert (len(weather), ada.search("tool:weather sleet")["total"], ada.search("is:error")["total"]) == (7, 1, 1)
    assert ada.walk(**{"meta.user": "u7"}) == ["chat-2"]


def test_the_manuals_script_is_retained(ada):
    manual = (Path(__file__).parents[2] / "docs" / "opentelemetry.md").read_text()
    run_application(ada, "-c", re.search("```python\n(.*?)```", manual, re.DOTALL)[1])
    assert eventually(lambda: texts(ada)) == [["Where is my parcel?", "You said: Where is my parcel?"]]
