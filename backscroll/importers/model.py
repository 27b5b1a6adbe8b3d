"""The one session model that every format yields, and the helpers that build it."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from service.wire import limits
from service.wire.common import Role, Usage
from service.wire.requests import NewMessage, NewSession
from service.wire.times import to_millis

# A character is at most six bytes of JSON, so a piece of this length fits both a message and a request.
_PIECE_LENGTH = limits.MESSAGE_BYTES // 4
# Read as milliseconds, a smaller number would be before 1974; read as seconds, a larger one is after 5000.
_LARGEST_SECONDS = 10**11
_STRING_OR_PLUS = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+")|\+')
_MOST_TOKENS = 2**31 - 1
# What a message or a piece of evidence takes as JSON, beside its text.
_OVERHEAD = 100

ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "claude", "bard", "bing", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("agent", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "tool_response", "function_response", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}


class Broken(ValueError):
    """A record, or a file, that cannot be imported. The message names the cause."""


@dataclass(slots=True)
class Session:
    """A conversation as a file has it.

    `messages` can be iterated more than once. Unless it is a list, it lasts only until the next session is read.
    """

    head: NewSession
    messages: Iterable[NewMessage]
    place: str
    # A live log may be given its title after the session was created.
    live: bool = False
    # About how long it is as JSON, if the reader knows. It saves measuring each message.
    size: int | None = None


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
    """The session's own id, shortened if the API would refuse it, or else one derived from its content."""
    if id is None or id == "":
        return fingerprint(messages)
    if len(id := str(id)) <= limits.NAME_LENGTH:
        return id
    digest = fingerprint([], salt=id)
    return id[: limits.NAME_LENGTH - len(digest)] + digest


def fingerprint(messages: Iterable[NewMessage], salt: str = "") -> str:
    """A digest of roles and contents. Retained ids hold it, so a change here would import everything twice."""
    digest = hashlib.sha256(salt.encode())
    for message in messages:
        digest.update(f"\0{message.role}\0".encode())
        digest.update(message.content.encode())
    return digest.hexdigest()[:20]


def size_of(message: NewMessage) -> int:
    """About how long a message is as JSON."""
    size = _OVERHEAD + len(message.content) + len(message.name or "")
    for evidence in message.evidence or ():
        size += _OVERHEAD + len(evidence.label) + len(evidence.locator)
    return size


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
            arguments = from_json(arguments, allow_inf_nan=False)
    return said("assistant", f"{as_text(tool)}({as_text(arguments)})", at)


def as_text(value: Any) -> str:
    """Text as it is, nothing for null, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    text = to_json(value).decode()
    # Retained texts, and the ids derived from them, spell a large number 1e16 and not 1e+16.
    return _STRING_OR_PLUS.sub(r"\1", text) if "e+" in text else text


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
        messages[-1].usage = Usage(input_tokens=_tokens(input_tokens), output_tokens=_tokens(output_tokens))


def _tokens(count: int) -> int:
    return min(max(count, 0), _MOST_TOKENS)
