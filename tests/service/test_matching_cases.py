"""The shared matching cases: each stands for a kind of input that other tools miss."""

import json
from pathlib import Path

import pytest

from tests.harness import source_ids

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases" / "matching.jsonl"
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="the matching cases are not in ../shared"))


@pytest.mark.parametrize(
    "case",
    [json.loads(line) for line in CASES.read_text().splitlines()] if CASES.exists() else [ABSENT],
    ids=lambda case: case and case["name"],
)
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
