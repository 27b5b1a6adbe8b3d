"""`compose.yaml` is never started here, so it is held to the settings of the servers that are."""

from pathlib import Path

import yaml

from backscroll.stack import opensearch

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())["services"]


def test_opensearch_has_the_watermarks_and_threads_of_the_private_one():
    tuning = {
        name: str(value)
        for name, value in opensearch.SETTINGS.items()
        if name.startswith(("cluster.routing", "thread"))
    }
    assert len(tuning) == 4
    assert tuning.items() <= SERVICES["opensearch"]["environment"].items()


def test_opensearch_records_no_queries():
    environment = SERVICES["opensearch"]["environment"]
    for measure in ("latency", "cpu", "memory"):
        assert environment[f"search.insights.top_queries.{measure}.enabled"] == "false"


def test_only_the_api_is_published_and_the_stores_have_no_way_out():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert SERVICES["postgres"]["networks"] == SERVICES["opensearch"]["networks"] == ["stores"]
