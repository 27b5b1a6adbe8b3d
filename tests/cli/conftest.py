import pytest

from backscroll.client import Client
from tests.cli.shell import Shell


@pytest.fixture
def key(project):
    return project.key("ana", operator=True)


@pytest.fixture
def client(installation, key):
    with Client(installation.url, key) as client:
        yield client


@pytest.fixture
def shell(installation, key, tmp_path):
    return Shell(BACKSCROLL_URL=installation.url, BACKSCROLL_KEY=key, BACKSCROLL_DATA=str(tmp_path))
