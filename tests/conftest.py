import os
import signal
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

from tests import harness

LAYOUT = {"shards": "BACKSCROLL_TEST_SHARDS", "replicas": "BACKSCROLL_TEST_REPLICAS"}

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Parallel workers share one pair of servers, which they find in the environment that they inherit."""
    if session.config.getoption("numprocesses", None):
        stack = ExitStack()
        session.config.add_cleanup(stack.close)
        urls = stack.enter_context(harness.servers(Path(stack.enter_context(TemporaryDirectory())) / "servers"))
        os.environ["BACKSCROLL_TEST_DATABASE_URL"], os.environ["BACKSCROLL_TEST_OPENSEARCH_URL"] = urls


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with harness.servers(tmp_path_factory.mktemp("servers")) as urls:
        yield urls


@pytest.fixture(scope="session")
def installation(servers, tmp_path_factory):
    """Shared by most tests, which keep apart by having a project each."""
    layout = {name: os.environ[variable] for name, variable in LAYOUT.items() if variable in os.environ}
    with harness.Installation(*servers, tmp_path_factory.mktemp("installation"), **layout) as running:
        yield running


@pytest.fixture
def project(installation):
    return installation.project()


@pytest.fixture
def ada(project):
    return project.member("ada", operator=True)


@pytest.fixture
def bob(project):
    return project.member("bob", operator=True)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return folder
