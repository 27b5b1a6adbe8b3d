"""Claude Code's session logs. A subagent's lines make a session of their own."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from backscroll.importers import logs
from backscroll.importers.blocks import Blocks
from backscroll.importers.model import Session, charge, moment, said
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.common import Role
from service.wire.requests import NewMessage

NAME = "claude-code"
LABEL = "Claude Code log"

# From the least to the most deliberate.
_TITLE_TYPES = ("summary", "ai-title", "custom-title")
_OWN_TYPES = ("ai-title", "custom-title", "file-history-snapshot", "queue-operation")
# What the program writes in the person's name.
_INJECTED = re.compile(
    r"\s*(?:<(system-reminder|local-command-\w+|ide_\w+|bash-std\w+|task-notification|user-prompt-submit-hook)>.*?</\1>"
    r"|\[Request interrupted by user[^\]]*\])\s*",
    re.DOTALL,
)
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)


class Tokens(Foreign):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class Message(Foreign):
    id: str | None = None
    model: str | None = None
    content: Any = None
    usage: Tokens | None = None


class Line(Foreign, alias_generator=to_camel):
    type: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    message: Message | str | None = None
    content: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    summary: Any = None
    ai_title: str | None = None
    custom_title: str | None = None


class _Reply(NamedTuple):
    """The tokens charged so far for a session's latest reply."""

    id: str | None
    read: int = 0
    written: int = 0


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any(
        sample.keys() & {"parentUuid", "leafUuid"}
        or sample.get("type") in _OWN_TYPES
        or (sample.get("type") in ("user", "assistant") and isinstance(sample.get("message"), dict))
        for sample in samples
    )


def read(source: Source) -> Iterator[Session]:
    # A file may hold several sessions: a resumed one repeats its forerunner, and old ones have subagents inline.
    found: dict[tuple[str | None, str | None], logs.Log] = {}
    titles: dict[tuple[str | None, str], str] = {}
    # Hashes take a quarter of the memory of the ids themselves.
    seen: set[int] = set()
    replies: dict[int, _Reply] = {}
    blocks = Blocks(source)
    session_id = None
    with closing(Spool()) as spool:
        for number, line in records(source, Line, live=True):
            session_id = line.session_id or session_id
            if line.type in _TITLE_TYPES:
                if isinstance(title := line.custom_title or line.ai_title or line.summary, str):
                    titles[line.session_id, line.type] = title
                continue
            if line.type not in ("user", "assistant", "system") or line.is_meta:
                source.leave_out("meta line" if line.is_meta else line.type)
                continue
            if line.uuid:
                if (identity := hash((session_id, line.uuid))) in seen:
                    source.leave_out("repeated line")
                    continue
                seen.add(identity)

            key = session_id, (line.agent_id or "") if line.is_sidechain else None
            if key not in found:
                # A subagent's lines carry the id of its parent.
                agent = f"/agent-{line.agent_id or line.uuid}" if line.is_sidechain else ""
                found[key] = logs.Log(session_id and session_id + agent, number)
            log = found[key]
            message = line.message if isinstance(line.message, Message) else Message(content=line.message)
            messages = _messages(line, message, blocks)
            if message.model != "<synthetic>":
                log.model = log.model or message.model
            if message.usage and messages:
                replies[log.line] = _charge(messages, message.id, message.usage, replies.get(log.line))
            log.add(spool, messages)

        for (id, agent_id), log in found.items():
            if agent_id is None:
                ranked = (titles.get((whose, kind)) for kind in reversed(_TITLE_TYPES) for whose in (id, None))
                log.title = next(filter(None, ranked), None)
        yield from logs.sessions(NAME, list(found.values()), spool, source)


def _messages(line: Line, message: Message, blocks: Blocks) -> list[NewMessage]:
    at = moment(line.timestamp)
    if line.type == "assistant":
        return blocks.messages("assistant", message.content, at)
    if line.type == "system" or line.is_compact_summary:
        return blocks.messages("system", message.content or line.content, at)
    messages = []
    for each in blocks.messages("user", message.content, at):
        messages += _own_words(each.content, at) if each.role == "user" and not each.name else [each]
    return messages


def _own_words(text: str, at: int | None) -> list[NewMessage]:
    """Part what the person typed from what the program put before it, which becomes a system message."""
    end = 0
    while injected := _INJECTED.match(text, end):
        end = injected.end()
    words = text[end:]
    role: Role = "user"
    if words.startswith("<command-") and (command := _COMMAND_NAME.search(words)):
        given = _COMMAND_ARGUMENTS.search(words)
        arguments = given[1].strip() if given else ""
        words, role = f"{command[1]} {arguments}".strip(), "user" if arguments else "system"
    return said("system", text[:end].strip(), at) + said(role, words, at)


def _charge(messages: list[NewMessage], id: str | None, usage: Tokens, latest: _Reply | None) -> _Reply:
    """Each line of a reply repeats the reply's counts so far, so a line is charged what it adds."""
    read = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    written = usage.output_tokens or 0
    before = latest if id and latest and latest.id == id else _Reply(id)
    charge(messages, read - before.read, written - before.written)
    return _Reply(id, max(read, before.read), max(written, before.written))
