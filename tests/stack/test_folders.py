import os

import pytest

from backscroll.errors import Problem
from backscroll.stack.account import hand_over
from backscroll.stack.claim import claimed
from backscroll.stack.folders import own_folder, write_private

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the servers as another user")


def test_a_folder_that_others_can_write_to_is_refused(tmp_path):
    own_folder(tmp_path / "run").chmod(0o777)
    with pytest.raises(Problem, match="nobody else can write"), claimed(tmp_path):
        pass


@as_root
def test_a_folder_of_another_user_is_refused(tmp_path):
    theirs = hand_over(own_folder(tmp_path / "theirs"))
    with pytest.raises(Problem, match="that you own"):
        own_folder(theirs)
    with pytest.raises(Problem, match="another user"), claimed(theirs):
        pass


def test_a_private_file_is_never_written_through_a_link(tmp_path):
    other = tmp_path / "other"
    other.write_text("untouched")
    for name in ("secret", "secret.new"):
        (tmp_path / name).symlink_to(other)
    secret = write_private(tmp_path / "secret", b"hunter2")
    assert other.read_text() == "untouched"
    assert (secret.read_text(), secret.lstat().st_mode & 0o777) == ("hunter2", 0o600)
