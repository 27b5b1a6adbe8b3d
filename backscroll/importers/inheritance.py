"""What a session takes over from others that hold parts of its conversation, such as one for each request of a log."""

from collections.abc import Sequence
from contextlib import suppress

from backscroll.client import ApiError, Client
from backscroll.importers.completion import Redacting, compare
from backscroll.importers.model import Session
from service.wire.answers import Item, MessageEvent
from service.wire.requests import BulkChange, ReadQuery


def read_messages(client: Client, id: str) -> list[MessageEvent] | None:
    """A publisher may be unable to read what it has published."""
    try:
        return [event for event in client.events(id) if event.kind == "message"]
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None


def keep_redactions(client: Client, session: Session, former: Sequence[str]) -> None:
    for id in former:
        if redacted := compare(session, read_messages(client, id) or ()).redacted:
            session.messages = Redacting(session.messages, redacted)


def take_over(client: Client, id: str, former: Sequence[str], *, archive: bool) -> int:
    """Give a session the tags and readers of former ones, and return how many of those this archived.

    They keep their links and notes. One that is archived already has been taken over before.
    """
    items: list[Item] = []
    for each in former:
        with suppress(ApiError):
            items.append(client.read(each, ReadQuery(limit=1)).session)
    active = [item for item in items if item.status == "active"]
    for item in active:
        shared = "project" if item.visibility == "project" else None
        change = BulkChange(ids=[id], visibility=shared, add_readers=item.readers or None, add_tags=item.tags)
        if client.change(change).skipped:
            return 0
    if not archive:
        return 0
    return sum(client.change(BulkChange(ids=[item.id], status="archived")).changed for item in active)
