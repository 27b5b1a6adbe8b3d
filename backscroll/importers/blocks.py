"""Reads message content that is a string or a list of typed blocks, as Anthropic's and OpenAI's APIs write it."""

from typing import Any

from backscroll.importers.model import as_text, called, said
from backscroll.importers.sources import Source
from service.wire.common import Role
from service.wire.requests import NewMessage

_TEXT_TYPES = (None, "text", "input_text", "output_text", "summary_text", "reasoning_text", "voice_note")
_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
# The fields that hold the text of a search result or a program's output.
_RESULT_FIELDS = ("title", "url", "text", "stdout", "stderr")


class Blocks:
    """Turns content into messages. It remembers tool calls, so that each result carries its tool's name."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._tools: dict[str, str] = {}

    def messages(self, role: Role, content: Any, at: int | None = None, name: str | None = None) -> list[NewMessage]:
        """Neighbouring texts make one message. Each tool call, result, thought and document makes its own."""
        if not isinstance(content, list):
            return said(role, self.text(content), at, name)
        messages: list[NewMessage] = []
        documents: list[NewMessage] = []
        texts: list[Any] = []
        for block in content:
            kind = str(block.get("type")) if isinstance(block, dict) else ""
            if kind in _CALL_TYPES:
                own = self.call(block.get("id"), block.get("name"), block.get("input"), at)
            elif kind.endswith("tool_result"):
                own = self.result(block.get("tool_use_id"), block.get("content"), at, block.get("name"))
            elif kind == "thinking":
                own = said("assistant", as_text(block.get("thinking")), at, "thinking")
            elif kind == "document":
                # These go last, so that the person's own words open the session.
                documents += said(role, self._document(block), at, as_text(block.get("title")) or "document")
                continue
            else:
                texts.append(block)
                continue
            messages += said(role, self.text(texts), at, name) + own
            texts = []
        return messages + said(role, self.text(texts), at, name) + documents

    def call(self, id: Any, tool: Any, arguments: Any, at: int | None = None) -> list[NewMessage]:
        self._tools[as_text(id)] = as_text(tool)
        return called(tool, arguments, at)

    def result(self, id: Any, content: Any, at: int | None = None, tool: Any = None) -> list[NewMessage]:
        name = self._tools.pop(as_text(id), None)
        return said("tool", self.text(content), at, as_text(tool) or name)

    def text(self, content: Any) -> str:
        """All the text in some content. Images and blocks of unknown types are counted."""
        if isinstance(content, list):
            return "\n".join(filter(None, map(self.text, content)))
        if not isinstance(content, dict):
            return as_text(content)
        kind = content.get("type")
        if kind in _TEXT_TYPES:
            return as_text(content.get("text", None if kind else content))
        if kind == "refusal":
            return as_text(content.get("refusal"))
        if kind == "document":
            return self._document(content)
        if kind == "knowledge" or str(kind).endswith("_result"):
            return self.text([*(content.get(field) for field in _RESULT_FIELDS), content.get("content")])
        self._source.leave_out(kind)
        return ""

    def _document(self, block: dict[str, Any]) -> str:
        match block.get("source"):
            case {"type": "text", "data": content} | {"type": "content", "content": content}:
                return self.text(content)
        self._source.leave_out("binary document")
        return ""
