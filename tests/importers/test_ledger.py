"""Unchanged files are not read again, unless that could lose something."""

import pytest

from backscroll.importers import reading
from backscroll.importers.importing import import_paths
from backscroll.importers.ledger import Ledger
from backscroll.importers.options import Options
from backscroll.importers.report import Report
from tests.importers.support import items, native, retained, write_lines


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.fixture
def bring(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_LEDGER_BYTES", 0)

    def bring(client, fresh=False, **given):
        options, report = Options(**given), Report()
        ledger = Ledger(tmp_path / "ledgers", client, options, fresh=fresh)
        import_paths(client, [folder], options, report, ledger)
        return report

    return bring


def test_only_changed_files_are_read_again(ada, bring, folder):
    write_lines(folder / "still", native("a", "1"), native("b", "1"))
    write_lines(folder / "growing", native("c", "1"))
    bring(ada)
    write_lines(folder / "growing", native("c", "1", "2"))
    report = bring(ada)
    assert (report.unchanged_files, report.unchanged, report.grown, report.files) == (1, 2, 1, {"native": 1})
    assert (bring(ada).unchanged_files, bring(ada).unchanged_files) == (2, 2)
    assert bring(ada, fresh=True).unchanged_files == bring(ada, visibility="project").unchanged_files == 0


def test_another_member_imports_the_same_files_anew(ada, connect, bring, folder):
    write_lines(folder / "f", native("a", "1"))
    assert (bring(ada).added, bring(connect("bob")).added) == (1, 1)


@pytest.mark.parametrize(
    "bad", ["nonsense", native("bad", "x", context={"approvals": "x" * 30_000})], ids=["line", "refusal"]
)
def test_errors_are_reported_every_time(bad, ada, bring, folder):
    write_lines(folder / "f", native("a", "1"), bad)
    assert (bring(ada).errors, bring(ada).errors) == (1, 1)


def test_a_file_that_recreates_is_always_read(ada, bring, folder):
    write_lines(folder / "f", native("a", "1", recreate=True), native("b", "1"))
    bring(ada)
    ada.delete(items(ada)["a"].id)
    assert bring(ada).added == 1


def test_a_server_that_lost_the_sessions_gets_them_again(ada, installation, bring, folder, monkeypatch):
    write_lines(folder / "f", native("a", "1"))
    bring(ada)
    # The same address, project and member, with nothing retained.
    with type(ada)(installation.url, installation.project().key("ada")) as reset:
        monkeypatch.setattr(reset, "identity", ada.identity)
        assert (bring(reset).added, retained(reset)) == (1, {"a": ["1"]})
