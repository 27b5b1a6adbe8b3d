"""A long-running child process that can be restarted, and found again after its parent was killed."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
from pydantic import BaseModel

from backscroll.errors import Problem
from backscroll.stack.folders import own_folder, run_folder, write_private

START_SECONDS = 180
STOP_SECONDS = 20
POLL_SECONDS = 0.05
LOG_BYTES = 10_000_000


class _Record(BaseModel):
    """What proves that a process is the one we started. A pid alone does not: pids are reused."""

    pid: int
    started: float
    arguments: list[str]
    folder_inode: int  # a copy of the data folder has no claim on the original's processes
    stop_signal: int


class Process:
    """A program whose output goes to `logs/NAME.log` in a data folder, and which is on record in `run/NAME.pid`.

    As a context manager it is started and ready inside the block, and stopped after it. A `launcher` is a program
    that prepares the way for the command, and then replaces itself with it.
    """

    stop_signal = signal.SIGTERM

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        data_folder: Path,
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.log = own_folder(data_folder / "logs") / f"{name}.log"
        self._record = own_folder(run_folder(data_folder)) / f"{name}.pid"
        self._command = [str(part) for part in command]
        self._env = env
        self._cwd = cwd
        self._launcher = launcher
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child, f"{self.name} is not started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def prepare(self) -> None:
        """Runs before each start, once the previous process is gone."""

    def is_ready(self) -> bool:
        return self.running

    def start(self) -> None:
        """Start it, or start it anew with the same command, without waiting until it is ready."""
        self.stop()
        self.prepare()
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old.log"))
        with self.log.open("ab") as log:
            # In a session of its own it misses the terminal's Ctrl-C, so we can stop things in order.
            self._child = subprocess.Popen(
                [*self._launcher, *self._command],
                env=self._env,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                umask=0o077,
            )
        record = _Record(
            pid=self.pid,
            started=_seconds_after_boot(psutil.Process(self.pid)),
            arguments=self._command[1:],
            folder_inode=self._record.parent.stat().st_ino,
            stop_signal=self.stop_signal,
        )
        write_private(self._record, record.model_dump_json().encode())

    def wait_until_ready(self, timeout: float = START_SECONDS) -> None:
        if not wait_until(lambda: not self.running or self.is_ready(), timeout):
            raise Problem(f"{self.name} was not ready after {timeout:.0f} s. See {self.log}")
        if not self.running:
            raise Problem(f"{self.name} stopped while starting. See {self.log}")

    def stop(self) -> None:
        """Stop it and whatever it started, also if an earlier run left it behind."""
        if self._child:
            if self.running:
                _end(psutil.Process(self.pid), self.stop_signal)
            self._child.wait()
            self._child = None
        end_leftover(self._record)

    def __enter__(self) -> Self:
        try:
            self.start()
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def run_to_end(command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run`, but an interruption also ends whatever the program has started."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, start_new_session=True, **options) as child:
        try:
            stdout, stderr = child.communicate()
        except BaseException:
            with suppress(psutil.NoSuchProcess):
                _end(psutil.Process(child.pid), signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def is_alive(process: psutil.Process) -> bool:
    """A zombie is not: in a container with no init, nothing ever reaps an orphan."""
    try:
        # A killed JVM shows as a zombie while its other threads still hold its ports and locks.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def end_leftover(path: Path) -> None:
    """End the process on record in `path`, if it is provably still the same one, and drop the record."""
    with suppress(FileNotFoundError, psutil.NoSuchProcess, psutil.AccessDenied):
        record = _Record.model_validate_json(path.read_bytes())
        process = psutil.Process(record.pid)
        if (
            record.folder_inode == path.parent.stat().st_ino
            and abs(_seconds_after_boot(process) - record.started) < 1
            and process.cmdline()[1:] == record.arguments
        ):
            _end(process, record.stop_signal)
    path.unlink(missing_ok=True)


def kill_all(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(is_alive, processes)), STOP_SECONDS)


def _end(process: psutil.Process, stop_signal: int) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.send_signal(stop_signal)
        wait_until(lambda: not is_alive(process), STOP_SECONDS)
        kill_all(family)


def _seconds_after_boot(process: psutil.Process) -> float:
    """When it started, on a scale that setting the clock does not move."""
    return process.create_time() - psutil.boot_time()


def server_environment() -> dict[str, str]:
    """Next to nothing of ours: it may hold secrets, or `PGDATA` and `JAVA_TOOL_OPTIONS` meant for other servers."""
    return {"PATH": os.defpath, "LC_ALL": "C.UTF-8"}
