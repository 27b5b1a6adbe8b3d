"""Reads message content that is a string or a list of typed blocks, as Anthropic's and OpenAI's APIs write it."""

import re
from typing import Any

from backscroll.importers.model import answered, as_text, called, role_of, said
from backscroll.importers.sources import Source
from service.wire.common import Role
from service.wire.requests import NewMessage

_TEXT_TYPES = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "voice_note")
_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
# The fields that hold the text of a search result or a program's output.
_RESULT_FIELDS = ("title", "url", "text", "stdout", "stderr")
# Codex reports a command's exit status in the head of its output or, in older logs, in JSON around it.
_EXIT_STATUS = re.compile(r"\A(?:[A-Z][\w ]*: .*\n){0,4}(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_EXIT_FIELD = re.compile(r'"metadata": ?\{"exit_code": ?(-?\d+)[^{}]*\}\}\Z')


class Blocks:
    """Turns content into messages. It remembers tool calls, so that each result carries its tool's name."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._tools: dict[str, str] = {}

    def messages(self, role: Role, content: Any, at: int | None = None, name: str | None = None) -> list[NewMessage]:
        """Neighbouring texts make one message. Each tool call, result, thought and document makes its own."""
        if not isinstance(content, list):
            return said(role, self.words(content), at, name)
        messages: list[NewMessage] = []
        documents: list[NewMessage] = []
        texts: list[Any] = []
        for block in content:
            kind = str(block.get("type")) if isinstance(block, dict) else ""
            if kind in _CALL_TYPES:
                own = self.call(block.get("id"), block.get("name"), block.get("input"), at)
            elif kind.endswith("tool_result"):
                failed = block.get("is_error") is True
                own = self.result(block.get("tool_use_id"), block.get("content"), at, block.get("name"), failed=failed)
            elif kind == "thinking":
                own = said("assistant", as_text(block.get("thinking")), at, "thinking")
            elif kind == "document":
                # These go last, so that the person's own words open the session.
                documents += said(role, self._document(block), at, as_text(block.get("title")) or "document")
                continue
            else:
                texts.append(block)
                continue
            messages += said(role, self.words(texts), at, name) + own
            texts = []
        return messages + said(role, self.words(texts), at, name) + documents

    def item(self, item: dict[str, Any], at: int | None = None) -> list[NewMessage]:
        """An input or output item of OpenAI's Responses API."""
        kind = as_text(item.get("type")) or "message"
        if kind == "message" and (role := role_of(as_text(item.get("role")))):
            return self.messages(role, item.get("content"), at)
        if kind == "reasoning":
            if item.get("encrypted_content"):
                self._source.leave_out("encrypted reasoning")
            return said("assistant", self.words([item.get("summary"), item.get("content")]), at, "thinking")
        if kind.endswith("_output"):
            output = self.text(item.get("output"))
            status = _EXIT_STATUS.match(output[:500]) or _EXIT_FIELD.search(output[-200:])
            failed = item.get("status") == "failed" or bool(status and status[1] != "0")
            return self.result(item.get("call_id"), output, at, failed=failed)
        if kind.endswith("_call"):
            arguments = next((item[key] for key in ("arguments", "input", "action", "summary") if item.get(key)), None)
            tool, error = item.get("name") or kind.removesuffix("_call"), item.get("error")
            # A call to an MCP server holds its own result.
            result = answered(as_text(tool), self.text(error or item.get("output")), at, failed=bool(error))
            return self.call(item.get("call_id"), tool, arguments, at) + result
        self._source.drop("record of type", kind, item)
        return []

    def parts(self, role: Role, parts: Any, at: int | None = None) -> list[NewMessage]:
        """Content as Google's API writes it: a string, a part or a list of parts."""
        blocks: list[Any] = []
        for part in parts if isinstance(parts, list) else [parts]:
            match part:
                case {"functionCall": dict(call)}:
                    blocks.append(call | {"type": "tool_use", "input": call.get("args")})
                case {"functionResponse": {"response": dict(response)} as result}:
                    output = response.get("error") or response.get("output", response)
                    named = {"tool_use_id": result.get("id"), "name": result.get("name")}
                    blocks.append(named | {"type": "tool_result", "content": output, "is_error": "error" in response})
                case {"thought": True}:
                    blocks.append({"type": "thinking", "thinking": part.get("text")})
                case {"inlineData": _} | {"fileData": _}:
                    self._source.leave_out("attached file")
                case _:
                    blocks.append(part)
        return self.messages(role, blocks, at)

    def call(self, id: Any, tool: Any, arguments: Any, at: int | None = None) -> list[NewMessage]:
        self._tools[as_text(id)] = as_text(tool)
        return called(tool, arguments, at)

    def result(
        self, id: Any, content: Any, at: int | None = None, tool: Any = None, *, failed: bool = False
    ) -> list[NewMessage]:
        name = self._tools.pop(as_text(id), None)
        return answered(as_text(tool) or name, self.text(content), at, failed=failed)

    def words(self, content: Any) -> str:
        """The text of what a person or a model said. An unknown block that holds some is an error."""
        return self.text(content, spoken=True)

    def text(self, content: Any, *, spoken: bool = False) -> str:
        """All the text in some content. Images and blocks of unknown types are counted."""
        if isinstance(content, list):
            return "\n".join(filter(None, [self.text(block, spoken=spoken) for block in content]))
        if not isinstance(content, dict):
            return as_text(content)
        kind = content.get("type")
        if kind is None:
            return as_text(content.get("text", content))
        if kind in _TEXT_TYPES and (field := next(filter(content.__contains__, ("text", "value", "content")), None)):
            return as_text(content[field])
        if kind == "refusal":
            return as_text(content.get("refusal"))
        if kind == "document":
            return self._document(content)
        if kind == "knowledge" or str(kind).endswith("_result"):
            return self.text([*(content.get(field) for field in _RESULT_FIELDS), content.get("content")])
        # A text block whose text is in a field of another name holds words, whichever that is.
        words = [value for key, value in content.items() if key != "type"] if kind in _TEXT_TYPES else content
        self._source.drop("block of type", kind, words if spoken else None)
        return ""

    def _document(self, block: dict[str, Any]) -> str:
        match block.get("source"):
            case {"type": "text", "data": content} | {"type": "content", "content": content}:
                return self.text(content)
        self._source.leave_out("binary document")
        return ""
