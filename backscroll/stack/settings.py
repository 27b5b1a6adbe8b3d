"""Settings of the local stack, read from `BACKSCROLL_*` environment variables."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from backscroll.errors import Problem
from service.settings import OpenSearchUrl, like

AnySettings = TypeVar("AnySettings", bound=BaseSettings)


class StackSettings(BaseSettings):
    """See docs/install.md for what each one means."""

    model_config = SettingsConfigDict(env_prefix="BACKSCROLL_", env_ignore_empty=True, frozen=True)

    database_url: str | None = Field(default=None, repr=False)
    opensearch_url: OpenSearchUrl | None = Field(default=None, repr=False)
    opensearch_heap: Annotated[str, like("[1-9][0-9]*[mMgG]", "a size such as 512m or 2g")] = "2g"
    cache: Path | None = None
    conda_channel: str = Field(default="conda-forge", repr=False)
    server_user: str | None = None


def read_settings(kind: type[AnySettings], **values: str) -> AnySettings:
    """Read settings from the environment. A bad one is named without its value, which may hold a password."""
    try:
        return kind(**values)  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (f"BACKSCROLL_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise Problem("; ".join(faults)) from None
