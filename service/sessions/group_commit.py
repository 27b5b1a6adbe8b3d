"""Lets requests that queue behind a transaction share the next one.

A project's writes take turns under its lock, and a transaction takes about as long for twenty small ones as for one.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from service.errors import Forbidden, Invalid, NotFound

LARGEST_GROUP = 32

Request = TypeVar("Request")
Answer = TypeVar("Answer")


@dataclass(eq=False)
class _Waiter(Generic[Request, Answer]):
    request: Request
    names: Set[Hashable]
    answer: Answer | None = None
    was_grouped: bool = False
    """If it has no answer, then that group failed, and it now commits alone."""


@dataclass
class _Queue(Generic[Request, Answer]):
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiters: list[_Waiter[Request, Answer]] = field(default_factory=list)

    def group_of(self, first: _Waiter[Request, Answer]) -> list[_Waiter[Request, Answer]]:
        """Keep the order of arrival, and stop before a request that names what an earlier one does."""
        group, names = [first], set(first.names)
        for waiter in self.waiters:
            if waiter is not first and not waiter.was_grouped:
                if len(group) == LARGEST_GROUP or not names.isdisjoint(waiter.names):
                    break
                group.append(waiter)
                names |= waiter.names
        return group


class GroupCommit(Generic[Request, Answer]):
    """The first in a queue commits for those behind it. If it fails or leaves, they still have their own turns."""

    def __init__(self) -> None:
        self._queues: WeakValueDictionary[Hashable, _Queue[Request, Answer]] = WeakValueDictionary()

    async def submit(
        self,
        writer: Hashable,
        request: Request,
        names: Set[Hashable],
        commit: Callable[[Sequence[Request]], Awaitable[Sequence[Answer]]],
    ) -> Answer:
        """`commit` must serve any request of the same `writer`. Requests that share one of their `names` stay apart."""
        queue, waiter = self._queues.setdefault(writer, _Queue()), _Waiter[Request, Answer](request, names)
        queue.waiters.append(waiter)
        try:
            async with queue.turn:
                if not waiter.was_grouped and len(group := queue.group_of(waiter)) > 1:
                    for one in group:
                        one.was_grouped = True
                    with suppress(Invalid, Forbidden, NotFound):  # The fault may be another request's.
                        for one, answer in zip(group, await commit([one.request for one in group]), strict=True):
                            one.answer = answer
                return (await commit([request]))[0] if waiter.answer is None else waiter.answer
        finally:
            queue.waiters.remove(waiter)
