"""The cases in `cases/`: each stands for a kind of input that other tools miss."""

import json
from pathlib import Path

import pytest

from tests.harness import source_ids

FILES = sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_matching_case_holds(ada, case):
    sessions = [{"chatSessionId": one.pop("id"), **one} for one in case["sessions"]]
    ada.call("POST", "/publications", content=json.dumps({"sessions": sessions}))
    page = ada.search(**case["params"])

    if "hits" in case:
        assert sorted(source_ids(page)) == case["hits"]
    if "first" in case:
        assert source_ids(page)[0] == case["first"]
    assert page["matchMode"] == case.get("matchMode", page["matchMode"])
    if page["scope"] == "transcripts":
        assert all(item["match"]["highlights"] for item in page["items"])
