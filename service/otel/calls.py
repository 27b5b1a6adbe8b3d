"""A call to a model, with the hashes by which its messages are recognized when a later call repeats them.

A message's digest would let a short secret in it be guessed. So redaction and deletion replace each stored digest with
the message's outline, which hashes only its role and the length of each word. The outline then recognizes it.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from service.otel.spans import Message, Span

# How many of a history's last replies are looked up, to find the conversation of a call that names none.
_REPLIES_LOOKED_UP = 3
# Chinese and Japanese have no spaces, so their outline is the length of each clause.
_CLAUSE_END = re.compile("[，。、]")


class Hashes(NamedTuple):
    digest: int
    outline: int
    exchange: int | None
    exchange_outline: int | None


class Call:
    """`messages` are the history, then the reply, then the error if there was one. Methods take an index into them."""

    def __init__(self, span: Span, neighbours: Sequence[Span] = ()) -> None:
        """`neighbours` are the spans around it that are no calls. It takes what it lacks from those that enclose it."""
        self.span = span
        history, reply = span.history, span.reply
        self.messages = history + reply
        if span.error:
            self.messages.append(Message("system", span.error, "error", is_error=True))
        self.history = range(len(history))
        self.last_reply = len(history) + len(reply) - 1 if reply else None
        self.earlier_replies = [index for index in self.history if history[index].role == "assistant"]
        self.digests = [_hash(message.role, message.content.strip()) for message in self.messages]
        self.failed_tools = [one for one in neighbours if one.failed_tool]
        self._scope = repr((span.owner, span.metadata.get("service"), span.metadata.get("user")))
        self._outlines: dict[int, int] = {}

        self.conversation, self.metadata = span.conversation, span.metadata
        for other in sorted(neighbours, key=lambda one: -one.started):
            if other.trace == span.trace and other.started <= span.started <= other.ended:
                self.conversation = self.conversation or other.conversation
                self.metadata = other.metadata | self.metadata

    def outline(self, index: int) -> int:
        if index not in self._outlines:
            words = _CLAUSE_END.sub(" ", self.messages[index].content).split()
            self._outlines[index] = _hash("outline", self.messages[index].role, list(map(len, words)))
        return self._outlines[index]

    def exchange(self, index: int) -> int | None:
        """Hash a reply together with the prompt or tool result that it answers. Any other message has no exchange."""
        prompt = self._prompts.get(index)
        return None if prompt is None else _hash(self._scope, self.digests[prompt], self.digests[index])

    def exchange_outline(self, index: int) -> int | None:
        prompt = self._prompts.get(index)
        return None if prompt is None else _hash(self._scope, self.outline(prompt), self.outline(index))

    def hashes(self, index: int) -> Hashes:
        return Hashes(self.digests[index], self.outline(index), self.exchange(index), self.exchange_outline(index))

    def exchanges(self, index: int) -> list[int]:
        """Return what a retained copy of this reply may have as its exchange, redacted or not."""
        return [one for one in (self.exchange(index), self.exchange_outline(index)) if one is not None]

    @property
    def replies_to_look_up(self) -> list[int]:
        """The last few, and the first in case the calls that made those are lost."""
        return sorted({*self.earlier_replies[:1], *self.earlier_replies[-_REPLIES_LOOKED_UP:]})

    @cached_property
    def instructions(self) -> int:
        """The outline of its system prompt, which tells a conversation's own calls from side calls."""
        return _hash(*(self.outline(index) for index in self.history if self.messages[index].role == "system"))

    @cached_property
    def tool_names(self) -> dict[str | None, str | None]:
        """By the id of the tool call."""
        return {one.tool_call_id: one.name for one in self.messages if one.is_tool_call and one.tool_call_id}

    @cached_property
    def _prompts(self) -> dict[int, int]:
        prompts, prompt = {}, None
        for index, message in enumerate(self.messages):
            if message.role in ("user", "tool"):
                prompt = index
            elif message.role == "assistant" and prompt is not None:
                prompts[index] = prompt
        return prompts


def calls_in(spans: Iterable[Span]) -> Iterator[Call]:
    """Yield the calls that have content, in the order in which they began."""
    calls = []
    neighbours: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        if span.is_call:
            calls.append(span)
        else:
            neighbours[span.trace].append(span)
    # Where times are equal, a longer history is the later one.
    for span in sorted(calls, key=lambda one: (one.started, len(one.inputs) + len(one.events))):
        if span.has_content:
            yield Call(span, neighbours[span.trace])


def _hash(*values: object) -> int:
    """Return a hash that fits a Postgres bigint."""
    text = "\0".join(map(str, values))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
