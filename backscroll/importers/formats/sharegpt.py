"""The ShareGPT layout of many public data sets."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from backscroll.importers.model import Session, as_text, head, said, voice
from backscroll.importers.records import Foreign, records
from backscroll.importers.sources import Source

NAME = "sharegpt"
LABEL = "ShareGPT"


class Turn(Foreign):
    speaker: str = Field(alias="from")
    value: Any = None


class Conversation(Foreign):
    conversations: list[Turn]
    id: str | int | None = None
    title: str | None = None
    model: str | None = None
    system: str | None = None


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    lists = [sample["conversations"] for sample in samples if isinstance(sample.get("conversations"), list)]
    return any(isinstance(turn, dict) and "from" in turn for turns in lists for turn in turns)


def read(source: Source) -> Iterator[Session]:
    for line, conversation in records(source, Conversation):
        messages = said("system", conversation.system)
        for turn in conversation.conversations:
            role, name = voice(turn.speaker)
            messages += said(role, as_text(turn.value), name=name)
        described = head(NAME, conversation.id, messages, title=conversation.title, model=conversation.model)
        yield Session(described, messages, source.place(line))
