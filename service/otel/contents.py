"""Reads messages as each of the three conventions writes them, so that one message comes out the same from all."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from service.otel.otlp import Attributes, Malformed
from service.otel.spans import Message
from service.wire import limits
from service.wire.common import Role
from service.wire.text import mend_escapes

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TOOL_CALLS = ("tool_call", "server_tool_call")
_TOOL_RESULTS = ("tool_call_response", "server_tool_call_response")
_MEDIA = ("blob", "file", "uri", "image")
# What OpenInference writes in place of content that it was told to hide.
_HIDDEN = "__REDACTED__"
# A character takes four bytes at most.
_PIECE_LENGTH = limits.MESSAGE_BYTES // 4


def genai_messages(attributes: Attributes, name: str, role: Role) -> list[Message]:
    """Read an attribute such as `gen_ai.input.messages`, which is a structure or its JSON."""
    listed = attributes.get(name) or []
    if isinstance(listed, str):
        try:
            listed = _parse(listed)
        except ValueError:
            raise Malformed(f"{name} is not JSON. If it was cut, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT") from None
    return [message for one in _objects(listed, name) for message in _genai_message(one, role, name)]


def genai_instructions(attributes: Attributes) -> list[Message]:
    """They are a list of parts, though some instrumentations write plain text."""
    parts = attributes.get("gen_ai.system_instructions")
    with suppress(ValueError):
        if isinstance(parts, str) and isinstance(parsed := _parse(parts), list):
            parts = parsed
    return _said("system", _text(parts))


def _genai_message(message: Attributes, role: Role, name: str) -> Iterator[Message]:
    if "parts" not in message:
        yield from event_messages(message, role)
        return
    role = _role(message.get("role"), role)
    for kind, parts in groupby(_objects(message["parts"] or [], name), lambda part: part.get("type")):
        if kind in _TOOL_CALLS:
            for part in parts:
                yield from _tool_call(part.get("id"), part.get("name"), part.get("arguments", part.get(kind)))
        elif kind in _TOOL_RESULTS:
            for part in parts:
                result = next((part[key] for key in ("response", "result", kind) if key in part), None)
                yield from _tool_result(part.get("id"), part.get("name"), result)
        elif kind == "reasoning":
            yield from _said("assistant", _text(list(parts)), "thinking")
        else:
            yield from _said(role, _text(list(parts)), message.get("name"))


def event_messages(body: Attributes, role: Role) -> list[Message]:
    """Read the body of an event such as `gen_ai.user.message`, which has the shape of OpenAI's messages."""
    role = _role(body.get("role"), role)
    if role == "tool":
        return _tool_result(body.get("id") or body.get("tool_call_id"), body.get("name"), body.get("content"))
    messages = _said(role, _text(body.get("content")), body.get("name"))
    for call in _objects(body.get("tool_calls") or [], "tool_calls"):
        (function,) = _objects([call.get("function") or call], "tool_calls")
        messages += _tool_call(call.get("id"), function.get("name"), function.get("arguments"))
    return messages


def openinference_messages(attributes: Attributes, side: str, role: Role) -> list[Message]:
    """Read the `input` or `output` side, from keys such as `llm.input_messages.0.message.role`."""
    messages = []
    for flat in _numbered(attributes, f"llm.{side}_messages."):
        parts = _numbered(flat, "message.contents.")
        texts: dict[bool, list[Any]] = {False: [flat.get("message.content")], True: []}
        for part in parts:
            texts[part.get("message_content.type") == "reasoning"].append(part.get("message_content.text"))
        messages += _said("assistant", _text(texts[True]), "thinking")
        body = {key: flat.get(f"message.{key}") for key in ("role", "name", "tool_call_id")}
        messages += event_messages(body | {"content": _text(texts[False])}, role)
        for call in _numbered(flat, "message.tool_calls."):
            names = ("id", "function.name", "function.arguments")
            messages += _tool_call(*(call.get(f"tool_call.{name}") for name in names))
        if function := flat.get("message.function_call_name"):
            messages += _tool_call(None, function, flat.get("message.function_call_arguments_json"))
    if messages or attributes.get(f"{side}.mime_type") == "application/json":
        return messages
    return _said(role, _text(attributes.get(f"{side}.value")))


def _numbered(flat: Attributes, prefix: str) -> list[Attributes]:
    """Gather the keys `PREFIX.N.REST` into a list, in the order of N."""
    items: dict[int, Attributes] = {}
    for key, value in flat.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if not (number.isdecimal() and len(number) < 10):
                raise Malformed(f"a key under {prefix.rstrip('.')} has no number")
            items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _objects(value: Any, name: str) -> list[Attributes]:
    if not (isinstance(value, list) and all(isinstance(one, dict) for one in value)):
        raise Malformed(f"{name} is not shaped as the convention says")
    return value


def _role(name: Any, default: Role) -> Role:
    return _ROLES.get(str(name).lower(), default)


def _tool_call(id: Any, tool: Any, arguments: Any) -> list[Message]:
    """Arguments are spelled in one way, since a reply and its copy in the next history often differ in spelling."""
    with suppress(ValueError):
        arguments = _parse(arguments) if isinstance(arguments, str) else arguments
    calls = _said("assistant", f"{as_text(tool)}({as_text(arguments)})", tool)
    return [one._replace(is_tool_call=True, tool_call_id=as_name(id)) for one in calls]


def _tool_result(id: Any, tool: Any, result: Any) -> list[Message]:
    is_text = isinstance(result, list) and all(isinstance(one, dict) and one.get("type") == "text" for one in result)
    text = _text(result) if is_text else as_text(result)
    return [one._replace(tool_call_id=as_name(id)) for one in _said("tool", text, tool)]


def _said(role: Role, text: str, name: Any = None) -> list[Message]:
    """Return no message for blank text, and several for text that is too long for one."""
    if text.isspace() or text == _HIDDEN:
        return []
    name = as_name(name) if name else None
    return [Message(role, text[at : at + _PIECE_LENGTH], name) for at in range(0, len(text), _PIECE_LENGTH)]


def _text(content: Any) -> str:
    """Return the words in a string, a part or a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict) and "type" in content:
        return "" if content["type"] in _MEDIA else _text(content.get("content", content.get("text")))
    return as_text(content)


def as_text(value: Any) -> str:
    """Return text as it can be stored, nothing for null, and anything else as JSON."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def as_object(body: Any) -> Attributes:
    """Return an event's body, which may have come as JSON, or as its content alone."""
    with suppress(ValueError):
        if isinstance(body, str) and isinstance(parsed := _parse(body), dict):
            return parsed
    return body if isinstance(body, dict) else {"content": body}


def as_name(value: Any) -> str | None:
    return as_text(value)[: limits.NAME_LENGTH] or None


def _parse(text: str) -> Any:
    return from_json(mend_escapes(bytearray(text, "utf-8")))
