"""Request ids, logs and metrics."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.contract.support import another_api, failure, through
from tests.harness import Member, eventually, session


def log_lines(process):
    return [json.loads(line) for line in process.log.read_text().splitlines()]


def metric(installation, name, **labels):
    families = text_string_to_metric_families(installation.http.get("/metrics").text)
    return sum(one.value for family in families for one in family.samples if (one.name, one.labels) == (name, labels))


@pytest.mark.parametrize(
    ("sent", "kept"), [("trace-1.a", True), ('"forged": 1', False), ("x" * 65, False), ("", False)]
)
def test_a_request_id_is_answered_and_logged(installation, ada, sent, kept):
    request_id = ada.request("GET", "/sessions/none", headers={"x-request-id": sent}).headers["x-request-id"]
    assert (request_id == sent) == kept
    (line,) = eventually(lambda: [one for one in log_lines(installation.api) if one.get("request_id") == request_id])
    assert (line["operation"], line["status"]) == ("read_session", 404)


def test_logs_hold_no_keys_queries_or_transcripts_even_when_a_request_fails(installation, ada):
    with another_api(installation) as api:
        ada = through(api, ada)
        (one,) = ada.publish(session("qwzx", "qwzx", title="qwzx"))
        ada.note(one, "qwzx")
        ada.search("qwzx")
        ada.try_list(qwzx="qwzx")
        ada.request("GET", "/qwzx")
        ada.try_publish(session("qwzx", "other qwzx"))
        through(api, Member(ada.project, "ada", "bsk_qwzx")).try_list()
        # Postgres quotes the row that breaks a constraint.
        installation.sql("ALTER TABLE notes ADD CONSTRAINT breaks CHECK (note <> 'qwzx 2') NOT VALID")
        failed = ada.request("POST", f"/sessions/{one}/notes", json={"note": "qwzx 2", "clientRequestId": "2"})
        installation.sql("ALTER TABLE notes DROP CONSTRAINT breaks")
    assert (failed.status_code, failed.json()["code"]) == (500, "INTERNAL_ERROR")
    assert failed.headers["x-request-id"] in failed.json()["message"]
    assert "CheckViolation" in {line.get("error") for line in log_lines(api)}
    written = api.log.read_text() + installation.indexer.log.read_text() + failed.text
    assert "qwzx" not in written
    assert ada.key not in written


def test_metrics_count_latency_and_restarts_and_name_no_project(installation, ada):
    def readings():
        return [
            metric(installation, "backscroll_request_seconds_count", operation="list_sessions", status="409"),
            metric(installation, "backscroll_traversal_restarts_total", reason="set_changed"),
        ]

    one, _ = ada.publish(session("one", "kelp"), session("two", "kelp"))
    cursor, before = ada.list(limit=1)["nextCursor"], readings()
    ada.delete(one)
    failure(ada.try_list(cursor=cursor), 409, reason="set_changed")
    assert readings() == [reading + 1 for reading in before]
    assert metric(installation, "backscroll_index_serving") == 1
    assert ada.project.id not in installation.http.get("/metrics").text


def test_an_unknown_path_is_a_404_in_the_one_shape(installation):
    failure(installation.http.get("/api/v1/nothing"), 404)
