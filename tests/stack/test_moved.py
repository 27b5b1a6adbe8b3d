"""Data folders whose servers' files release 0.1 left in `/var/lib/backscroll`."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from backscroll.errors import Problem
from backscroll.stack import moved
from backscroll.stack.moved import bring_back


@pytest.fixture(params=["the same file system", "another file system"])
def outside(request, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if "another" in request.param else tmp_path) as name:
        monkeypatch.setattr(moved, "OUTSIDE", Path(name))
        yield Path(name)


@pytest.fixture
def folder(tmp_path, outside):
    (outside / "0a1b/data").mkdir(parents=True)
    (outside / "0a1b/data/table").write_text("rows")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/postgres.moved").symlink_to(outside / "0a1b")
    return tmp_path / "data/postgres"


def assert_whole(folder, outside):
    assert (folder / "data/table").read_text() == "rows"
    assert list(folder.parent.iterdir()) == [folder]
    assert not list(outside.iterdir())


@pytest.mark.parametrize("placeholder", [False, True])
def test_the_files_come_back_and_nothing_stays_outside(folder, outside, placeholder):
    if placeholder:
        folder.mkdir()
    bring_back(folder)
    assert_whole(folder, outside)


@pytest.mark.parametrize("step", range(2))
def test_a_return_that_is_cut_short_after_any_rename_is_finished_by_the_next(folder, outside, monkeypatch, step):
    rename, steps = Path.rename, iter(range(3))

    def rename_and_crash(source, target):
        rename(source, target)
        if next(steps) == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_and_crash)
        bring_back(folder)
    bring_back(folder)
    assert_whole(folder, outside)


def test_files_that_are_gone_are_not_replaced_by_an_empty_database(folder, outside):
    shutil.rmtree(outside / "0a1b")
    with pytest.raises(Problem, match="which is gone"):
        bring_back(folder)


def test_a_copy_does_not_take_the_files_from_under_a_running_original(folder, outside):
    command = [sys.executable, "-c", "input()", "-D", outside / "0a1b/data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as server:
        with pytest.raises(Problem, match="another Backscroll is running"):
            bring_back(folder)
        server.communicate(b"\n")
