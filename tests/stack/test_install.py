"""The installer, against a channel of one tiny package that the tests make."""

import hashlib
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from rattler import Subdir

from backscroll.errors import Problem
from backscroll.stack.install import FINISHED, install

ARCHIVE = "greeting-1.0-0.tar.bz2"


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    index = {"name": "greeting", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    source, channel = tmp_path / "source", tmp_path / "channel"
    for folder in (source / "info", channel / "noarch", channel / str(Subdir.current())):
        folder.mkdir(parents=True)
    (source / "info/index.json").write_text(json.dumps(index))
    (source / "info/files").write_text("hello.txt\n")
    (source / "hello.txt").write_text("hello")
    with tarfile.open(channel / "noarch" / ARCHIVE, "w:bz2") as archive:
        for name in ("info", "hello.txt"):
            archive.add(source / name, name)
    index["sha256"] = hashlib.sha256((channel / "noarch" / ARCHIVE).read_bytes()).hexdigest()
    (channel / "noarch/repodata.json").write_text(json.dumps({"packages": {ARCHIVE: index}}))
    (channel / str(Subdir.current()) / "repodata.json").write_text(json.dumps({"packages": {}}))
    monkeypatch.setenv("BACKSCROLL_CONDA_CHANNEL", channel.as_uri())
    monkeypatch.setenv("BACKSCROLL_CACHE", str(tmp_path / "cache"))
    return channel


def test_installs_at_the_same_time_and_later_share_one_download(capfd):
    with ThreadPoolExecutor() as pool:
        [prefix] = set(pool.map(lambda _: install("greeting", "greeting"), range(2)))
    assert install("greeting", "greeting") == prefix
    assert (prefix / "hello.txt").read_text() == "hello"
    assert capfd.readouterr().err.count("Installing") == 1


def test_an_interrupted_install_is_done_again():
    prefix = install("greeting", "greeting")
    (prefix / FINISHED).unlink()
    (prefix / "hello.txt").unlink()
    assert (install("greeting", "greeting") / "hello.txt").read_text() == "hello"


def test_a_failed_download_gets_a_plain_message_and_can_be_tried_again(channel, capfd):
    away = (channel / "noarch" / ARCHIVE).rename(channel / "away")
    with pytest.raises(Problem, match=f"Could not download greeting: .*{ARCHIVE}"):
        install("greeting", "greeting")
    assert "Traceback" not in capfd.readouterr().err
    away.rename(channel / "noarch" / ARCHIVE)
    assert (install("greeting", "greeting") / "hello.txt").exists()
