"""Who may read and write a session.

The reading rule has a SQL form and an engine form, and a property test shows that they agree. The engine's answer is
never the last word: each row is loaded through the SQL form.
"""

from collections.abc import Iterable
from typing import Protocol

from service.errors import Forbidden, NotFound
from service.keys import Caller


def ways_to_read(row: str, member: str) -> list[str]:
    """Return the SQL conditions under which a member may read a row. No session meets two, and each has an index."""
    private = f"{row}.state = 'admitted' AND NOT {row}.shared"
    return [
        f"{row}.state = 'admitted' AND {row}.shared",
        f"{private} AND {row}.owner = {member}",
        f"{private} AND {row}.readers <> '{{}}' AND {row}.owner <> {member} AND {member} = ANY({row}.readers)",
    ]


def readable(row: str, member: str) -> str:
    """Return the SQL condition that a member may read a row of `sessions` or `changes`."""
    return f"({' OR '.join(ways_to_read(row, member))})"


def listed(row: str, member: str, status: str) -> str:
    """Return the SQL condition that a member's feed or search for a status may show a row."""
    return f"({readable(row, member)} AND {row}.status = {status})"


def audience(project: int, status: str, *, shared: bool, owner: str, readers: Iterable[str]) -> list[str]:
    """Return the terms of a session's document that say to whom it is listed."""
    return [f"{project} {status}"] if shared else [f"{project} {status} {member}" for member in (owner, *readers)]


def audiences_of(project: int, member: str, status: str) -> list[str]:
    """Return the terms of which a document needs one to be listed to a member."""
    return [f"{project} {status}", f"{project} {status} {member}"]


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
