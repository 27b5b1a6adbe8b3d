"""A whole installation on this machine, from its start to its stop."""

import os
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from backscroll import credentials
from backscroll.cli.terminal import tell
from backscroll.client import Client
from backscroll.demo import SEARCHES, publish_demo
from backscroll.errors import ExitCode, Problem
from backscroll.importers.discovery import agent_folders
from backscroll.stack.claim import claimed
from backscroll.stack.commands import Api, Indexer, Watcher, run_command
from backscroll.stack.loopback import HOST, available
from backscroll.stack.owner import save_credentials, sign_in_link, working_credentials
from backscroll.stack.process import START_SECONDS, Process, wait_until
from backscroll.stack.servers import starting_servers
from backscroll.stack.settings import StackSettings, read_settings
from backscroll.stack.supervisor import keep_running, until_signalled

_QUIET_SECONDS = 10


def run(port: int, *, demo: bool, watch: bool) -> None:
    settings = read_settings(StackSettings)
    folder = credentials.data_folder()
    try:
        with until_signalled(), claimed(folder), ExitStack() as stack:
            port = available(HOST, port)  # only now, since a killed run's API may have held it
            tell(f"Starting Backscroll on {folder}")
            servers = stack.enter_context(starting_servers(folder, settings.database_url, settings.opensearch_url))
            api, indexer = Api(folder, servers, port), Indexer(folder, servers)
            stack.callback(indexer.stop)

            # OpenSearch is slow to start, and none of this needs it. It also comes before /readyz can be 200,
            # so whoever waits for that finds the credentials and the demo in place.
            if servers.postgres:
                servers.postgres.wait_until_ready()
            run_command(servers, "migrate")
            saved = save_credentials(servers, api.url)
            stack.enter_context(api)
            owner, identity = working_credentials(servers, saved)
            client = stack.enter_context(Client(owner.url, owner.key))
            sequence = publish_demo(client) if demo else 0
            link = sign_in_link(servers, api.url, identity)

            if servers.opensearch:
                servers.opensearch.wait_until_ready()
            indexer.start()
            _wait_for_search(api, indexer)
            client.wait_until_searchable(sequence)
            processes: list[Process] = [*servers.private, api, indexer]
            if watch and not agent_folders():
                tell("No coding agent's logs are in their usual places, so there is nothing to watch.")
            elif watch:
                processes.append(watcher := stack.enter_context(Watcher(folder)))
                tell(f"Following your coding agents' folders. {watcher.log} says what is imported.")
            _welcome(api.url, link, folder, demo)
            keep_running(processes, tell)
    except OSError as error:
        raise Problem(f"Cannot run on {folder}: {error}") from error


def _wait_for_search(api: Api, indexer: Indexer) -> None:
    def settled() -> bool:
        return api.can_search() or not (api.running and indexer.running)

    if not wait_until(settled, _QUIET_SECONDS):
        tell(f"Waiting for OpenSearch and its index. {indexer.log} says how that goes.")
        wait_until(settled, START_SECONDS)
    if not api.can_search():
        raise Problem(f"The index did not become searchable. See {indexer.log}", ExitCode.UNAVAILABLE)


def _welcome(url: str, link: str, folder: Path, demo: bool) -> None:
    command = _how_to_call_us()
    examples = [f"search {words}" for words in SEARCHES] if demo else ["import PATH", "search WORDS"]
    lines = [
        "",
        f"Backscroll is ready at {url}",
        "",
        "Open it in a browser, signed in (this link works once):",
        f"  {link}",
        "",
        "Or try, in another terminal:",
        *(f"  {command} {example}" for example in [*examples, "--help"]),
        "",
        f"Your key is in {credentials.path()}, and the logs are in {folder / 'logs'}.",
        "Press Ctrl-C to stop.",
    ]
    print("\n".join(lines), flush=True)


def _how_to_call_us() -> str:
    """A command that works in a new terminal, where no environment may be active."""
    script = Path(sys.executable).with_name("backscroll")
    if shutil.which("backscroll") == str(script):
        command = "backscroll"
    else:
        command = shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "backscroll"])
    if os.environ.get("BACKSCROLL_DATA"):
        return f"BACKSCROLL_DATA={shlex.quote(str(credentials.data_folder()))} {command}"
    return command
