"""Brings back the server files that release 0.1 kept outside the data folder.

Run as root, it moved `postgres/` and `opensearch/` into `/var/lib/backscroll`, and left a link such as `postgres.moved`
beside the place of each. They stayed there after a crash, and for good if that was another file system.
"""

import errno
import os
import shutil
from pathlib import Path

import psutil

from backscroll.errors import Problem

OUTSIDE = Path("/var/lib/backscroll")


def bring_back(folder: Path) -> None:
    """Return the files of `folder`, if they were moved. It can be interrupted at any point and called again."""
    link = folder.with_suffix(".moved")
    if not link.is_symlink():
        return
    moved = link.readlink()
    if moved.parent != OUTSIDE:
        raise Problem(f"{link} does not lead to a folder of this installation.")
    copy, copied = folder.with_suffix(".copy"), moved.with_suffix(".copied")

    if moved.exists():
        if _is_in_use(moved):
            raise Problem(f"{link} leads to {moved}, which another Backscroll is running on. Stop that one first.")
        try:
            moved.rename(folder)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(moved, copy, symlinks=True)
            os.sync()
            moved.rename(copied)  # From here on, the copy is the one that counts.
    if copied.exists():
        if copy.exists():
            copy.rename(folder)
        shutil.rmtree(copied)

    if not any(folder.glob("*")):
        raise Problem(f"The files of {folder} were in {moved}, which is gone. Put it back, or delete {link}.")
    link.unlink()


def _is_in_use(folder: Path) -> bool:
    """A copy of a data folder has the same links as its original, whose servers may still be running."""
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    return any(f"{folder}/" in argument for command in commands for argument in command)
