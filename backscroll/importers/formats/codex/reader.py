"""Reads the lines of a rollout. Messages are taken from `response_item` lines, which `event_msg` lines only repeat."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from backscroll.importers import logs
from backscroll.importers.blocks import Blocks
from backscroll.importers.formats.codex import rollouts
from backscroll.importers.model import Session, as_text, branch_id, charge, moment, said
from backscroll.importers.records import records
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.common import Usage
from service.wire.requests import NewMessage

NAME = "codex"
LABEL = "Codex CLI log"

# What the program writes in the person's name: a few known openings, and any text that is one element whose name has
# an underscore, as no HTML element's has.
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|INSTRUCTIONS|permissions instructions"
    r"|turn_aborted|user_shell_command|user_action|subagent_notification|skill)>"
    r"|<(?P<tag>[a-z]+_[a-z_]+)( [^<>]*)?>.*</(?P=tag)>\s*\Z)",
    re.DOTALL,
)
# An editor puts its open files before this heading.
_REQUEST_HEADING = "## My request for Codex:"
_REPEATS = ("user_message", "agent_message", "agent_reasoning")
_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
# A fork writes its copy of the parent in one burst.
_PAUSE_MILLISECONDS = 2_000


@dataclass(slots=True)
class _Line:
    type: str
    at: int | None
    payload: dict[str, Any]
    messages: list[NewMessage]


@dataclass
class _Replay:
    """The turns and messages of a fork's parent, which the fork's log begins by repeating."""

    turns: set[str] = field(default_factory=set)
    texts: Counter[int] = field(default_factory=Counter)
    in_known_turn: bool = False
    at: int | None = None

    def covers(self, line: _Line) -> bool:
        paused = bool(line.at and self.at and line.at - self.at > _PAUSE_MILLISECONDS)
        self.at = line.at
        if turn := as_text(line.payload.get("turn_id")):
            self.in_known_turn = turn in self.turns
            return self.in_known_turn
        texts = [hash(message.content) for message in line.messages]
        known = all(self.texts[text] > 0 for text in texts)
        self.texts.subtract(texts)
        return known and (self.in_known_turn or not paused)


@dataclass
class _Thread(logs.Log):
    replay: _Replay | None = None
    begun: bool = False
    tokens: tuple[int, int] = (0, 0)


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any(
        (sample.get("type") in _KINDS and "payload" in sample)
        or sample.get("record_type") == "state"
        or sample.keys() - {"git"} == {"id", "timestamp", "instructions"}
        for sample in samples
    )


def read(source: Source) -> Iterator[Session]:
    threads: list[_Thread] = []
    with closing(Spool()) as spool:
        for line in _lines(source):
            meta = line.payload if line.type == "session_meta" else {}
            # A fork's own `session_meta` is followed at once by its parent's. A later one begins another log.
            if not threads or (meta and threads[-1].begun and meta.get("id") != threads[-1].id):
                threads.append(_begin(meta, line.at, source))
                _take_earlier_rollouts(threads[-1], meta, spool, source)
            _take(threads[-1], line, spool, source)
        for thread in threads:
            thread.title = rollouts.title(source, thread.id) or thread.title
        yield from logs.sessions(NAME, threads, spool, source)


def _lines(source: Source) -> Iterator[_Line]:
    blocks = Blocks(source)
    repeated = spoken = False
    for _, record in records(source, dict[str, Any], live=True):
        kind, payload, at = as_text(record.get("type")), record.get("payload"), moment(record.get("timestamp"))
        if "payload" not in record and "record_type" not in record:
            # The oldest layout has the payloads alone.
            kind, payload = "response_item" if kind or "role" in record else "session_meta", record
        line = _Line(kind or "state", at, payload if isinstance(payload, dict) else {}, [])
        if kind == "response_item":
            line.messages = _messages(line.payload, at, blocks)
        elif kind == "compacted":
            line.messages = said("system", as_text(line.payload.get("message")), at)
        repeated, spoken = repeated or line.payload.get("type") in _REPEATS, spoken or bool(line.messages)
        yield line
    if repeated and not spoken:
        source.broken(1, "its words are only in `event_msg` lines, with no `response_item`, and were not imported")


def _begin(meta: dict[str, Any], at: int | None, source: Source) -> _Thread:
    thread = _Thread(as_text(meta.get("id")) or None, source.line, started_at=at, cwd=as_text(meta.get("cwd")))
    if isinstance(git := meta.get("git"), dict):
        thread.repo, thread.branch = as_text(git.get("repository_url")), as_text(git.get("branch"))
    match meta:
        case {"parent_thread_id": str(id)} | {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(id)}}}}:
            thread.parent = id
    return thread


def _take(thread: _Thread, line: _Line, spool: Spool, source: Source) -> None:
    thread.begun = thread.begun or bool(line.messages)
    if line.type == "session_meta" and not thread.begun and not thread.replay:
        copied = as_text(
            line.payload.get("forked_from_id") if line.payload.get("id") == thread.id else line.payload.get("id")
        )
        if copied:
            thread.parent = thread.parent or copied
            thread.replay = _replay(copied, source)
    elif thread.replay and not thread.replay.covers(line):
        thread.replay = None
    if thread.replay:
        thread.set_aside(spool, line.messages)
    else:
        thread.add(spool, line.messages)
    match line.type, line.payload:
        case (("session_meta" | "turn_context"), _):
            thread.model = thread.model or as_text(line.payload.get("model"))
        case "event_msg", {"info": {"total_token_usage": {"input_tokens": int(i), "output_tokens": int(o)}}}:
            if thread.latest:
                had = thread.latest[-1].usage or Usage()
                more = i - thread.tokens[0] + (had.input_tokens or 0), o - thread.tokens[1] + (had.output_tokens or 0)
                charge(thread.latest, *more)
            if thread.latest or thread.replay:
                thread.tokens = i, o
        case "event_msg", {"thread_name": str(title)}:
            thread.title = thread.title if thread.replay else title
        case "event_msg", _:
            if line.payload.get("type") not in _REPEATS:
                source.leave_out(line.payload.get("type"))
        case kind, _ if kind not in ("response_item", "compacted"):
            source.drop("record of type", kind, line.payload if "role" in line.payload else None)


def _lines_of(file: PurePath, source: Source) -> Iterator[tuple[_Line, Source]]:
    return ((line, neighbour) for neighbour in source.neighbour(file) for line in _lines(neighbour))


def _replay(parent: str, source: Source) -> _Replay | None:
    """Without the parent's log, the fork's copy is the only one, and stays."""

    def of_parent() -> _Replay:
        replay = _Replay()
        for line, _ in (pair for file in files for pair in _lines_of(file, source)):
            replay.turns.add(as_text(line.payload.get("turn_id")))
            replay.texts.update(hash(message.content) for message in line.messages)
        return replay

    if not (files := rollouts.of_thread(source, parent)):
        return None
    # Forks of one parent lie side by side, so only the latest parent is kept.
    whole = source.tree.once(_replay, of_parent, version=(parent, *map(source.tree.version, files)))
    return _Replay(whole.turns, whole.texts.copy())


def _take_earlier_rollouts(thread: _Thread, meta: dict[str, Any], spool: Spool, source: Source) -> None:
    """A reverted thread goes on in a new rollout. The session is all of them, in the order written."""
    if not thread.id or not (meta.get("history_base") or f"{thread.id}_" in source.path.name):
        return
    own_name, files = rollouts.rollout_name(source.path), rollouts.of_thread(source, thread.id)
    earlier = list(takewhile(lambda file: rollouts.rollout_name(file) != own_name, files))
    if not earlier:
        if meta.get("history_base") and not meta.get("forked_from_id"):
            source.broken(source.line, "the thread begins in an earlier rollout, which is not in this folder")
        return
    thread.started_at = None
    for line, neighbour in (pair for file in earlier for pair in _lines_of(file, source)):
        thread.started_at = thread.started_at or line.at
        _take(thread, line, spool, neighbour)
    # Read by itself, a later rollout passes for an edited branch of the first.
    first, own = (
        (each for line, _ in _lines_of(file, source) for each in line.messages) for file in (earlier[0], source.path)
    )
    shared: list[NewMessage] = []
    for theirs, ours in zip(first, own, strict=False):
        shared.append(ours)
        if (theirs.role, theirs.content) != (ours.role, ours.content):
            thread.former_ids = [branch_id(thread.id, thread.id, shared)]
            break


def _messages(item: dict[str, Any], at: int | None, blocks: Blocks) -> list[NewMessage]:
    if item.get("type") == "agent_message":  # From another agent.
        return blocks.messages("system", item.get("content"), at)
    if item.get("role") != "user":
        return blocks.item(item, at)
    parts = item["content"] if isinstance(item.get("content"), list) else [item.get("content")]
    return _own_words([blocks.words(part) for part in parts], at)


def _own_words(texts: list[str], at: int | None) -> list[NewMessage]:
    """Part what the person typed from instructions and context, which become a system message."""
    injected, words = [], []
    for text in filter(None, texts):
        if _INJECTED.match(text):
            injected.append(text)
        elif text.startswith("# Context from my IDE") and _REQUEST_HEADING in text:
            context, _, request = text.partition(_REQUEST_HEADING)
            injected.append(context.strip())
            words.append(request.strip())
        else:
            words.append(text)
    return said("system", "\n".join(injected), at) + said("user", "\n".join(words), at)
