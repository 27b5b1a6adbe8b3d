"""The database's schema, as Alembic migrations."""

from pathlib import Path

import asyncpg
from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine

from service.database import CONNECT_SECONDS, OUTAGES, unavailable
from service.settings import Settings


async def migrate(settings: Settings, revision: str = "head") -> None:
    """Bring the schema up to date, in one transaction. Runs that overlap take turns."""
    try:
        connection = await asyncpg.connect(settings.database_url, timeout=CONNECT_SECONDS)
    except OUTAGES as error:
        raise unavailable(error) from error

    async def connected() -> object:
        return connection

    engine = create_async_engine("postgresql+asyncpg://", async_creator=connected, poolclass=NullPool)
    async with engine.begin() as transaction:
        await transaction.run_sync(_upgrade, revision)


def _upgrade(connection: Connection, revision: str) -> None:
    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('backscroll migration'))"))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
