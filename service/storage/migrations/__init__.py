"""The database's schema, as Alembic migrations."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, create_engine, func, select

from service.settings import Settings
from service.storage.database import connection_options, explained


def migrate(settings: Settings, revision: str = "head") -> None:
    """Bring the schema up to date, in one transaction."""
    options = connection_options(settings.database_url)
    engine = create_engine("postgresql+psycopg://", connect_args=options, poolclass=NullPool, hide_parameters=True)
    with explained(), engine.begin() as connection:
        upgrade(connection, revision)


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Migrate within the caller's transaction. Runs that overlap take turns."""
    connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("backscroll migration"))))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
