"""Decides which of a call's messages a session lacks.

Each call repeats the history, perhaps trimmed or rewritten. All of it up to the last reply that the session holds is
old. What follows that reply is new, unless the session also has it after that reply, as when a call is retried.
"""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from service.otel.calls import Call
from service.wire import limits
from service.wire.bodies import NewMessage, NewSession
from service.wire.common import Usage

ORIGIN = "opentelemetry"
_NS_PER_MS = 1_000_000


@dataclass(slots=True, eq=False)
class Fingerprint:
    """What is kept to recognize a retained message: see `calls`."""

    position: int
    digest: int
    outline: int
    exchange: int | None
    exchange_outline: int | None
    instructions: int | None
    """Those of the call that answered it, if it is a user's and that call had no history."""
    copied: bool
    """It came in a call's history, and not as a call's reply."""
    called_at: int
    call: bytes | None = None
    """The key of the call that ended with it."""


@dataclass(eq=False)
class Transcript:
    """One conversation's session: the fingerprints that matter to the calls in hand, and what those calls add."""

    owner: str | None
    source_id: str
    length: int = 0
    last_at: int = 0
    metadata: dict[str, str] = field(default_factory=dict)
    redacted: bool = False

    calls: list[Call] = field(default_factory=list)
    messages: list[NewMessage] = field(default_factory=list)
    new: list[Fingerprint] = field(default_factory=list)
    claimed: list[Fingerprint] = field(default_factory=list)
    """The copied replies whose own calls have now arrived."""
    late_usage: list[Usage] = field(default_factory=list)
    """Of those calls."""
    _by_digest: dict[int, list[Fingerprint]] = field(default_factory=dict)

    @property
    def model(self) -> str | None:
        return next((call.span.model for call in self.calls if call.span.model), None)

    def remember(self, fingerprint: Fingerprint) -> None:
        insort(self._by_digest.setdefault(fingerprint.digest, []), fingerprint, key=lambda one: one.position)

    def adopt(self, call: Call, times: Sequence[int]) -> None:
        """Fingerprint the last messages of a session that came by another way. They are given as a call's history."""
        for position, (index, at) in enumerate(enumerate(times), self.length - len(times) + 1):
            self._keep(Fingerprint(position, *call.hashes(index), None, True, at * _NS_PER_MS))

    def copies(self, call: Call, index: int) -> list[Fingerprint]:
        """Return the retained messages that equal one of a call's, in order."""
        exact = self._by_digest.get(call.digests[index], [])
        if self.redacted and (outlined := self._by_digest.get(call.outline(index))):
            return sorted(outlined + exact, key=lambda one: one.position)
        return exact

    def is_continued_by(self, call: Call) -> bool:
        """Whether the session holds the last exchange of the call's history, so that no call is missing in between."""
        if not call.earlier_replies or self._last_known_reply(call) != (reply := call.earlier_replies[-1]):
            return False
        latest = self.copies(call, reply)[-1]
        if call.exchange(reply) is None:
            return latest.position == self.length
        return latest.exchange == call.exchange(reply) or latest.exchange == call.exchange_outline(reply)

    def add(self, call: Call) -> list[Fingerprint]:
        """Append what the session lacks of a call. Return the fingerprints that are new or have changed."""
        self.calls.append(call)
        self.metadata = dict(list((self.metadata | call.metadata | self.metadata).items())[: limits.METADATA_KEYS])
        span = call.span
        usage = Usage(input_tokens=span.input_tokens, output_tokens=span.output_tokens)
        if early := self._copied_reply(call):
            unanswered = range(max(call.earlier_replies, default=-1) + 1, len(call.messages))
            added = self._append(call, [index for index in unanswered if not self.copies(call, index)])
            early.copied, early.call = False, span.call_key
            self.claimed.append(early)
            self.late_usage.append(usage)
            return [*added, early]
        added = self._append(call, [*self._new_history(call), *range(len(call.history), len(call.messages))])
        if added:
            added[-1].call = span.call_key if span.is_answered else None
            if span.input_tokens is not None or span.output_tokens is not None:
                self.messages[-1].usage = usage
        return added

    def publication(self) -> NewSession:
        start = self.length - len(self.messages) + 1
        sent = NewSession(
            chat_session_id=self.source_id, owner=self.owner, start=start, messages=self.messages, add_metadata=True
        )
        sent.metadata = self.metadata
        if start == 1:
            first = self.calls[0].span
            sent.origin, sent.visibility, sent.readers = ORIGIN, first.visibility, first.readers
            sent.model_id = self.model
        return sent

    def _copied_reply(self, call: Call) -> Fingerprint | None:
        """Return the call's reply, if a later call arrived first and brought it in its history."""
        if (reply := call.last_reply) is None:
            return None
        copies = [one for one in self.copies(call, reply) if one.copied and one.called_at > call.span.started]
        return max(copies, key=lambda one: one.exchange in call.exchanges(reply), default=None)

    def _last_known_reply(self, call: Call) -> int | None:
        """A reply that the history has for the third time is known only if the session has it three times."""
        last = None
        seen: Counter[int] = Counter()
        for index in call.earlier_replies:
            seen[call.digests[index]] += 1
            if seen[call.digests[index]] <= len(self.copies(call, index)):
                last = index
        return last

    def _new_history(self, call: Call) -> list[int]:
        known = self._last_known_reply(call)
        position = 0 if known is None else self.copies(call, known)[-1].position
        new = []
        for index in call.history:
            if call.messages[index].role == "system":
                if not self.copies(call, index):
                    new.append(index)
            elif known is None or index > known:
                later = next((one for one in self.copies(call, index) if one.position > position), None)
                if later is None or self._is_said_again(call, index):
                    new.append(index)
                else:
                    position = later.position
        return new

    def _is_said_again(self, call: Call, index: int) -> bool:
        """An application that sends no history repeats a user's words only when the user does. A side call, which has
        other instructions, quotes them. So does a second try at the first reply."""
        if call.earlier_replies:
            return False
        latest = self.copies(call, index)[-1]
        is_second_try = latest.position == index + 1 and self.length == latest.position + 1
        return latest.instructions == call.instructions and not is_second_try

    def _append(self, call: Call, indexes: list[int]) -> list[Fingerprint]:
        span, added = call.span, []
        failed = self._failed_results(call, indexes)
        opens_exchange = not call.earlier_replies and call.last_reply is not None
        for index in indexes:
            message, copied = call.messages[index], index in call.history
            at = (span.started if copied else span.ended) // _NS_PER_MS
            self.messages.append(
                NewMessage(
                    message.role,
                    message.content,
                    message.name or call.tool_names.get(message.tool_call_id),
                    at,
                    is_tool_call=message.is_tool_call or None,
                    is_error=message.is_error or index in failed or None,
                )
            )
            self.length, self.last_at = self.length + 1, max(self.last_at, at)
            instructions = call.instructions if opens_exchange and message.role == "user" else None
            added.append(self._keep(Fingerprint(self.length, *call.hashes(index), instructions, copied, span.started)))
        return added

    def _keep(self, fingerprint: Fingerprint) -> Fingerprint:
        self.new.append(fingerprint)
        self.remember(fingerprint)
        return fingerprint

    def _failed_results(self, call: Call, indexes: list[int]) -> set[int]:
        """A tool's span has the id of its call. One that has only a name must be the tool's one run since the reply."""
        results = {index: call.messages[index] for index in indexes if call.messages[index].role == "tool"}
        failed = set()
        for run in call.failed_tools:
            failed |= {index for index, one in results.items() if one.tool_call_id == run.failed_tool}
            if self.last_at <= run.started // _NS_PER_MS and run.ended <= call.span.started:
                names = {index: one.name or call.tool_names.get(one.tool_call_id) for index, one in results.items()}
                if len(named := [index for index, name in names.items() if name == run.failed_tool]) == 1:
                    failed.update(named)
        return failed
