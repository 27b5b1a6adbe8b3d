"""Sessions for the page to show."""

from urllib.parse import urlencode
from uuid import uuid4

from tests.harness import session


def retain(member, *contents, source_id=None, **fields):
    """Publish one session, and return its id once it is searchable."""
    [session_id] = member.publish(session(source_id or str(uuid4()), *contents, **fields))
    member.catch_up()
    return session_id


def link(member, session_id, **params):
    return f"/sessions/{session_id}?{urlencode({'project': member.project.id} | params)}"
