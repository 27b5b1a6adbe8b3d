"""Messages as Anthropic's API has them: OpenAI's shape, with a `system` beside it and tools in content blocks."""

from collections.abc import Iterator
from typing import Any

from backscroll.importers.formats import openai
from backscroll.importers.model import Session
from backscroll.importers.sources import Source

NAME = "anthropic"
LABEL = "Anthropic messages"

_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "image", "document")


def recognises(samples: list[dict[str, Any]], head: str) -> bool:
    samples = list(map(openai.unwrapped, samples))
    contents = [message.get("content") for message in openai.sampled_messages(samples)]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return openai.recognises(samples, head) and (
        any("system" in sample for sample in samples)
        or any(isinstance(block, dict) and block.get("type") in _OWN_BLOCKS for block in blocks)
    )


def read(source: Source) -> Iterator[Session]:
    return openai.read(source, origin=NAME)
