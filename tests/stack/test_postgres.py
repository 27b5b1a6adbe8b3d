import os
import signal

import psycopg
import pytest

from backscroll.stack.postgres import Postgres


def query(url, sql, **options):
    with psycopg.connect(url, **options) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("stack") / "with space") as postgres:
        yield postgres


def test_the_database_asks_for_its_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        query(postgres.url, "SELECT 1", password="wrong")


def test_the_database_can_compare_vectors(postgres):
    query(postgres.url, "CREATE EXTENSION vector")
    assert query(postgres.url, "SELECT '[0, 3]'::vector <-> '[4, 0]'") == 5


def test_a_commit_outlives_a_kill_and_the_restart_keeps_the_address(postgres):
    query(postgres.url, "CREATE TABLE kept AS SELECT '文字 🎉' AS text")
    os.kill(postgres.pid, signal.SIGKILL)
    postgres.start()
    postgres.wait_until_ready()
    assert query(postgres.url, "SELECT text FROM kept") == "文字 🎉"
