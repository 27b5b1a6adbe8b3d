"""The formats that an export can have. Each turns one session into pieces of a file, a message at a time."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any

from pydantic_core import to_json

from backscroll.cli.terminal import one_line, safe
from backscroll.importers.options import ExportFormat
from service.wire.answers import EventPage, MessageEvent
from service.wire.requests import Description

Writer = Callable[[EventPage, Iterable[MessageEvent]], Iterator[bytes]]

_MESSAGE_FIELDS = {"role", "content", "name", "at", "evidence", "usage", "is_tool_call", "is_error"}
_MARKUP = re.compile(r"[\\`*_\[\]<>#&~|$]")
_BACKTICKS = re.compile("`{3,}")


def native(page: EventPage, messages: Iterable[MessageEvent]) -> Iterator[bytes]:
    fields = page.session.model_dump(include=set(Description.model_fields)) | {"context": page.context}
    yield to_json({"id": page.session.chat_session_id, **_stated(fields)})[:-1] + b","
    yield from _messages_field(_stated(message.model_dump(include=_MESSAGE_FIELDS)) for message in messages)


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that say something."""
    if usage := fields.get("usage"):
        fields["usage"] = _stated(usage)
    return {name: value for name, value in fields.items() if value is not False and value not in (None, [], {})}


def _messages_field(messages: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    yield b'"messages":['
    for index, message in enumerate(messages):
        yield b"," if index else b""
        yield to_json(message)
    yield b"]}\n"


def openai(page: EventPage, messages: Iterable[MessageEvent]) -> Iterator[bytes]:
    """A line of a fine-tuning file, which may have no field beside `messages`."""
    yield b"{"
    yield from _messages_field(_chat_messages(messages))


def _chat_messages(messages: Iterable[MessageEvent]) -> Iterator[dict[str, Any]]:
    """Calls join the assistant's message before them. A result whose call was not retained is given an empty one."""
    ids = (f"call_{number}" for number in count(1))
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)
    turn: dict[str, Any] | None = None

    def with_call(turn: dict[str, Any] | None, tool: str, arguments: str) -> dict[str, Any]:
        turn = turn or {"role": "assistant", "content": None}
        unanswered[tool].append(id := next(ids))
        call = {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
        turn.setdefault("tool_calls", []).append(call)
        return turn

    for message in messages:
        tool = message.name or "tool"
        if message.is_tool_call:
            turn = with_call(turn, tool, _arguments(tool, message.content) or message.content)
            continue
        if message.role == "tool" and not unanswered[tool]:
            # A source that marks no calls may still have written this one out.
            arguments = _arguments(tool, turn["content"] or "") if turn and "tool_calls" not in turn else None
            turn = with_call(None if arguments else turn, tool, arguments or "{}")
        if turn:
            yield turn
        turn = {"role": message.role, "content": message.content}
        if message.role == "tool":
            turn["tool_call_id"] = unanswered[tool].popleft()
        elif message.name:
            turn["name"] = message.name
        if message.role != "assistant":
            yield turn
            turn = None
    if turn:
        yield turn


def _arguments(tool: str, content: str) -> str | None:
    """The arguments in `tool(arguments)`, or None if the text is no such call."""
    if content.startswith(f"{tool}(") and content.endswith(")"):
        return content[len(tool) + 1 : -1] or "{}"
    return None


def markdown(page: EventPage, messages: Iterable[MessageEvent]) -> Iterator[bytes]:
    """Each message is in a code fence, so that it can neither forge a heading nor load or run anything."""
    session = page.session
    facts = {
        "Owner": session.owner,
        "Started": _time(session.started_at),
        "Model": session.model_id,
        "Tags": ", ".join(session.tags),
    }
    listed = [*facts.items(), *session.metadata.items()]
    lines = [f"# {_plain(session.title or session.chat_session_id)}", "", f"- Link: <{session.link.url}>"]
    lines += [f"- {_plain(name)}: {_plain(value)}" for name, value in listed if value]
    yield "\n".join([*lines, "", ""]).encode()
    for message in messages:
        kind = "tool call" if message.is_tool_call else "tool error" if message.is_error else message.role
        name = f" ({_plain(message.name)})" if message.name else ""
        text = safe(message.content)
        fence = "`" + max(_BACKTICKS.findall(text), key=len, default="``")
        yield f"## {message.position}. {kind}{name}, {_time(message.at)}\n\n{fence}text\n{text}\n{fence}\n\n".encode()


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _time(millis: int) -> str:
    return datetime.fromtimestamp(millis // 1000, UTC).strftime("%Y-%m-%d %H:%M UTC")


WRITERS: dict[ExportFormat, Writer] = {"native": native, "openai": openai, "markdown": markdown}
