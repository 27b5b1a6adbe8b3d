import os
import subprocess
import sys

import pytest

from backscroll.client import Client


@pytest.fixture
def connect(installation, project):
    """Makes clients for members of the test's project."""
    clients = []

    def connect(member, **rights):
        clients.append(Client(installation.url, project.key(member, **rights)))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def ada(connect):
    """Importers work through the typed client, so here ada is one."""
    return connect("ada")


@pytest.fixture
def command(installation, project, tmp_path):
    """Runs `backscroll` as ada."""
    variables = {
        "BACKSCROLL_URL": installation.url,
        "BACKSCROLL_KEY": project.key("ada"),
        "BACKSCROLL_DATA": str(tmp_path / "data"),
    }

    def command(*arguments, input=None):
        line = [sys.executable, "-m", "backscroll", *map(str, arguments)]
        return subprocess.run(
            line, env=os.environ | variables, input=input, capture_output=True, encoding="utf-8", timeout=120
        )

    return command
