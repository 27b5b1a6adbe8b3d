"""The one session model that every format yields, and the helpers that build it."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from service.wire import limits
from service.wire.common import MetadataKey, Role, Tag, Usage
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
SLICE_BYTES = 4 * 1024 * 1024
_ROOT_LENGTH = limits.NAME_LENGTH - 32
_KEY: TypeAdapter[str] = TypeAdapter(MetadataKey)
_TAG: TypeAdapter[str] = TypeAdapter(Tag)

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
    # An agent's log: it is only ever added to, and may be given its title after the session was created.
    live: bool = False
    # About how long it is as JSON, if the reader knows. It saves measuring each message.
    size: int | None = None
    # What the file also has, such as a discarded retry or a fork's copy of its parent. A retained session that holds
    # these is the same conversation, read less well.
    set_aside: Iterable[NewMessage] = ()
    # Other ids under which parts of the conversation may be retained, such as one for each request of a log.
    former_ids: Sequence[str] = ()
    # Whether those hold other conversations too, and so stay listed.
    split_off: bool = False
    # Its format leaves a reader nothing to interpret, so any difference from what is retained is an edit.
    verbatim: bool = False
    # It can change while the file that it was read from does not.
    changes_elsewhere: bool = False
    # The kinds of secret in it, if it was scanned.
    secrets: Sequence[str] = ()


def head(
    origin: str,
    id: str | int | None,
    messages: Iterable[NewMessage],
    *,
    title: str | None = None,
    started_at: int | None = None,
    model: str | None = None,
    archived: bool = False,
    metadata: Mapping[str, Any] | None = None,
    tags: Sequence[Any] = (),
) -> NewSession:
    """The id and descriptive fields of a session from another application, made to fit the API's limits."""
    pairs = [
        (key, text[: limits.METADATA_VALUE_LENGTH])
        for key, value in (metadata or {}).items()
        if (text := as_text(value)) and _fits(_KEY, key)
    ]
    return NewSession(
        chat_session_id=session_id(id, messages),
        origin=origin,
        title=(title or "").strip()[: limits.TITLE_LENGTH] or None,
        started_at=started_at,
        model_id=(model or "")[: limits.NAME_LENGTH] or None,
        status="archived" if archived else None,
        metadata=dict(pairs[: limits.METADATA_KEYS]) or None,
        add_metadata=bool(pairs) or None,
        tags=[tag for tag in tags if _fits(_TAG, tag)][: limits.TAGS] or None,
    )


def _fits(rule: TypeAdapter[str], value: Any) -> bool:
    try:
        return bool(rule.validate_python(value))
    except ValidationError:
        return False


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


def branch_id(root: str, forked_from: str, through_fork: Iterable[NewMessage]) -> str:
    """The id of an edited branch. It depends on nothing after the first message that differs, so it lasts."""
    return f"{root[:_ROOT_LENGTH]}~{fingerprint(through_fork, salt=forked_from)}"


def fill_times(session: Session) -> None:
    """Give a message with no time that of the one before it, or else the session's start or its first time."""
    start = session.head.started_at
    if start is None:
        start = next((message.at for message in session.messages if message.at is not None), None)
    if start is not None:
        timed = _Timed(session.messages, start)
        session.messages = list(timed) if isinstance(session.messages, list) else timed


@dataclass
class _Timed:
    messages: Iterable[NewMessage]
    start: float | str

    def __iter__(self) -> Iterator[NewMessage]:
        at = self.start
        for message in self.messages:
            at = message.at = at if message.at is None else message.at
            yield message


def size_of(message: NewMessage) -> int:
    """About how long a message is as JSON."""
    size = _OVERHEAD + len(message.content) + len(message.name or "")
    for evidence in message.evidence or ():
        size += _OVERHEAD + len(evidence.label) + len(evidence.locator)
    return size


def slices(messages: Iterable[NewMessage]) -> Iterator[list[NewMessage]]:
    """Runs of messages of about `SLICE_BYTES`."""
    run: list[NewMessage] = []
    size = 0
    for message in messages:
        run.append(message)
        size += size_of(message)
        if size >= SLICE_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run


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
    messages = said("assistant", f"{as_text(tool)}({as_text(arguments)})", at, as_text(tool))
    for message in messages:
        message.is_tool_call = True
    return messages


def answered(tool: str | None, output: str, at: int | None = None, *, failed: bool = False) -> list[NewMessage]:
    """The message for a tool's result. A failure is kept even if the tool said nothing."""
    messages = said("tool", output, at, tool)
    if failed:
        messages = messages or said("tool", "(failed with no output)", at, tool)
        for message in messages:
            message.is_error = True
    return messages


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
