"""The one session model that every format yields, and the helpers that build it."""

import hashlib
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from service.structs import limits, stretches
from service.structs.common import Role, Usage
from service.structs.requests import NewMessage, NewSession
from service.structs.stretches import LargeMessage
from service.structs.times import to_millis

# A character is at most six bytes of JSON, so a piece of this length fits both a message and a request.
_PIECE_LENGTH = limits.MESSAGE_BYTES // 4
# Read as milliseconds, a smaller number would be before 1974; read as seconds, a larger one is after 5000.
_LARGEST_SECONDS = 10**11

ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "claude", "bard", "bing", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("agent", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "tool_response", "function_response", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}


class Broken(ValueError):
    """A record, or a file, that cannot be imported. The message names the cause."""


class Session(Struct, gc=False):
    """A conversation as a file has it.

    `messages` can be iterated more than once. Unless it is a list, it lasts only until the next session is read.
    """

    head: NewSession
    messages: Iterable[NewMessage]
    place: str
    # A live log may be given its title after the session was created.
    live: bool = False


def head(
    origin: str,
    id: str | int | None,
    messages: Iterable[NewMessage],
    *,
    title: str | None = None,
    started_at: int | None = None,
    model: str | None = None,
    archived: bool = False,
) -> NewSession:
    """The id and descriptive fields of a session from another application, made to fit the API's limits."""
    return NewSession(
        chat_session_id=session_id(id, messages),
        origin=origin,
        title=(title or "").strip()[: limits.TITLE_LENGTH] or None,
        started_at=started_at,
        model_id=(model or "")[: limits.NAME_LENGTH] or None,
        status="archived" if archived else None,
    )


def session_id(id: str | int | None, messages: Iterable[NewMessage]) -> str:
    """The session's own id, or else one derived from its content."""
    return fingerprint(messages) if id is None or id == "" else str(id)


def fingerprint(messages: Iterable[NewMessage], salt: str = "") -> str:
    """A digest of roles and contents. Retained ids hold it, so a change here would import everything twice."""
    digest = hashlib.sha256(salt.encode())
    for message in messages:
        if isinstance(message, LargeMessage):
            digest.update(f"\0{message.role}\0".encode())
            for stretch in stretches.of_string(memoryview(message.content)):
                digest.update(msgspec.json.decode(stretch).encode())
        else:
            digest.update(f"\0{message.role}\0{message.content}".encode())
    return digest.hexdigest()[:20]


def said(role: Role, content: str | None, at: int | None = None, name: str | None = None) -> list[NewMessage]:
    """The message for some text: none if it is blank, and several if it is too long for one."""
    if not content or content.isspace():
        return []
    name = name[: limits.NAME_LENGTH] if name else None
    if len(content) <= _PIECE_LENGTH:
        return [NewMessage(role, content, name, at)]
    return [NewMessage(role, content[i : i + _PIECE_LENGTH], name, at) for i in range(0, len(content), _PIECE_LENGTH)]


def called(tool: Any, arguments: Any, at: int | None = None) -> list[NewMessage]:
    """The message for a tool call: `name(arguments)`."""
    if isinstance(arguments, str) and "\\u" in arguments:
        # Arguments that arrive as a JSON string often spell every non-ASCII letter as an escape.
        with suppress(ValueError):
            arguments = msgspec.json.decode(arguments)
    return said("assistant", f"{as_text(tool)}({as_text(arguments)})", at)


def as_text(value: Any) -> str:
    """Text as it is, nothing for null, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def role_of(speaker: str) -> Role | None:
    return ROLES.get(speaker) or ROLES.get(unicodedata.normalize("NFKC", speaker).strip(" \t.:").lower())


def voice(speaker: str, name: str | None = None) -> tuple[Role, str | None]:
    """The role and name for a speaker. One that is no known role, as in a role play, is a person of that name."""
    role = role_of(speaker)
    return (role, name) if role else ("user", name or speaker)


def moment(value: Any) -> int | None:
    """An application's time, in ISO 8601 or epoch seconds or milliseconds. A message is worth keeping without one."""
    try:
        if isinstance(value, str):
            return moment(float(value)) if value.replace(".", "", 1).isdecimal() else to_millis(value)
        if value and isinstance(value, int | float):
            return to_millis(round(value * 1000) if value < _LARGEST_SECONDS else value)
    except (ValueError, OverflowError):
        pass
    return None


def charge(messages: list[NewMessage], input_tokens: int, output_tokens: int) -> None:
    """Put token counts on the last of these messages."""
    if messages and (input_tokens > 0 or output_tokens > 0):
        messages[-1].usage = Usage(max(input_tokens, 0), max(output_tokens, 0))
