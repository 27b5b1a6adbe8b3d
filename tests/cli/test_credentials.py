import json

import pytest

from backscroll import credentials
from backscroll.credentials import Credentials
from backscroll.errors import Problem

LOCAL = Credentials("http://127.0.0.1:8000", "local-key", "local")


@pytest.fixture(autouse=True)
def empty_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("BACKSCROLL_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("BACKSCROLL_URL", raising=False)
    monkeypatch.delenv("BACKSCROLL_KEY", raising=False)


def test_saved_credentials_are_their_owners_alone():
    credentials.save(LOCAL)
    assert json.loads(credentials.path().read_text()) == {"url": LOCAL.url, "key": "local-key", "projectId": "local"}
    assert credentials.path().stat().st_mode & 0o777 == 0o600
    assert credentials.load() == LOCAL
    assert "local-key" not in repr(LOCAL)


def test_another_key_does_not_inherit_the_saved_project(monkeypatch):
    credentials.save(LOCAL)
    monkeypatch.setenv("BACKSCROLL_KEY", "other-key\n")
    assert credentials.load() == Credentials(LOCAL.url, "other-key", None)


def test_the_saved_key_is_not_for_another_host(monkeypatch):
    credentials.save(LOCAL)
    monkeypatch.setenv("BACKSCROLL_URL", "https://backscroll.example")
    with pytest.raises(Problem, match="Set BACKSCROLL_KEY"):
        credentials.load()
    monkeypatch.setenv("BACKSCROLL_KEY", "other-key")
    assert credentials.load() == Credentials("https://backscroll.example", "other-key")


def test_missing_or_broken_credentials_name_the_remedy():
    with pytest.raises(Problem, match="backscroll up"):
        credentials.load()
    credentials.save(LOCAL)
    credentials.path().write_text('{"url": ')
    with pytest.raises(Problem, match=r"credentials\.json.*BACKSCROLL_KEY"):
        credentials.load()
