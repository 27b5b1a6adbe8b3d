"""nDCG@10 under default settings, as `backscroll eval` reports it."""

from pathlib import Path

import pytest

from tests import harness
from tests.cli.shell import Shell


@pytest.fixture(scope="module")
def installation(servers, tmp_path_factory):
    """Past 64 projects some share their word statistics, and other tests' text would move these scores."""
    with harness.Installation(*servers, tmp_path_factory.mktemp("installation")) as running:
        yield running


def ndcg(installation, folder):
    shell = Shell(**installation.env | {"BACKSCROLL_URL": installation.url})
    return shell.json("eval", folder, "--depth", 10)["metrics"]["nDCG@10"]


def test_short_chats_are_ranked_above_the_floor(installation):
    assert ndcg(installation, Path(__file__).parent / "collection") >= 0.94


@pytest.mark.parametrize(("name", "floor"), [("qmsum", 0.72), ("vcsum-zh", 0.78)])
def test_public_collections_are_ranked_above_their_floors(installation, shared, name, floor):
    assert ndcg(installation, shared / "data" / "relevance" / name) >= floor
