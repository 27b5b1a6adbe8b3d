"""How root starts a server: `python launch.py USER FOLDER... -- COMMAND...` becomes COMMAND, run as USER.

USER must be able to enter each FOLDER, even one beneath a closed folder such as `/root`. So the server gets a mount
namespace of its own, in which the closed folder is empty but for the way to FOLDER, as with systemd's
`ProtectHome=tmpfs` and `BindPaths`. Nothing changes for any other process. An ordinary container forbids mounts, and
there USER is given the right to pass through the closed folders, in their access control lists.

COMMAND starts in the last FOLDER. This file imports nothing of Backscroll, so that it starts at once.
"""

import ctypes
import errno
import os
import pwd
import stat
import struct
import sys
from pathlib import Path

# From <sched.h> and <sys/mount.h>.
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000

# From <linux/posix_acl_xattr.h>: a version, then entries of a tag, permissions and an id, sorted by tag and id.
ACL_ATTRIBUTE = "system.posix_acl_access"
ACL_VERSION = struct.pack("<I", 2)
ACL_ENTRY = struct.Struct("<HHI")
OWNER, NAMED_USER, GROUP, MASK, OTHERS = 1, 2, 4, 16, 32
NO_ID = 0xFFFFFFFF


def main(user_name: str, *arguments: str) -> None:
    user = pwd.getpwnam(user_name)
    split = arguments.index("--")
    folders, command = [Path(folder) for folder in arguments[:split]], arguments[split + 1 :]
    os.setgroups([])
    os.setgid(user.pw_gid)
    if closed := {folder: parents for folder in folders if (parents := closed_parents(folder, user.pw_uid))}:
        try:
            enter_own_namespace()
        except PermissionError:
            for parent in {parent for parents in closed.values() for parent in parents}:
                let_pass(parent, user.pw_uid)
        else:
            mount_through({folder: parents[0] for folder, parents in closed.items()})
    os.setuid(user.pw_uid)
    for folder in folders:
        os.chdir(folder)
    os.execvp(command[0], command)


def closed_parents(folder: Path, uid: int) -> list[Path]:
    """The parents that the user cannot get into, outermost first. Asking as that user takes in access lists."""
    os.seteuid(uid)
    try:
        return [parent for parent in reversed(folder.parents) if not os.access(parent, os.X_OK, effective_ids=True)]
    finally:
        os.seteuid(0)


def enter_own_namespace() -> None:
    _libc("unshare", CLONE_NEWNS)
    _mount("none", Path("/"), MS_REC | MS_SLAVE)  # or our mounts would show outside


def mount_through(closed_parent_of: dict[Path, Path]) -> None:
    """Cover each closed parent with an empty file system, and mount its folder back at the same path."""
    handles = {folder: os.open(folder, os.O_RDONLY) for folder in closed_parent_of}
    for parent in set(closed_parent_of.values()):
        _mount("tmpfs", parent, options=b"mode=755")
    umask = os.umask(0o022)
    for folder, handle in handles.items():
        folder.mkdir(parents=True, exist_ok=True)
        _mount(f"/proc/self/fd/{handle}", folder, MS_BIND | MS_REC)
    os.umask(umask)


def let_pass(folder: Path, uid: int) -> None:
    """Do `setfacl -m user:UID:x`, which containers seldom have, and widen nobody else's rights."""
    mode = folder.stat().st_mode
    if mode & stat.S_IXOTH:
        return
    mask = mode >> 3 & 7
    try:
        entries = ACL_ENTRY.iter_unpack(os.getxattr(folder, ACL_ATTRIBUTE)[len(ACL_VERSION) :])
        rights = {(tag, id_): bits if tag in (OWNER, OTHERS) else bits & mask for tag, bits, id_ in entries}
    except OSError as error:
        if error.errno != errno.ENODATA:
            raise
        rights = {(OWNER, NO_ID): mode >> 6 & 7, (GROUP, NO_ID): mask, (OTHERS, NO_ID): mode & 7}
    rights |= {(NAMED_USER, uid): os.X_OK, (MASK, NO_ID): mask | os.X_OK}
    packed = b"".join(ACL_ENTRY.pack(tag, bits, id_) for (tag, id_), bits in sorted(rights.items()))
    os.setxattr(folder, ACL_ATTRIBUTE, ACL_VERSION + packed)
    print(f"The servers' account may now pass through {folder}, but not list it.", file=sys.stderr)


def _mount(source: str, target: Path, flags: int = 0, options: bytes | None = None) -> None:
    _libc("mount", source.encode(), bytes(target), b"tmpfs", ctypes.c_ulong(flags), options)


def _libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
