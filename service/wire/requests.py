"""What callers send, in one place to import it from."""

from service.wire.bodies import (
    BulkChange,
    Change,
    Description,
    History,
    NewMessage,
    NewNote,
    NewRedaction,
    NewSession,
    Publication,
    SessionPatch,
    Ticket,
)
from service.wire.queries import CountQuery, MatchQuery, ReadQuery, Selection, SessionQuery

__all__ = [
    "BulkChange",
    "Change",
    "CountQuery",
    "Description",
    "History",
    "MatchQuery",
    "NewMessage",
    "NewNote",
    "NewRedaction",
    "NewSession",
    "Publication",
    "ReadQuery",
    "Selection",
    "SessionPatch",
    "SessionQuery",
    "Ticket",
]
