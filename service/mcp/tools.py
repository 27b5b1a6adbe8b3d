"""What the tools have in common. A model reads their docstrings and descriptions, so those say what to do next."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from service.access.keys import Caller
from service.mcp.results import Json, Results
from service.sessions.items import View
from service.storage.stores import Stores
from service.wire.common import Input

ROOM_FOR_CURSOR = "x" * 1_000

Kind = Annotated[Literal["session"], Field(description='Always "session".')]
SessionId = Annotated[str, Field(description="The `id` of a search result (not its `chatSessionId`).")]
Cursor = Annotated[str | None, Field(description="The last page's `nextCursor`; repeat the other arguments.")]


class ToolCall(NamedTuple):
    stores: Stores
    caller: Caller
    view: View
    results: Results


class Tool(NamedTuple):
    title: str
    run: Callable[[ToolCall, Any], Awaitable[Json]]
    arguments: type[Input]
    read_only: bool = True

    def schema(self) -> Json:
        """Clients strip `anyOf`, so an optional argument is described by its own type."""
        whole = self.arguments.model_json_schema()
        properties = {
            name: {key: value for key, value in (one.get("anyOf", [{}])[0] | one).items() if _is_told(key, value)}
            for name, one in whole["properties"].items()
        }
        required = whole.get("required", [])
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _is_told(key: str, value: object) -> bool:
    return key not in ("anyOf", "title") and value is not None
