"""Reads the lines of a log. A subagent's lines make a session of their own."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from backscroll.importers import logs
from backscroll.importers.blocks import Blocks
from backscroll.importers.formats.claude_code import side_files
from backscroll.importers.formats.claude_code.prompts import Queue, own_words
from backscroll.importers.model import Session, charge, moment
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from backscroll.importers.spool import Joined, Spool
from service.wire.requests import NewMessage

NAME = "claude-code"
LABEL = "Claude Code log"

# From the most to the least deliberate.
_TITLE_TYPES = ("custom-title", "ai-title", "summary")
_OWN_TYPES = ("ai-title", "custom-title", "file-history-snapshot", "queue-operation")
_MESSAGE_TYPES = ("user", "assistant", "system", "tool_result")


class Tokens(Foreign):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class Message(Foreign):
    id: str | None = None
    model: str | None = None
    content: Any = None
    text: Any = None
    # Qwen Code writes the same lines, with Google's parts for content.
    parts: Any = None
    usage: Tokens | None = None


class Line(Foreign, alias_generator=to_camel):
    type: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    message: Message | str | None = None
    content: Any = None
    attachment: Any = None
    operation: str | None = None
    origin: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    summary: Any = None
    leaf_uuid: str | None = None
    ai_title: str | None = None
    custom_title: str | None = None


class _Reply(NamedTuple):
    """The tokens charged so far for a session's latest reply."""

    id: str | None
    read: int = 0
    written: int = 0


@dataclass
class _Log(logs.Log):
    origin: str = NAME
    summary: str | None = None
    reply: _Reply | None = None
    queue: Queue = field(default_factory=Queue)


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any(
        sample.keys() & {"parentUuid", "leafUuid"}
        or sample.get("type") in _OWN_TYPES
        or (sample.get("type") in ("user", "assistant") and isinstance(sample.get("message"), dict))
        for sample in samples
    )


def read(source: Source) -> Iterator[Session]:
    with closing(Spool()) as spool:
        reader = _Reader(source, spool)
        for _, line in records(source, Line, live=True):
            reader.take(line)
        yield from reader.sessions()


class _Reader:
    """A file may hold several sessions: a resumed one repeats its forerunner, and old ones have subagents inline."""

    def __init__(self, source: Source, spool: Spool) -> None:
        self._source, self._spool, self._blocks = source, spool, Blocks(source)
        self._session_id: str | None = None
        self._logs: dict[tuple[str | None, str | None], _Log] = {}
        self._titles: dict[tuple[str | None, str], str] = {}
        self._summaries = side_files.summaries(source)
        # Hashes take a quarter of the memory of the ids themselves.
        self._seen: set[int] = set()
        # For the uuid of each line of an inline subagent, and for each session, the subagent's first uuid.
        self._inline_agents: dict[str | None, str] = {}
        self._inline_logs: dict[str | None, list[_Log]] = {}

    def take(self, line: Line) -> None:
        self._session_id = line.session_id or self._session_id
        if line.type in _TITLE_TYPES:
            if isinstance(title := line.custom_title or line.ai_title or line.summary, str) and not line.leaf_uuid:
                self._titles[line.session_id, line.type] = title
            return
        if line.uuid:
            if (identity := hash((self._session_id, line.uuid))) in self._seen:
                self._source.leave_out("repeated line")
                return
            self._seen.add(identity)
        log = self._log_of(line)
        log.cwd, log.branch = log.cwd or line.cwd, log.branch or line.git_branch
        log.summary = self._summaries.get(line.uuid or "", log.summary)
        message = line.message if isinstance(line.message, Message) else Message(content=line.message)
        messages = self._messages(line, message, log)
        if message.model != "<synthetic>":
            log.model = log.model or message.model
        if message.usage and messages:
            log.reply = _charge(messages, message.id, message.usage, log.reply)
        log.add(self._spool, messages)

    def _log_of(self, line: Line) -> _Log:
        session, agent = self._session_id, None
        if line.is_sidechain and not (agent := line.agent_id):
            # An inline subagent begins with a line that has no parent among the subagents' lines.
            linked = "parent_uuid" in line.model_fields_set and line.type == "user"
            latest = None if linked else self._inline_agents.get(session)
            agent = self._inline_agents.get(line.parent_uuid or "", latest)
            agent = self._inline_agents[line.uuid] = self._inline_agents[session] = agent or str(line.uuid)
        if (session, agent) not in self._logs:
            # A subagent's lines carry the id of its parent.
            id, parent = (session and f"{session}/agent-{agent}", session) if agent else (session, None)
            log = self._logs[session, agent] = _Log(id, self._source.line, parent=parent)
            if agent and not line.agent_id:
                self._inline_logs.setdefault(session, []).append(log)
        return self._logs[session, agent]

    def _messages(self, line: Line, message: Message, log: _Log) -> list[NewMessage]:
        at, blocks = moment(line.timestamp), self._blocks
        content = message.content or message.text or line.content
        sender = line.origin.get("kind") if isinstance(line.origin, dict) else None
        match line.type, line.attachment:
            case "queue-operation", _:
                return log.queue.operate(line.operation, blocks.words(content), at)
            case "attachment", {"type": "queued_command"}:
                return log.queue.attach(line.attachment, blocks.words(line.attachment.get("prompt")), at)
        if line.type not in _MESSAGE_TYPES:
            self._source.drop("record of type", line.type, [content, message.parts])
        elif line.is_meta and sender not in ("channel", "peer"):
            self._source.leave_out("meta line")
        elif message.parts is not None:
            log.origin = "qwen-code"
            return blocks.parts("assistant" if line.type == "assistant" else "user", message.parts, at)
        elif line.type == "assistant":
            log.queue.forget_delivered()
            return blocks.messages("assistant", content, at)
        elif line.type == "system" or line.is_compact_summary or sender == "peer":
            return blocks.messages("system", content, at)
        else:
            return [*chain(*(self._from_user_line(each, log) for each in blocks.messages("user", content, at)))]
        return []

    def _from_user_line(self, message: NewMessage, log: _Log) -> list[NewMessage]:
        if message.role == "user" and not message.name:
            return [] if log.queue.was_delivered(message.content) else own_words(message.content, moment(message.at))
        if message.role == "tool" and (whole := side_files.whole_output(message, self._session_id, self._source)):
            log.set_aside(self._spool, [message])
            return whole
        return [message]

    def sessions(self) -> Iterator[Session]:
        for (id, agent), log in self._logs.items():
            if not log.latest:
                continue
            if agent is None:
                ranked = (self._titles.get((whose, kind)) for kind in _TITLE_TYPES for whose in (id, None))
                log.title = next(filter(None, ranked), log.summary)
            for _ in log.queue.waiting():
                self._source.leave_out("prompt that was never sent")
            session = log.spooled(log.origin, self._spool, self._source)
            # Inline subagents may all be retained as one session, under the first one's id.
            first, *others = self._inline_logs.get(id) or [log]
            if log is first:
                merged = (self._spool.messages(str(other.line)) for other in others)
                session.set_aside = Joined([session.set_aside, *merged])
            elif first.id and any(log is other for other in others):
                session.former_ids, session.split_off = [first.id], True
            yield session


def _charge(messages: list[NewMessage], id: str | None, usage: Tokens, latest: _Reply | None) -> _Reply:
    """Each line of a reply repeats the reply's counts so far, so a line is charged what it adds."""
    read = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    written = usage.output_tokens or 0
    before = latest if id and latest and latest.id == id else _Reply(id)
    charge(messages, read - before.read, written - before.written)
    return _Reply(id, max(read, before.read), max(written, before.written))
