"""Settings of the API and the indexer, read from `BACKSCROLL_*` environment variables."""

from pydantic import Field, FilePath, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """See docs/operations.md for what each one means."""

    model_config = SettingsConfigDict(env_prefix="BACKSCROLL_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(repr=False)
    database_connections: PositiveInt = 10
    database_timeout: PositiveFloat = 30

    opensearch_url: str = Field(repr=False)
    opensearch_ca_file: FilePath | None = None
    opensearch_timeout: PositiveFloat = 10
    index_prefix: str = Field("backscroll", pattern="^[a-z0-9][a-z0-9_]*$")
    shards: PositiveInt = 1
    replicas: NonNegativeInt = 0

    public_url: str | None = None
    history_limit: PositiveInt = 100
    concurrent_searches: PositiveInt = 64
