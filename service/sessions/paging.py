"""What the feed and searches share: the three reasons for which a traversal must start again."""

from typing import TypeVar

from service import metrics
from service.access import cursors
from service.access.keys import Caller
from service.errors import Conflict, Invalid

IDLE_MILLISECONDS = 30 * 60 * 1000

_CAUSES = {
    "set_changed": "A change to a session, such as to its title, status, access or tags, has changed which ones match.",
    "generation_changed": "The search index has been rebuilt since the first page.",
    "cursor_expired": "The cursor has expired.",
}

Values = TypeVar("Values", bound=tuple[object, ...])


def restart(reason: str) -> Conflict:
    metrics.RESTARTS.labels(reason).inc()
    return Conflict(reason, f"{_CAUSES[reason]} Start again without the cursor.")


def read_cursor(caller: Caller, purpose: object, cursor: str, shape: type[Values]) -> Values:
    values = cursors.unseal(caller, purpose, cursor, shape)
    if values is None:
        raise Invalid(
            "cursor",
            "it is not a nextCursor of this query, scope, filters and member. "
            "Repeat the first page's parameters with it, or start again without it",
        )
    return values
