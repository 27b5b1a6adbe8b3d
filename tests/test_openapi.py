"""Schemathesis sends what the OpenAPI document allows, and what it does not. Every answer must be in that document."""

import re

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from service.app import create_app
from tests.harness import session

CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
OPERATIONS = [(method.upper(), path) for path, methods in create_app().openapi()["paths"].items() for method in methods]
MESSAGE = {"role": "user", "content": "deploy failed"}
quick = settings(max_examples=40, phases=[Phase.generate], report_multiple_bugs=False)


@pytest.fixture(scope="module")
def document(installation):
    loaded = schemathesis.openapi.from_dict(installation.http.get("/openapi.json").json())
    loaded.config.update(base_url=installation.url)
    return loaded


@pytest.fixture
def real(ada):
    """Values that lead past a 400 or a 404, which generated ones hardly ever do."""
    ids = ada.publish(
        session("one", "deploy failed", "roll it back", title="Deploy", context={"participants": ["ada"]}),
        session("two", "deploy again", sourceType="scenario", parentRef={"kind": "scenario", "scenarioId": "s"}),
    )
    ada.note(ids[0], "a note")
    ada.catch_up()
    root = ada.call("POST", "/sessions", json={"chatSessionId": "root"})["id"]
    search = {"q": "deploy", "scope": "transcripts", "limit": 1}
    return {
        "id": [*ids, root],
        "list_sessions": [{}, search, search | {"cursor": ada.list(**search)["nextCursor"]}, {"q": "deploy"}],
        "read_session": [{}, {"after": ada.read(ids[0], limit=1)["pageNextAfter"]}],
        "import_history": [{"total": 1, "messages": [MESSAGE]}],
        "publish": [{"sessions": [session("three", MESSAGE)]}],
        "register_root": [{"chatSessionId": "another"}],
        "change_session": [{"title": "Renamed"}],
        "record_note": [{"note": "seen", "clientRequestId": "two"}],
        "count_sessions": [{"by": "model"}, {"by": "week", "q": "deploy"}],
        "list_matches": [{"q": "deploy"}],
        "change_sessions": [{"ids": ids, "addTags": ["seen"]}],
        "redact": [{"text": "roll"}],
        "sign_in": [{"ticket": ada.project.key("ada", ticket=True)}],
    }


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_no_request_gets_a_500_or_an_answer_outside_the_document(document, ada, real, method, path):
    operation = document[path][method]
    samples = real.get(operation.definition.raw["operationId"], [{}])
    statuses = set()

    def send(case, session_id):
        known = {"projectId": ada.project.id, "id": session_id, "tag": None}
        given = {"tag": "seen"} | (case.path_parameters or {})
        case.path_parameters = {name: known[name] or given[name] for name in known if f"{{{name}}}" in path}
        # A sequence above the head is a documented 503, but only after a wait of 10 s.
        if str((case.query or {}).get("minSequence")).isdecimal():
            case.query["minSequence"] = 1
        response = case.call(headers={"authorization": f"Bearer {ada.key}"})
        case.validate_response(response, checks=CHECKS)
        assert response.status_code < 500 or "meaning is turned off" in response.text  # Another documented 503.
        statuses.add(response.status_code)

    @quick
    @given(case=st.one_of([operation.as_strategy(mode) for mode in GenerationMode]), data=st.data())
    def send_generated(case, data):
        if method == "GET" and case.query and data.draw(st.booleans()):
            # One generated parameter in a sound request gets further than many at once.
            name = data.draw(st.sampled_from(sorted(case.query)))
            case.query = data.draw(st.sampled_from(samples)) | {name: case.query[name]}
        send(case, data.draw(st.sampled_from([*real["id"], None])))

    for sample in samples:
        sent = {"body": sample, "media_type": "application/json"} if operation.body else {"query": sample}
        for session_id in real["id"]:
            send(operation.Case(**sent), session_id)
    send_generated()
    assert 200 in statuses


def test_the_interactive_page_loads_nothing_from_another_host(installation):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', installation.http.get("/docs").text)
    assert len(addresses) >= 2
    assert all(address.startswith("/docs/") and installation.http.get(address).is_success for address in addresses)
