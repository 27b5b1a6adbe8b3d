"""GitHub Copilot CLI's `events.jsonl`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from pydantic import Field

from backscroll.importers.blocks import Blocks
from backscroll.importers.logs import Log
from backscroll.importers.model import Session, as_text, charge, moment, said
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.requests import NewMessage

NAME = "copilot-cli"
LABEL = "Copilot CLI log"

_OWN_TYPES = ("session.start", "user.message", "assistant.message")
# Other kinds report progress, or repeat a message piece by piece.
_SPOKEN = ("user.", "assistant.")


class Event(Foreign):
    type: str
    timestamp: Any = None
    data: dict[str, Any] = Field(default_factory=dict)


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    return any(sample.get("type") in _OWN_TYPES and "data" in sample for sample in samples)


def read(source: Source) -> Iterator[Session]:
    path, blocks = source.path, Blocks(source)
    log = Log((path.parent.name if path.stem == "events" else path.stem) or None)
    with closing(Spool()) as spool:
        for _, event in records(source, Event, live=True):
            _describe(log, event)
            log.add(spool, _messages(event, log, blocks, source))
        yield log.spooled(NAME, spool, source)


def _describe(log: Log, event: Event) -> None:
    data = event.data
    log.model = log.model or as_text(data.get("selectedModel") or data.get("newModel") or data.get("model"))
    if event.type == "session.start":
        log.id, log.started_at = as_text(data.get("sessionId")) or log.id, moment(event.timestamp)
        if isinstance(context := data.get("context"), dict):
            log.cwd, log.repo, log.branch = (as_text(context.get(key)) for key in ("cwd", "repository", "branch"))
    elif event.type == "session.title_changed":
        log.title = as_text(data.get("title"))


def _messages(event: Event, log: Log, blocks: Blocks, source: Source) -> list[NewMessage]:
    at, data = moment(event.timestamp), event.data
    match event.type:
        case "user.message":
            return blocks.messages("user", data.get("content"), at)
        case "system.message" | "session.error":
            return blocks.messages("system", data.get("content") or data.get("message"), at)
        case "assistant.reasoning":
            return _thought(data.get("content"), at, log)
        case "assistant.message":
            messages = _thought(data.get("reasoningText"), at, log)
            messages += blocks.messages("assistant", data.get("content"), at)
            for call in (call for call in data.get("toolRequests") or () if isinstance(call, dict)):
                messages += blocks.call(call.get("toolCallId"), call.get("name"), call.get("arguments"), at)
            charge(messages, 0, written if isinstance(written := data.get("outputTokens"), int) else 0)
            return messages
        case "tool.execution_complete":
            output = data.get("error") or data.get("result")
            if isinstance(output, dict):
                output = output.get("content", output.get("message", output))
            return blocks.result(data.get("toolCallId"), output, at, failed=data.get("success") is False)
    source.drop("record of type", event.type, data if event.type.startswith(_SPOKEN) else None)
    return []


def _thought(text: Any, at: int | None, log: Log) -> list[NewMessage]:
    """Some versions write a thought both as an event and in its reply."""
    is_repeated = any(message.content == text for message in log.latest)
    return [] if is_repeated else said("assistant", as_text(text), at, "thinking")
