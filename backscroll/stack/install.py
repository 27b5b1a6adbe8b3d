"""Install programs from conda-forge into a cache that all data folders share. No conda is needed."""

import hashlib
import subprocess
import sys
from pathlib import Path

import platformdirs

from backscroll.errors import ExitCode, Problem
from backscroll.stack.account import is_root
from backscroll.stack.folders import PUBLIC, own_folder
from backscroll.stack.process import run_to_end
from backscroll.stack.settings import StackSettings, read_settings

# Root's own cache is under /root, which is closed to the servers' account.
ROOT_CACHE = Path("/var/cache/backscroll")
# Packages have their prefix written into them, so it cannot be built aside and renamed when whole.
FINISHED = ".installed"


def install(name: str, *specs: str) -> Path:
    """Return a prefix that holds the packages `specs`, downloading them the first time."""
    default = ROOT_CACHE if is_root() else platformdirs.user_cache_path("backscroll")
    cache = own_folder((read_settings(StackSettings).cache or default).expanduser().resolve(), PUBLIC)
    prefix = cache / f"{name}-{hashlib.sha256(repr(sorted(specs)).encode()).hexdigest()[:8]}"
    if not (prefix / FINISHED).exists():
        # In a process of its own, which gives its memory back and can be ended in the middle of anything.
        command = [sys.executable, "-P", "-m", "backscroll.stack.download", str(prefix), *specs]
        download = run_to_end(command, stdout=subprocess.PIPE, umask=0o022)
        if download.returncode:
            cause = " ".join(download.stdout.split()) or "the installer failed"
            raise Problem(
                f"Could not download {name}: {cause}. Check the network and the free disk space and try again, "
                "or name your own servers in BACKSCROLL_DATABASE_URL and BACKSCROLL_OPENSEARCH_URL.",
                ExitCode.UNAVAILABLE,
            )
    return prefix
