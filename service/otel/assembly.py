"""Decides which conversation each call belongs to, and whether it must wait for an earlier one.

A session can only grow at its end. So a call is added at once only if it plainly begins its conversation or continues
it. Any other waits until it is due, in case the calls before it are still on their way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from service.otel.calls import Call
from service.otel.transcripts import Fingerprint, Transcript

UNNAMED = "otel-"
"""How the source id of a conversation begins if none of its first call's spans names it."""


class SourceId(NamedTuple):
    owner: str | None
    chat_session_id: str


class _Fit(NamedTuple):
    """How well a transcript fits a call's history. More is better."""

    known_replies: int
    is_exact: bool
    """False if only the outline of a redacted or deleted reply matched."""
    ends_there: bool
    known_messages: int


def source_id(call: Call) -> SourceId:
    """Return the id of the session that a call belongs to, unless its history leads to another."""
    return SourceId(call.span.owner, call.conversation or UNNAMED + call.span.key)


class Assembly:
    def __init__(self) -> None:
        self.transcripts: dict[SourceId, Transcript] = {}
        self._by_exchange: dict[int, dict[Fingerprint, Transcript]] = defaultdict(dict)

    def index(self, transcript: Transcript, fingerprints: Iterable[Fingerprint]) -> None:
        for fingerprint in fingerprints:
            if fingerprint.exchange is not None:
                self._by_exchange[fingerprint.exchange][fingerprint] = transcript

    def take(self, calls: Iterable[Call], is_due: Callable[[Call], bool] = lambda call: True) -> None:
        """Add each call that need not wait. They come in the order in which they began."""
        waiting: dict[str | None, list[Call]] = defaultdict(list)
        for call in calls:
            queue, due = waiting[call.conversation], is_due(call)
            if not (due or self._can_follow(call, first=not (queue and call.conversation))):
                queue.append(call)
                continue
            # Any unnamed call that ended before a due one began may be of its conversation.
            earlier = [one for one in queue if call.conversation or (due and one.span.ended <= call.span.started)]
            for one in (*earlier, call):
                self._add(one)
            queue[:] = [one for one in queue if one not in earlier]

    def _can_follow(self, call: Call, *, first: bool) -> bool:
        if call.span.events or not call.span.exported:
            return False  # More of it may be in another request.
        if transcript := self._find(call):
            return transcript.is_continued_by(call)
        # A parent ends after its child, and may be the span that names the conversation.
        return first and not call.earlier_replies and bool(call.conversation or not call.span.has_parent)

    def _add(self, call: Call) -> None:
        transcript = self._find(call)
        if transcript is None:
            transcript = self.transcripts[source_id(call)] = Transcript(*source_id(call))
        self.index(transcript, transcript.add(call))

    def _find(self, call: Call) -> Transcript | None:
        if call.span.conversation is None and (found := self._that_copied(call) or self._that_made_history(call)):
            return found
        return self.transcripts.get(source_id(call))

    def _that_copied(self, call: Call) -> Transcript | None:
        """Find the conversation of a late call: one that has its reply from a later call's history."""
        holders = {} if call.last_reply is None else self._holders(call, call.last_reply)
        return next((one for copy, one in holders.items() if copy.copied and copy.called_at > call.span.started), None)

    def _that_made_history(self, call: Call) -> Transcript | None:
        """Find the conversation whose model gave a reply of this history. Examples in a prompt are nobody's replies."""
        fits: dict[Transcript, _Fit] = {}
        for index in call.replies_to_look_up:
            before = [one for one in call.replies_to_look_up if one < index]
            for reply, transcript in self._holders(call, index).items():
                if not reply.copied and all(transcript.copies(call, one) for one in before):
                    after = range(index, len(call.history))
                    known = sum(bool(transcript.copies(call, one)) for one in after)
                    is_exact = reply.exchange == call.exchange(index)
                    fit = _Fit(len(before) + 1, is_exact, reply.position == transcript.length, known)
                    fits[transcript] = max(fit, fits.get(transcript, fit))
        best = max(fits.values(), default=None)
        fitting = [transcript for transcript, fit in fits.items() if fit == best]
        # Conversations that began alike and have all gone on give no reason to join one of them.
        return fitting[0] if best and (best.ends_there or len(fitting) == 1) else None

    def _holders(self, call: Call, index: int) -> dict[Fingerprint, Transcript]:
        return {
            fingerprint: transcript
            for exchange in call.exchanges(index)
            for fingerprint, transcript in self._by_exchange.get(exchange, {}).items()
            if _may_join(call, transcript)
        }


def _may_join(call: Call, transcript: Transcript) -> bool:
    users = {call.metadata.get("user"), transcript.metadata.get("user")} - {None}
    named_otherwise = call.conversation not in (None, transcript.source_id)
    return len(users) < 2 and (transcript.source_id.startswith(UNNAMED) or not named_otherwise)
