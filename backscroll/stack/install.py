"""Install programs from conda-forge into a cache that all data folders share. No conda is needed."""

import asyncio
import hashlib
import os
import shutil
from pathlib import Path

import platformdirs
from filelock import AcquireReturnProxy, FileLock, Timeout
from rich.console import Console

from backscroll.errors import Problem
from backscroll.stack.account import is_root, server_user, servers_can_reach
from backscroll.stack.folders import PUBLIC, own_folder
from backscroll.stack.settings import StackSettings, read_settings

# Root's own cache is under /root, where the servers could not run their programs.
ROOT_CACHE = Path("/var/cache/backscroll")


def install(name: str, *specs: str) -> Path:
    """Return a prefix that holds the packages `specs`, downloading them the first time."""
    settings = read_settings(StackSettings)
    default = ROOT_CACHE if is_root() else platformdirs.user_cache_path("backscroll")
    cache = own_folder((settings.cache or default).absolute(), PUBLIC)
    if not servers_can_reach(cache):
        raise Problem(f"The servers run as {server_user().pw_name}, who cannot reach {cache}. Change BACKSCROLL_CACHE.")

    prefix = cache / f"{name}-{hashlib.sha256(repr(sorted(specs)).encode()).hexdigest()[:8]}"
    # Packages have their prefix written into them, so it cannot be built aside and renamed when whole.
    finished = prefix / ".installed"
    if finished.exists():
        return prefix

    console = Console(stderr=True)
    with _wait_for_turn(cache, console):
        if not finished.exists():
            from backscroll.stack.download import download  # rattler is large, and needed only once

            shutil.rmtree(prefix, ignore_errors=True)
            umask = os.umask(0o022)
            try:
                asyncio.run(download(name, specs, settings.conda_channel, prefix, cache / "downloads", console))
            finally:
                os.umask(umask)
            finished.touch()
    return prefix


def _wait_for_turn(cache: Path, console: Console) -> AcquireReturnProxy:
    lock = FileLock(cache / "install.lock", mode=0o600)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        console.print("Waiting for another Backscroll to finish its download")
        return lock.acquire()
