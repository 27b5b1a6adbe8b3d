"""nDCG@10 by words alone, as `backscroll eval` reports it. Embedding QMSum would take the suite's whole time."""

from pathlib import Path

import pytest

from tests.cli.shell import Shell


def ndcg(installation, folder):
    shell = Shell(**installation.env | {"BACKSCROLL_URL": installation.url})
    return shell.json("eval", folder, "--depth", 10)["metrics"]["nDCG@10"]


def test_short_chats_are_ranked_above_the_floor(installation):
    assert ndcg(installation, Path(__file__).parent / "collection") >= 0.94


@pytest.mark.parametrize(("name", "floor"), [("qmsum", 0.72), ("vcsum-zh", 0.79)])
def test_public_collections_are_ranked_above_their_floors(installation, shared, name, floor):
    assert ndcg(installation, shared / "data" / "relevance" / name) >= floor
