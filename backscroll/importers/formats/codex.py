"""Codex CLI's rollout logs. Messages are taken from `response_item` lines, which `event_msg` lines only repeat."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from backscroll.importers import logs
from backscroll.importers.blocks import Blocks
from backscroll.importers.model import Session, as_text, charge, moment, role_of, said
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.common import Usage
from service.wire.requests import NewMessage

NAME = "codex"
LABEL = "Codex CLI log"

# What the program writes in the person's name.
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|INSTRUCTIONS|permissions instructions"
    r"|turn_aborted|user_shell_command|user_action|subagent_notification|skill)>)"
)
# An editor puts its open files before this heading.
_REQUEST_HEADING = "## My request for Codex:"
_REPEATS = ("user_message", "agent_message", "agent_reasoning")


class Line(Foreign):
    type: str | None = None
    timestamp: Any = None
    payload: Any = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context")
    return any(sample.get("type") in kinds and "payload" in sample for sample in samples)


def read(source: Source) -> Iterator[Session]:
    found: list[logs.Log] = []
    blocks = Blocks(source)
    totals = (0, 0)
    with closing(Spool()) as spool:
        for number, line in records(source, Line, live=True):
            at = moment(line.timestamp)
            payload = line.payload if isinstance(line.payload, dict) else {}
            # A fork's own `session_meta` is followed at once by its parent's. A later one begins another log.
            if not found or (line.type == "session_meta" and found[-1].latest and payload.get("id") != found[-1].id):
                id = as_text(payload.get("id")) if line.type == "session_meta" else None
                found.append(logs.Log(id or None, number, started_at=at))
                totals = (0, 0)
            log = found[-1]
            match line.type, payload:
                case "response_item", _:
                    log.add(spool, _messages(payload, at, blocks, source))
                case (("session_meta" | "turn_context"), _):
                    log.model = log.model or as_text(payload.get("model"))
                case "compacted", _:
                    log.add(spool, said("system", as_text(payload.get("message")), at))
                case "event_msg", {"info": {"total_token_usage": {"input_tokens": int(i), "output_tokens": int(o)}}}:
                    if log.latest:
                        had = log.latest[-1].usage or Usage()
                        more = i - totals[0] + (had.input_tokens or 0), o - totals[1] + (had.output_tokens or 0)
                        charge(log.latest, *more)
                        totals = i, o
                case "event_msg", {"thread_name": str(title)}:
                    log.title = title
                case "event_msg", _:
                    if payload.get("type") not in _REPEATS:
                        source.leave_out(payload.get("type"))
                case _:
                    source.leave_out(line.type)
        yield from logs.sessions(NAME, found, spool, source)


def _messages(item: dict[str, Any], at: int | None, blocks: Blocks, source: Source) -> list[NewMessage]:
    kind = as_text(item.get("type")) or "message"
    if kind == "message" and (role := role_of(as_text(item.get("role")))):
        if role != "user":
            return blocks.messages(role, item.get("content"), at)
        parts = item["content"] if isinstance(item.get("content"), list) else [item.get("content")]
        return _own_words([blocks.text(part) for part in parts], at)
    if kind == "reasoning":
        if item.get("encrypted_content"):
            source.leave_out("encrypted reasoning")
        return said("assistant", blocks.text([item.get("summary"), item.get("content")]), at, "thinking")
    if kind.endswith("_call_output"):
        return blocks.result(item.get("call_id"), item.get("output"), at)
    if kind.endswith("_call"):
        arguments = next((item[key] for key in ("arguments", "input", "action", "summary") if item.get(key)), None)
        return blocks.call(item.get("call_id"), item.get("name") or kind.removesuffix("_call"), arguments, at)
    source.leave_out(kind)
    return []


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
