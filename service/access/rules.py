"""Who may read and write a session.

The reading rule has a SQL form and an engine form, and a property test shows that they agree. The engine's answer is
never the last word: each row is loaded through the SQL form.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

from sqlalchemy import ColumnElement, FromClause, any_, literal_column, or_

from service.access.keys import Caller
from service.errors import Forbidden, NotFound

Condition = ColumnElement[bool]
Member = ColumnElement[str] | str

# Constants stand in the statement itself. As parameters, they would keep a generic plan from the partial indexes.
_ADMITTED: ColumnElement[str] = literal_column("'admitted'")
_NOBODY: ColumnElement[list[str]] = literal_column("'{}'")
_STATUSES: dict[str, ColumnElement[str]] = {
    "active": literal_column("'active'"),
    "archived": literal_column("'archived'"),
}


def admitted(row: FromClause) -> Condition:
    return row.c.state == _ADMITTED


def ways_to_read(row: FromClause, member: Member) -> list[Condition]:
    """Return the conditions under which a member may read a row. No session meets two, and each has an index."""
    private = admitted(row) & ~row.c.shared
    return [
        admitted(row) & row.c.shared,
        private & (row.c.owner == member),
        private & (row.c.readers != _NOBODY) & (row.c.owner != member) & (any_(row.c.readers) == member),
    ]


def readable(row: FromClause, member: Member) -> Condition:
    """Return the condition that a member may read a row of `sessions` or `changes`."""
    return or_(*ways_to_read(row, member))


def has_status(row: FromClause, statuses: Sequence[str]) -> Condition:
    return or_(*(row.c.status == _STATUSES[status] for status in statuses))


def listed(row: FromClause, member: Member, statuses: Sequence[str]) -> Condition:
    """Return the condition that a member's feed or search for these statuses may show a row."""
    return readable(row, member) & has_status(row, statuses)


def audience(project: int, status: str, shared: bool, owner: str, readers: Iterable[str]) -> list[str]:
    """Return the terms of a session's document that say to whom it is listed."""
    return [f"{project} {status}"] if shared else [f"{project} {status} {member}" for member in (owner, *readers)]


def audiences_of(project: int, member: str, statuses: Sequence[str]) -> list[str]:
    """Return the terms of which a document needs one to be listed to a member."""
    return [term for status in statuses for term in (f"{project} {status}", f"{project} {status} {member}")]


class Owned(Protocol):
    @property
    def owner(self) -> str: ...

    @property
    def by_publisher(self) -> bool: ...


def may_change(caller: Caller, session: Owned) -> bool:
    return session.by_publisher if caller.publisher else session.owner == caller.member


def may_share(caller: Caller, session: Owned) -> bool:
    return may_change(caller, session) and caller.publisher == session.by_publisher


def no_such_session() -> NotFound:
    """The one answer for a session that is missing, unreadable, unadmitted or another project's."""
    return NotFound("There is no such session, or this key may not read it. Check the id and the key.")


def require_change(caller: Caller, session: Owned, *, can_read: bool) -> None:
    if may_change(caller, session):
        return
    if not can_read:
        raise no_such_session()
    if caller.publisher:
        raise Forbidden("A publisher key writes only to sessions that a publisher created. Use the owner's key.")
    raise Forbidden("A member key writes only to its own sessions. Ask the session's owner.")


def require_share(caller: Caller, session: Owned) -> None:
    if not may_share(caller, session):
        raise Forbidden("A publisher created this session, so only a publisher key can change who reads it.")


def choose_owner(caller: Caller, named: str | None) -> str:
    if named is not None and named != caller.member and not caller.publisher:
        raise Forbidden("A member key publishes only its own sessions. Leave `owner` out, or use a publisher key.")
    return named or caller.member


def require_own_key(caller: Caller) -> None:
    if caller.impersonated_by is not None:
        raise Forbidden("An impersonating key has only the feed and title search. Use the member's own key.")


def require_session_tools(caller: Caller) -> None:
    require_own_key(caller)
    if not caller.session_tools:
        raise Forbidden(
            "Session tools are for operator keys. Use one, or have them opened to all members with "
            "`backscroll admin session-tools`."
        )


def require_project(caller: Caller, project_id: str) -> None:
    if project_id != caller.project_id:
        raise NotFound("There is no such project for this key. GET /api/v1/projects names the key's project.")
