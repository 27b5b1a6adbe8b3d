"""Builds `PasswordPlugin.java`, since conda-forge's OpenSearch comes without the security plugin."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from backscroll.errors import Problem
from backscroll.stack.folders import PUBLIC, own_folder
from backscroll.stack.process import run_to_end, server_environment

SOURCE = Path(__file__).with_name("PasswordPlugin.java")
DESCRIPTOR = """\
name=backscroll-password
description=Asks for the installation's password on both ports
classname=backscroll.PasswordPlugin
version=1
java.version=21
opensearch.version={version}
"""


def home_with_plugin(prefix: Path) -> Path:
    """Return an OpenSearch home that has the plugin, building it the first time.

    It links to the package's own home, which stays as it is: other releases may be running from it.
    """
    home = prefix / f"libexec/opensearch-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:8]}"
    with FileLock(prefix / "plugin.lock", mode=0o600):
        if not home.exists():
            draft = home.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            _build(prefix, own_folder(draft, PUBLIC))
            draft.rename(home)
    return home


def _build(prefix: Path, home: Path) -> None:
    for part in ("agent", "bin", "lib", "modules"):
        (home / part).symlink_to(f"../opensearch/{part}")
    plugin = own_folder(own_folder(home / "plugins", PUBLIC) / "backscroll-password", PUBLIC)
    tools = prefix / "lib/jvm/bin"
    for command in (
        [f"{tools}/javac", "-proc:none", "-cp", "lib/*", "-d", "classes", str(SOURCE)],
        [f"{tools}/jar", "--create", "--file", str(plugin / "plugin.jar"), "-C", "classes", "."],
    ):
        done = run_to_end(command, cwd=home, env=server_environment(), stderr=subprocess.PIPE, umask=0o022)
        if done.returncode:
            raise Problem(f"Could not build OpenSearch's password plugin: {done.stderr}")
    version = next(home.glob("lib/opensearch-core-*.jar")).stem.split("-")[2]
    descriptor = plugin / "plugin-descriptor.properties"
    descriptor.write_text(DESCRIPTOR.format(version=version))
    for file in plugin.iterdir():
        file.chmod(0o644)
