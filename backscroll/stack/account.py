"""Who runs the servers. Neither runs as root, so root hands them to an unprivileged account."""

import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from backscroll.errors import Problem
from backscroll.stack.settings import StackSettings, read_settings


def is_root() -> bool:
    return os.geteuid() == 0


def server_user() -> pwd.struct_passwd:
    """The account that root runs the servers as."""
    name = read_settings(StackSettings).server_user
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise Problem(f"There is no user {name!r} to run the servers as. Name one in BACKSCROLL_SERVER_USER.") from None


def as_server_user() -> dict[str, Any]:
    """The arguments that make `subprocess` drop root."""
    if not is_root():
        return {}
    user = server_user()
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def hand_over(path: Path) -> Path:
    """Let the servers own a file or a folder, but not what is already in it."""
    if is_root():
        user = server_user()
        os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    return path


def servers_can_reach(folder: Path) -> bool:
    # Asking as that user takes in every parent, group and access list.
    return not is_root() or subprocess.run(["test", "-x", folder], cwd="/", **as_server_user()).returncode == 0
