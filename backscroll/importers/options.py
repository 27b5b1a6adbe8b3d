"""What the user may say about an import or an export."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
ExportFormat = Literal["native", "openai", "markdown"]
Sharing = Literal["private", "project", "file"]


@dataclass(frozen=True)
class Options:
    visibility: Sharing | None = None
    owner: str | None = None
    format: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
