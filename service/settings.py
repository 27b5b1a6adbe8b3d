"""Settings of the API and the indexer, read from `BACKSCROLL_*` environment variables."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mappings.languages import LANGUAGES


def like(pattern: str, example: str) -> AfterValidator:
    """Hold a setting to a pattern. Its error shows an example in place of the pattern."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise PydanticCustomError("pattern", f"expected {example}")
        return value

    return AfterValidator(check)


def _split_at_commas(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _known_languages(names: tuple[str, ...]) -> tuple[str, ...]:
    if not {*names} <= {*LANGUAGES}:
        raise PydanticCustomError("language", f"expected some of {', '.join(LANGUAGES)}")
    return names


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas)]
_NODE = r"\s*(?i:https?)://[^,]+"
OpenSearchUrl = Annotated[str, like(f"{_NODE}(,{_NODE})*", "a URL such as http://HOST:9200, or several with commas")]


class Settings(BaseSettings):
    """See docs/operations.md for what each one means."""

    model_config = SettingsConfigDict(env_prefix="BACKSCROLL_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(repr=False)
    database_connections: PositiveInt = 10
    database_timeout: PositiveFloat = 30

    opensearch_url: OpenSearchUrl = Field(repr=False)
    opensearch_ca_file: FilePath | None = None
    opensearch_aws_region: Annotated[str, like("[a-z0-9-]+", "a region such as eu-west-1")] | None = None
    opensearch_timeout: PositiveFloat = 10
    index_prefix: Annotated[str, like("[a-z0-9][a-z0-9_]*", "small letters, digits and _, as in team_1")] = "backscroll"
    shards: PositiveInt = 1
    replicas: NonNegativeInt = 0
    languages: Annotated[Words, AfterValidator(_known_languages)] = ("english",)

    meaning: bool = True
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    embedding_url: Annotated[str, like(r"(?i:https?)://\S+", "a URL such as http://HOST:11434/v1")] | None = Field(
        None, repr=False
    )
    embedding_key: Annotated[str, like("[!-~]+", "a key without spaces")] | None = Field(None, repr=False)
    embedding_english_only: bool | None = None
    embedding_query_prefix: str = ""
    embedding_passage_prefix: str = ""

    public_url: str | None = None
    otel_wait: PositiveFloat = 15
    history_limit: PositiveInt = 100
    concurrent_searches: PositiveInt = 64
