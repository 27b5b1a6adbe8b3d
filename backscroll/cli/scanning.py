"""Reads whole sessions to find what a search cannot: any run of characters, in any field, indexed or not."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from backscroll.cli.progress import progress
from backscroll.client import ApiError, Client
from service.wire.answers import EventPage

Found = TypeVar("Found")

_SESSION_TEXT = {"title", "lock_reason", "tags", "metadata", "parent_ref"}
_EVENT_TEXT = {"name", "content", "evidence", "note", "context"}


def scan(client: Client, ids: list[str], find: Callable[[str], Iterable[Found]]) -> dict[str, set[Found]]:
    """Return what `find` gives for the text of each session that has any. One that cannot be read is passed over."""
    found: dict[str, set[Found]] = {}
    done = 0
    with progress(lambda: ("Reading", done, len(ids))):
        for id in ids:
            try:
                for page in client.event_pages(id):
                    if here := set(find("\n".join(_texts(page)))):
                        found.setdefault(id, set()).update(here)
            except ApiError as error:
                if error.status != 404:
                    raise
            done += 1
    return found


def _texts(page: EventPage) -> Iterator[str]:
    events = [event.model_dump(include=_EVENT_TEXT) for event in page.events]
    for fields in (page.session.model_dump(include=_SESSION_TEXT), {"": page.context}, *events):
        yield from _strings(list(fields.values()))


def _strings(value: object) -> Iterator[str]:
    """A pair is written `key=value`, since its key may be all that gives a secret away."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (f"{key}={text}" for text in _strings(inner))
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
    elif value is not None:
        yield str(value)
