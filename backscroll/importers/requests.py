"""Joins a log's requests to a model into conversations. Each repeats the history, or names the reply before it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from backscroll.importers.model import Session
from backscroll.importers.spool import Spool
from service.wire.requests import NewMessage, NewSession


@dataclass
class Request:
    head: NewSession
    asked: list[NewMessage]
    reply: list[NewMessage]
    place: str
    response_id: str
    previous_response_id: str | None


@dataclass
class _Conversation:
    key: str
    head: NewSession
    place: str
    request_ids: list[str] = field(default_factory=list)
    # The hashes of its system messages, which a request that names the previous reply sends again.
    instructions: set[int] = field(default_factory=set)


class RequestLog:
    """Conversations may be interleaved, so none is complete before the log ends."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._conversations: list[_Conversation] = []
        # Each conversation waits under the hash of its history, and under the id of each of its responses.
        self._by_history: defaultdict[int, list[_Conversation]] = defaultdict(list)
        self._by_response: dict[str, _Conversation] = {}

    def add(self, request: Request) -> None:
        # Item N is the hash of the first N messages.
        histories = list(accumulate(request.asked + request.reply, _extended, initial=0))
        if conversation := self._by_response.get(request.previous_response_id or ""):
            new = [
                one
                for one in request.asked
                if one.role != "system" or hash(one.content) not in conversation.instructions
            ]
        else:
            conversation, known = self._continued(histories[: len(request.asked) + 1])
            if conversation is None:
                conversation = _Conversation(str(len(self._conversations)), request.head, request.place)
                self._conversations.append(conversation)
            self._by_history[histories[-1]].append(conversation)
            new = request.asked[known:]
        if request.response_id:
            self._by_response[request.response_id] = conversation
        conversation.request_ids.append(request.head.chat_session_id)
        conversation.instructions.update(hash(one.content) for one in new if one.role == "system")
        for message in (new := new + request.reply):
            message.at = message.at or request.head.started_at
        self._spool.add(conversation.key, new)

    def _continued(self, histories: list[int]) -> tuple[_Conversation | None, int]:
        """Take the conversation that ends with the longest of these histories, and say how many messages that is."""
        for length in range(len(histories) - 1, 0, -1):
            if waiting := self._by_history.get(histories[length]):
                return waiting.pop(), length
        return None, 0

    def sessions(self) -> Iterator[Session]:
        """A conversation has the id of its first request, which lasts as the log grows."""
        ids = {conversation.head.chat_session_id for conversation in self._conversations}
        for each in self._conversations:
            former = [id for id in dict.fromkeys(each.request_ids) if id not in ids]
            yield Session(each.head, self._spool.messages(each.key), each.place, former_ids=former)

    def close(self) -> None:
        self._spool.close()


def _extended(history: int, message: NewMessage) -> int:
    """An application leaves out a reply's reasoning when it repeats it, and may space a call's arguments anew."""
    if message.name == "thinking":
        return history
    text = "".join(message.content.split()) if message.is_tool_call else message.content.strip()
    return hash((history, message.role, text))
