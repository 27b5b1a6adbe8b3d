import pytest

from tests import harness


@pytest.fixture(scope="module")
def installation(servers, tmp_path_factory):
    """These tests stop the indexer and damage the index, so each file has an installation of its own."""
    with harness.Installation(*servers, tmp_path_factory.mktemp("installation")) as running:
        yield running
