"""`backscroll import` and `export`, as a user runs them."""

import gzip
import json
import os

import pytest

from service.access import admin
from tests.importers.support import SAMPLES, items, log_line, native, write_lines


def test_a_broken_line_is_named_harmlessly_and_fails_the_command_but_not_the_rest(command, ada, tmp_path):
    path = write_lines(
        tmp_path / "f", native("a", "x"), native("bad", "x", **{"\x1b]0;title\x07": 1}), native("b", "x")
    )
    result = command("import", path)
    assert (result.returncode, set(items(ada))) == (1, {"a", "b"})
    assert result.stderr.startswith(f"{path}:2: ") and "\x1b" not in result.stderr
    assert result.stdout.startswith("Added 2 sessions and 2 messages")


def test_a_dry_run_sends_nothing(command, ada):
    result = command("import", "--dry-run", SAMPLES / "table.csv")
    assert (result.returncode, items(ada)) == (0, {})
    assert "found 2 sessions with 4 messages" in result.stdout


@pytest.mark.parametrize("arguments", [["missing.zip"], ["--format", "xml"], ["--encoding", "hex"], ["--watch", "-"]])
def test_a_mistaken_argument_imports_nothing(arguments, command, ada):
    result = command("import", SAMPLES, *arguments)
    assert (result.returncode, result.stderr.count("\n"), items(ada)) == (2, 1, {})


def test_what_is_piped_in_can_be_exported_whole_or_by_a_search(command, tmp_path):
    assert command("import", "-", input=(SAMPLES / "native.jsonl").read_text(encoding="utf-8")).returncode == 0
    assert [json.loads(line)["id"] for line in command("export", "monday").stdout.splitlines()] == ["n-1"]

    path = tmp_path / "all.jsonl.gz"
    assert command("export", "-o", path).stderr == "Exported 2 sessions.\n"
    assert {json.loads(line)["id"] for line in gzip.decompress(path.read_bytes()).splitlines()} == {"n-1", "n-2"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_export_obeys_the_filters_of_search(command, tmp_path):
    records = [native("a", "x", modelId="m"), native("b", "x", modelId="m", status="archived"), native("c", "x")]
    command("import", write_lines(tmp_path / "f", *records))
    assert json.loads(command("export", "--model", "m", "--status", "archived").stdout)["id"] == "b"
    assert json.loads(command("export", "x", "--role", "user", "--chat-session-id", "c").stdout)["id"] == "c"


def test_a_failed_export_leaves_the_earlier_file(command, tmp_path):
    path = write_lines(tmp_path / "backup.jsonl", "earlier")
    assert command("export", "--after", "soon", "-o", path).returncode == 2
    assert (path.read_text(), list(tmp_path.glob(".export*"))) == ("earlier\n", [])


def test_import_with_no_path_lists_the_agents_folders_and_asks(command, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")})
    assert "No coding agent's logs" in command("import").stderr
    (folder := tmp_path / ".claude" / "projects").mkdir(parents=True)
    write_lines(folder / "log.jsonl", log_line("kelp"))

    declined = command("import", input="n\n")
    assert (declined.returncode, declined.stdout, str(folder) in declined.stderr) == (1, "", True)
    assert "Added 1 session" in command("import", input="y\n").stdout


def test_sharing_at_import_says_what_it_did_not_share_and_what_looks_secret(command, tmp_path):
    command("import", write_lines(tmp_path / "old.jsonl", native("old", "kelp")))
    both = write_lines(tmp_path / "both.jsonl", native("old", "kelp"), native("new", "card 4111 1111 1111 1111"))
    said = command("import", "--visibility", "project", both).stdout
    assert ("Did not share 1 session" in said, "`backscroll share`" in said) == (True, True)
    assert ("secrets in 1 session" in said, "4111" in said) == (True, False)


def test_an_import_says_how_many_sessions_had_already_expired(command, installation, project, tmp_path):
    installation.admin(admin.set_retention, project.id, 30)
    old = {"id": "old", "messages": [{"role": "user", "content": "kelp", "at": "2022-01-01T00:00:00Z"}]}
    done = command("import", write_lines(tmp_path / "file.jsonl", old, native("new", "kelp")))
    assert (done.returncode, "past the project's retention (1)" in done.stdout) == (0, True)
