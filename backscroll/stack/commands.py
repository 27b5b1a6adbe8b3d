"""Backscroll's own server commands, run as children of `up` just as a deployment would run them."""

import os
import sys
from pathlib import Path
from subprocess import PIPE

from backscroll.errors import Problem
from backscroll.stack.loopback import HOST, answers
from backscroll.stack.process import Process, run_to_end
from backscroll.stack.servers import Servers

# Without -P, a `service` or `indexer` folder in the working directory would be imported in place of ours.
BACKSCROLL = (sys.executable, "-P", "-m", "backscroll")


def _environment(servers: Servers) -> dict[str, str]:
    return {
        **os.environ,
        "BACKSCROLL_DATABASE_URL": servers.database_url,
        "BACKSCROLL_OPENSEARCH_URL": servers.opensearch_url,
    }


def run_command(servers: Servers, *arguments: str) -> str:
    """Run a command to its end and return what it printed."""
    done = run_to_end([*BACKSCROLL, *arguments], env=_environment(servers), stdout=PIPE, stderr=PIPE)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("backscroll: ")
        raise Problem(f"`backscroll {arguments[0]}` failed: {cause}")
    return done.stdout.strip()


class Api(Process):
    def __init__(self, folder: Path, servers: Servers, port: int) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}"
        command = [*BACKSCROLL, "serve", "--host", HOST, "--port", str(port)]
        super().__init__("api", command, folder, env=_environment(servers))

    def is_ready(self) -> bool:
        return answers(self.port, "/healthz")

    def can_search(self) -> bool:
        return answers(self.port, "/readyz")


class Indexer(Process):
    def __init__(self, folder: Path, servers: Servers) -> None:
        super().__init__("indexer", [*BACKSCROLL, "indexer"], folder, env=_environment(servers))


class Watcher(Process):
    """Imports the coding agents' folders, and goes on following them."""

    def __init__(self, folder: Path) -> None:
        # It takes the saved credentials. These two may name another server, which must not get the user's logs.
        env = {name: value for name, value in os.environ.items() if name not in ("BACKSCROLL_URL", "BACKSCROLL_KEY")}
        super().__init__("watcher", [*BACKSCROLL, "import", "--watch", "--yes"], folder, env=env)
