"""How `status`, `admin` and the other server commands find the servers of a running `backscroll up`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backscroll.credentials import data_folder
from backscroll.errors import Problem
from backscroll.stack.claim import is_claimed
from backscroll.stack.folders import own_folder, run_folder, write_private
from backscroll.stack.settings import StackSettings, read_settings
from service.settings import Settings

URLS = {"database_url", "opensearch_url"}


def server_settings() -> Settings:
    """The settings from the environment. An absent URL is that of the server which `up` is using."""
    urls = read_settings(StackSettings).model_dump(include=URLS, exclude_none=True)
    if missing := URLS - urls.keys():
        folder = data_folder()
        if not (running := announced_urls(folder)):
            names = " and ".join(f"BACKSCROLL_{name.upper()}" for name in sorted(missing))
            raise Problem(f"Backscroll is not running on {folder}. Start it with `backscroll up`, or set {names}.")
        urls = running | urls
    return read_settings(Settings, **urls)


def announced_urls(folder: Path) -> dict[str, str]:
    """The URLs that `up` is using, by the name of their setting. There are none unless it runs."""
    # A killed run leaves its file behind, and those ports may be anybody's by now.
    if not (_file(folder).exists() and is_claimed(folder)):
        return {}
    own_folder(run_folder(folder))
    return dict(json.loads(_file(folder).read_bytes()))


@contextmanager
def announced(folder: Path, database_url: str, opensearch_url: str) -> Iterator[None]:
    write_private(_file(folder), json.dumps({"database_url": database_url, "opensearch_url": opensearch_url}).encode())
    try:
        yield
    finally:
        _file(folder).unlink(missing_ok=True)


def _file(folder: Path) -> Path:
    return run_folder(folder) / "addresses.json"
