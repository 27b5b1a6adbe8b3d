"""A private Postgres: on loopback, behind a generated password."""

import secrets
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from backscroll.errors import Problem
from backscroll.stack.account import hand_over, server_launcher
from backscroll.stack.folders import PASSABLE, own_folder, saved_password, write_private
from backscroll.stack.install import install
from backscroll.stack.loopback import HOST, free_port
from backscroll.stack.process import STOP_SECONDS, Process, is_alive, run_to_end, server_environment, wait_until

# A data folder does not open under another major version.
PACKAGES = ("postgresql 18.*", "pgvector 0.8.*")
USER = "backscroll"
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "fsync": "on",
    "jit": "off",
    "max_connections": "200",
    "shared_buffers": "512MB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
    # The default details of an error quote the failing row, and so the text of a transcript.
    "log_error_verbosity": "terse",
}


def programs() -> Path:
    """The folder of Postgres's programs, which the first call downloads."""
    return install("postgres", *PACKAGES) / "bin"


class Postgres(Process):
    """The server whose files are in `folder`."""

    stop_signal = signal.SIGINT  # its fast shutdown; SIGTERM would wait for the clients to leave

    def __init__(
        self,
        folder: Path,
        *,
        data_folder: Path | None = None,
        port: int | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self._bin = programs()
        folder = own_folder(folder.resolve(), PASSABLE)
        self._data = folder / "data"
        self._password = saved_password(folder)
        self.port = port or free_port()
        self.url = f"postgresql://{USER}:{self._password}@{HOST}:{self.port}/postgres"
        options = [f"--{name}={value}" for name, value in {**SETTINGS, **(settings or {})}.items()]
        command = [str(self._bin / "postgres"), "-D", str(self._data), "-p", str(self.port), *options]
        launcher = server_launcher(self._bin.parent, folder)
        super().__init__(
            "postgres", command, data_folder or folder, env=server_environment(), cwd=folder, launcher=launcher
        )

    def prepare(self) -> None:
        if not self._data.exists():
            self._create_cluster()
        self._clear_after_crash()
        hand_over(self._data)

    def is_ready(self) -> bool:
        probe = [
            str(self._bin / "pg_isready"),
            "--quiet",
            "-h",
            HOST,
            "-p",
            str(self.port),
            "-U",
            USER,
            "-d",
            "postgres",
        ]
        return subprocess.run(probe, env=server_environment()).returncode == 0

    def _create_cluster(self) -> None:
        """Built aside and renamed, so that an interrupted first run leaves no half-made cluster."""
        for stale in self._data.parent.glob("draft-*"):
            shutil.rmtree(stale, ignore_errors=True)
        draft = own_folder(self._data.with_name(f"draft-{secrets.token_hex(4)}"))
        password = write_private(draft / "password", self._password.encode())
        hand_over(draft)
        command = [
            *(str(self._bin / "initdb"), f"--pgdata={draft / 'data'}", f"--username={USER}", f"--pwfile={password}"),
            *("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-instructions"),
            *("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
        ]
        with self.log.open("ab") as log:
            made = run_to_end([*self._launcher, *command], env=server_environment(), cwd="/", stdout=log, stderr=log)
        if made.returncode:
            raise Problem(f"Could not create the database in {self._data}. See {self.log}")
        (draft / "data").rename(self._data)
        shutil.rmtree(draft)

    def _clear_after_crash(self) -> None:
        """Postgres will not start beside its killed predecessor's backends, nor if any process now has that pid."""
        lock = self._data / "postmaster.pid"
        if lock.exists() and wait_until(lambda: not self._is_in_use(), STOP_SECONDS):
            lock.unlink(missing_ok=True)

    def _is_in_use(self) -> bool:
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error, OSError):
                if process.info["name"] == "postgres" and is_alive(process) and self._data.samefile(process.cwd()):
                    return True
        return False
