"""How root's servers get an account, and reach their files."""

import os
import pwd
import subprocess
import tempfile
from pathlib import Path

import pytest

from backscroll.errors import Problem
from backscroll.stack.account import hand_over, server_launcher, server_user
from backscroll.stack.folders import PASSABLE, own_folder

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the servers as another user")

AS_IN_A_CONTAINER = ("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin")
NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def home():
    """Like `/root`: closed to others, in an open parent, with a file that only the closed folder protects."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name, "diary").touch(0o644)
        yield Path(name)


@pytest.fixture
def data(home):
    return hand_over(own_folder(own_folder(home / "share", PASSABLE) / "my data"))


def succeeds(*command, **options):
    return subprocess.run(command, capture_output=True, cwd="/", **options).returncode == 0


def test_the_servers_have_an_account_of_their_own_which_cannot_log_in(data):
    assert subprocess.check_output([*server_launcher(data), "id", "-un"], text=True) == "backscroll\n"
    assert server_user().pw_shell.endswith("nologin")


def test_an_account_that_is_named_must_exist(monkeypatch):
    monkeypatch.setenv("BACKSCROLL_SERVER_USER", "no-such-account")
    with pytest.raises(Problem, match="no user 'no-such-account'"):
        server_user()


def test_a_server_writes_in_place_beneath_a_closed_folder_and_sees_nothing_else_there(home, data):
    if not succeeds("unshare", "--mount", "true"):
        pytest.skip("mounts are forbidden here")
    launcher = server_launcher(data)
    assert succeeds(*launcher, "touch", data / "kept")
    assert (data / "kept").exists()
    assert not succeeds(*launcher, "cat", home / "diary")
    assert home.stat().st_mode & 0o777 == 0o700
    assert (home / "diary").exists()


def test_where_mounts_are_forbidden_only_the_servers_account_may_pass_through(home, data):
    launcher = [*AS_IN_A_CONTAINER, *server_launcher(data)]
    for _ in range(2):
        home.chmod(0o700)  # which also switches an existing access list off
        assert succeeds(*launcher, "touch", data / "kept")
    assert not succeeds(*launcher, "ls", home)
    for group in (NOBODY.pw_gid, home.stat().st_gid):
        assert not succeeds("cat", home / "diary", user=NOBODY.pw_uid, group=group, extra_groups=[])


def test_a_folder_that_the_account_cannot_enter_is_named(home):
    with pytest.raises(Problem, match=f"cannot reach their files .*{home}"):
        server_launcher(home)


def test_files_of_an_earlier_account_change_hands_but_not_what_they_link_to(home):
    earlier = own_folder(home / "earlier")
    (earlier / "table").touch()
    (earlier / "link").symlink_to(home / "diary")
    for path in (earlier, *earlier.iterdir(), home / "diary"):
        os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid, follow_symlinks=False)
    hand_over(earlier)
    assert [path.owner() for path in (earlier, earlier / "table", home / "diary")] == ["backscroll"] * 2 + ["nobody"]
