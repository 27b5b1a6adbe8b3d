"""Folders that other local users can neither read nor prepare for us."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backscroll.errors import Problem
from backscroll.stack.account import is_root, server_user, servers_can_reach

PRIVATE = 0o700
PASSABLE = 0o711
PUBLIC = 0o755

STAND_INS = Path("/var/lib/backscroll")


def run_folder(folder: Path) -> Path:
    """Where a run keeps its lock, its addresses and the records of its processes."""
    return folder / "run"


def own_folder(path: Path, mode: int = PRIVATE) -> Path:
    """Create a folder, or accept an existing one that only we can have written to. Its mode is then left alone."""
    try:
        path.mkdir(mode, parents=True)
        path.chmod(mode)  # whatever the umask
    except FileExistsError:
        found = path.stat()
        if not path.is_dir() or {found.st_uid, path.lstat().st_uid} != {os.geteuid()} or found.st_mode & 0o022:
            raise Problem(f"{path} must be a folder that you own and that nobody else can write to.") from None
    return path


def write_private(path: Path, content: bytes) -> Path:
    """Replace a file in one step with one that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return draft.replace(path)


@contextmanager
def reachable(folder: Path) -> Iterator[Path]:
    """Yield `folder` at a path that the servers can reach.

    Root's servers cannot enter `/root`, and opening it up is not ours to do. Such a folder is renamed into
    `STAND_INS` for the time being and back afterwards, so that a stopped installation can be copied or deleted as one
    folder. A link beside it, made before the move and removed after the return, finds it again after a crash.
    """
    folder = own_folder(folder.absolute(), PASSABLE)
    link = folder.with_name(f"{folder.name}.moved")
    if not link.exists():
        if servers_can_reach(folder):
            yield folder
            return
        link.unlink(missing_ok=True)
        link.symlink_to(own_folder(STAND_INS, PASSABLE) / secrets.token_hex(8))
        if not _rename(folder, link.readlink()):
            _start_on_other_disk(folder, link.readlink())
    stand_in = link.readlink()
    if not is_root() or stand_in.parent != STAND_INS:
        raise Problem(f"{link} does not lead to a folder of this installation.")
    try:
        yield stand_in
    finally:
        if _rename(stand_in, folder):
            link.unlink()


def _rename(source: Path, target: Path) -> bool:
    """False if the two are on different file systems, where a move could be cut short."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True


def _start_on_other_disk(folder: Path, stand_in: Path) -> None:
    if any(folder.iterdir()):
        raise Problem(
            f"The servers run as {server_user().pw_name}, who cannot reach {folder}. "
            "Move the data folder to a place that this user can enter, and name it in BACKSCROLL_DATA."
        )
    own_folder(stand_in, PASSABLE)
