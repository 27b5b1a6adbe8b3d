"""Gives the engine a head start on a search, while Postgres checks the key.

A key names the same member for as long as it lasts, so a worker that has seen it can tell what the engine will be
asked. The answer is used only if the key passes its check as that same member.
"""

import asyncio
from contextlib import suppress

from starlette.requests import Request

from service import keys, listing
from service.errors import ServiceError
from service.rest import calls
from service.search.head_start import HeadStart
from service.structs.requests import SessionQuery

REMEMBERED_KEYS = 1_000


class HeadStarts:
    """One worker's. It gives one at a time: with several searches under way, it has no idle time to win back."""

    def __init__(self) -> None:
        self._callers: dict[bytes, keys.Caller] = {}
        self._busy = False

    async def authenticate(self, request: Request) -> tuple[keys.Caller, HeadStart | None]:
        hashed = keys.hash_secret(calls.key(request))
        known, started = self._callers.pop(hashed, None), None
        if known and not self._busy:
            with suppress(ServiceError):  # It is raised again, once the key has been checked.
                query = calls.parameters(request, SessionQuery)
                started = listing.start_ahead(calls.stores(request), known, query, calls.spelling(request))
        if started:
            self._busy = True
            started.capture.add_done_callback(self._release)
            for _ in range(2):  # So many turns of the loop, and the engine's request is on its way first.
                await asyncio.sleep(0)
        caller = self._callers[hashed] = await calls.authenticate(request)
        if len(self._callers) > REMEMBERED_KEYS:
            del self._callers[next(iter(self._callers))]
        return caller, started if known and _identity(known) == _identity(caller) else None

    def _release(self, capture: asyncio.Task[object]) -> None:
        self._busy = False
        if not capture.cancelled():
            capture.exception()  # Nobody may come for it, and asyncio would log that.


def _identity(caller: keys.Caller) -> object:
    """Return all that reading a search depends on. After a restore of the database, it may differ for one key."""
    return caller.project, caller.member, caller.impersonated_by
