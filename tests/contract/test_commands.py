"""`backscroll admin`, `status` and `migrate`."""

import json
import re
from urllib.parse import urlsplit

import pytest

from backscroll.errors import ExitCode
from tests.contract.support import failure, retained
from tests.harness import Member, session


def output(installation, *arguments, **options):
    done = installation.run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def identity(member):
    headers = {"authorization": f"Bearer {member.key}"}
    return member.project.installation.http.get("/api/v1/me", headers=headers).json()


def test_admin_creates_lists_and_revokes_keys(installation, project):
    options = ("--project", project.id, "--member", "ada", "--publisher", "--operator")
    (key,) = output(installation, "admin", "key", *options).splitlines()
    ada, kept = Member(project, "ada", key), project.member("ada")
    assert {"member": "ada", "publisher": True, "sessionTools": True}.items() <= identity(ada).items()
    listed = output(installation, "admin", "keys", "--project", project.id)
    assert key not in listed
    first, second = (line.split("\t") for line in listed.splitlines())
    assert (first[-1], second[-1]) == ("publisher, operator", "member")
    output(installation, "admin", "revoke", first[0])
    failure(ada.try_list(), 401)
    assert kept.list()["items"] == []


def test_admin_opens_the_session_tools_and_removes_a_member_whose_sessions_stay(installation, project):
    ada, bob = project.member("ada"), project.member("bob")
    ada.publish(session("shared", "kelp", visibility="project"), session("private", "kelp"))
    output(installation, "admin", "session-tools", "--project", project.id, "members")
    assert identity(bob)["sessionTools"] is True
    output(installation, "admin", "remove-member", "--project", project.id, "--member", "ada")
    failure(ada.try_list(), 401)
    assert bob.walk() == ["shared"]


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (("key", "--project", "a/b", "--member", "ada"), ExitCode.BAD_INPUT),
        (("revoke", "unknown"), ExitCode.NOT_FOUND),
        (("keys", "--project", "unknown"), ExitCode.NOT_FOUND),
    ],
)
def test_a_bad_admin_command_gets_one_plain_line(installation, arguments, exit_code):
    done = installation.run("admin", *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (exit_code, "", 1)


def test_a_wrong_setting_is_named(installation):
    database = urlsplit(installation.database_url)
    stranger = database._replace(netloc=f"stranger:secret@{database.hostname}:{database.port or 5432}")
    wrong = [
        ("DATABASE_URL", stranger.geturl(), "user or password"),
        ("DATABASE_URL", database._replace(path="/nowhere").geturl(), "no database"),
        ("DATABASE_URL", installation.server_url, "backscroll migrate"),
        ("DATABASE_URL", "secret", "no Postgres URL"),
        ("OPENSEARCH_URL", "secret:9200", "http://HOST:9200"),
        ("OPENSEARCH_HEAP", "2gb", "512m or 2g"),
    ]
    for name, value, cause in wrong:
        said = installation.run("status", env={f"BACKSCROLL_{name}": value}).stderr
        assert (cause in said, "secret" in said, len(said.splitlines())) == (True, False, 1), said


def test_serve_names_a_taken_port(installation):
    done = installation.run("serve", "--port", urlsplit(installation.url).port)
    assert (done.returncode, "Choose another with --port" in done.stderr) == (ExitCode.CONFLICT, True)


def test_status_shows_generation_and_lag_and_no_password(installation, ada):
    ada.publish(session("one", "kelp"))
    ada.catch_up()
    database = urlsplit(installation.database_url)
    password = database.password or "hunter2"
    url = database._replace(netloc=f"{database.username}:{password}@{database.netloc.rpartition('@')[2]}").geturl()
    as_json, as_text = (
        output(installation, "status", *flags, env={"BACKSCROLL_DATABASE_URL": url}) for flags in (["--json"], [])
    )
    state = json.loads(as_json)
    assert (state["generation"], state["indexerRunning"]) == (installation.generation, True)
    assert state["databaseUrl"].endswith(installation.name)
    assert state["opensearchUrl"] == re.sub(":[^:/]*@", "@", installation.opensearch_url)
    counts = {"sessions": 1, "head": 1, "watermark": 1, "lag": 0}
    assert {"id": ada.project.id, **counts, "retentionDays": None, "refused": []} in state["projects"]
    assert installation.generation in as_text
    assert f":{password}@" not in as_json + as_text


def test_migrating_again_changes_nothing(installation, ada):
    ada.publish(session("one", "kelp"))
    before = retained(ada.project)
    output(installation, "migrate")
    assert retained(ada.project) == before
