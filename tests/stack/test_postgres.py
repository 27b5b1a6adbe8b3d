import asyncio
import os
import signal

import asyncpg
import pytest

from backscroll.stack.folders import reachable
from backscroll.stack.postgres import Postgres


def query(url, sql, **options):
    async def run():
        connection = await asyncpg.connect(url, **options)
        try:
            return await connection.fetchval(sql)
        finally:
            await connection.close()

    return asyncio.run(run())


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with reachable(tmp_path_factory.mktemp("stack") / "with space") as folder, Postgres(folder) as postgres:
        yield postgres


def test_the_database_asks_for_its_password(postgres):
    with pytest.raises(asyncpg.InvalidPasswordError):
        query(postgres.url, "SELECT 1", password="wrong")


def test_a_commit_outlives_a_kill_and_the_restart_keeps_the_address(postgres):
    query(postgres.url, "CREATE TABLE kept AS SELECT '文字 🎉' AS text")
    os.kill(postgres.pid, signal.SIGKILL)
    postgres.start()
    postgres.wait_until_ready()
    assert query(postgres.url, "SELECT text FROM kept") == "文字 🎉"
