import json
import shutil
import sys

import psutil
import pytest

from backscroll.errors import Problem
from backscroll.stack.claim import claimed
from backscroll.stack.process import Process, is_alive, wait_until

PARENT = "import subprocess, time; subprocess.Popen(['sleep', '60']); time.sleep(60)"


@pytest.fixture
def process(tmp_path):
    with Process("parent", [sys.executable, "-c", PARENT], tmp_path / "data", env={"PATH": "/usr/bin:/bin"}) as process:
        assert wait_until(lambda: bool(psutil.Process(process.pid).children()), 30)
        yield process


def test_stopping_a_process_ends_what_it_started(process):
    [child] = psutil.Process(process.pid).children()
    process.stop()
    assert not process.running
    assert not is_alive(child)


def test_claiming_a_folder_ends_the_leftovers_on_record(process, tmp_path):
    with claimed(tmp_path / "data"):
        assert not process.running


@pytest.mark.parametrize("difference", [{"started": 0.0}, {"arguments": ["other"]}])
def test_a_process_that_only_has_the_recorded_pid_is_left_alone(process, tmp_path, difference):
    record = tmp_path / "data/run/parent.pid"
    record.write_text(json.dumps(json.loads(record.read_text()) | difference))
    with claimed(tmp_path / "data"):
        assert process.running


def test_a_copy_of_the_data_folder_has_no_claim_on_the_processes_of_the_original(process, tmp_path):
    with claimed(shutil.copytree(tmp_path / "data", tmp_path / "copy")):
        assert process.running


def test_a_process_that_fails_to_start_points_to_its_log(tmp_path):
    class NeverReady(Process):
        def is_ready(self):
            return False

    failing = NeverReady("failing", [sys.executable, "-c", "raise SystemExit('no luck')"], tmp_path, env={})
    with pytest.raises(Problem, match=r"stopped while starting.*failing\.log"), failing:
        pass
    assert "no luck" in failing.log.read_text()
