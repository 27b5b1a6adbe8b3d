"""Folders that other local users can neither read nor prepare for us."""

import os
import secrets
from pathlib import Path

from backscroll.errors import Problem

PRIVATE = 0o700
PASSABLE = 0o711
PUBLIC = 0o755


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


def saved_password(folder: Path) -> str:
    """The password of the server whose files are in `folder`, generated on first use. It needs no escaping in a URL."""
    file = folder / "password"
    if not file.exists():
        write_private(file, secrets.token_urlsafe(24).encode())
    return file.read_text()
