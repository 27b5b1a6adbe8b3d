"""Who runs the servers. Neither runs as root, so root hands them to an account that does nothing else."""

import os
import pwd
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from backscroll.errors import Problem
from backscroll.stack import launch
from backscroll.stack.settings import StackSettings, read_settings

OWN_ACCOUNT = "backscroll"
_ADD_ACCOUNT = (
    *("/usr/sbin/useradd", "--system", "--user-group", "--no-create-home", "--home-dir=/nonexistent"),
    *("--shell=/usr/sbin/nologin", "--comment=Backscroll servers", OWN_ACCOUNT),
)


def is_root() -> bool:
    return os.geteuid() == 0


def server_user() -> pwd.struct_passwd:
    """The account that root runs the servers as: the one that is named, or else our own, created on first use."""
    named = read_settings(StackSettings).server_user
    with suppress(KeyError):
        return pwd.getpwnam(named or OWN_ACCOUNT)
    if named:
        raise Problem(f"There is no user {named!r} to run the servers as. Name one in BACKSCROLL_SERVER_USER.")
    with suppress(OSError):
        subprocess.run(_ADD_ACCOUNT)  # This fails if another run has just created it, which serves as well.
    try:
        return pwd.getpwnam(OWN_ACCOUNT)
    except KeyError:
        raise Problem(
            f"Could not create the account {OWN_ACCOUNT!r} for the servers. Name one in BACKSCROLL_SERVER_USER."
        ) from None


def server_launcher(*folders: Path) -> list[str]:
    """What to put before a command, so that it runs as the servers' account and can enter `folders`."""
    if not is_root():
        return []
    name = server_user().pw_name
    launcher = [sys.executable, "-I", "-S", launch.__file__, name, *map(str, folders), "--"]
    trial = subprocess.run([*launcher, "true"], stderr=subprocess.PIPE, text=True)
    if trial.returncode:
        raise Problem(
            f"The servers run as {name}, who cannot reach their files ({trial.stderr.strip()}). "
            "Name folders that this user can enter in BACKSCROLL_DATA and BACKSCROLL_CACHE."
        )
    sys.stderr.write(trial.stderr)
    return launcher


def hand_over(path: Path) -> Path:
    """Give the servers a file or a folder, with all in it that has the same owner. Links are not followed."""
    if is_root() and (owner := path.lstat().st_uid) != (user := server_user()).pw_uid:
        # A folder changes hands after its contents, so a run that is interrupted here starts again.
        subprocess.run(["chown", "-RP", f"--from={owner}", f"{user.pw_uid}:{user.pw_gid}", path], check=True)
    return path
