"""The REST API. Each docstring is its operation's description in the OpenAPI document."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from service import errors, validation
from service.access import keys, projects
from service.api.dependencies import Key, Keyed, stores_of
from service.api.routing import OpenRoute, Route
from service.search import counts, listing, matches
from service.sessions import changes, notes, publications, reads, redaction, roots
from service.wire import answers, requests
from service.wire.common import Input, Tag

_ERRORS = (
    *(errors.Invalid, errors.Unauthorized, errors.Forbidden, errors.NotFound, errors.Conflict, errors.TooLarge),
    *(errors.RateLimited, errors.ServiceError, errors.Unavailable),
)
# Without a default, FastAPI would describe a 422, which is never sent.
_FAILURES: dict[int | str, dict[str, Any]] = {
    **{error.status: {"description": error.__doc__, "model": answers.Failure} for error in _ERRORS},
    "default": {"description": "Any other error.", "model": answers.Failure},
}
_PROJECT_ID = {"name": "projectId", "in": "path", "required": True, "schema": {"type": "string"}}


class _ProjectRoute(Route):
    """The key's check covers `projectId`, so no handler declares it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"openapi_extra": {"parameters": [_PROJECT_ID]}})


project = APIRouter(prefix="/api/v1/projects/{projectId}", route_class=_ProjectRoute, responses=_FAILURES)
account = APIRouter(prefix="/api/v1", route_class=Route, responses=_FAILURES)
anonymous = APIRouter(prefix="/api/v1", route_class=OpenRoute, responses=_FAILURES)


class _Tagging(Input):
    tag: Tag


@project.get("/sessions")
async def list_sessions(call: Keyed, query: Annotated[requests.SessionQuery, Query()]) -> answers.SessionPage:
    """List sessions by activity, or search them when `q` is given."""
    return await listing.list_sessions(call.stores, call.caller, query, call.view)


@project.get("/session-counts")
async def count_sessions(call: Keyed, query: Annotated[requests.CountQuery, Query()]) -> answers.Counts:
    """Count, in groups, the sessions that the same search or feed would give."""
    return await counts.count_sessions(call.stores, call.caller, query, call.view)


@project.get("/sessions/{id}")
async def read_session(call: Keyed, id: str, query: Annotated[requests.ReadQuery, Query()]) -> answers.EventPage:
    """Read a page of a session's events."""
    return await reads.read_session(call.stores, call.caller, id, query, call.view)


@project.get("/sessions/{id}/matches")
async def list_matches(call: Keyed, id: str, query: Annotated[requests.MatchQuery, Query()]) -> answers.MatchPage:
    """List the messages of one session that match a query, in order."""
    return await matches.list_matches(call.stores, call.caller, id, query)


@project.post("/publications")
async def publish(call: Keyed, body: requests.Publication) -> answers.Published:
    """Retain messages. Each session is retained whole or refused, and the call can be retried."""
    return await publications.publish(call.stores, call.caller, body, call.view.vocabulary)


@project.post("/sessions")
async def register_root(call: Keyed, body: requests.NewSession) -> answers.Registered:
    """Register the root of a conversation that began before it was retained. It stays unadmitted."""
    return await roots.register(call.stores, call.caller, body, call.view.vocabulary)


@project.post("/sessions/{id}/history")
async def import_history(call: Keyed, id: str, body: requests.History) -> answers.Committed:
    """Import a root's complete history, and admit it."""
    return await roots.import_history(call.stores, call.caller, id, body)


@project.patch("/sessions/{id}")
async def change_session(call: Keyed, id: str, body: requests.SessionPatch) -> answers.Committed:
    """Change a session's title, status, access, lock reason, metadata or context."""
    return await changes.patch(call.stores, call.caller, id, body)


@project.delete("/sessions/{id}")
async def delete_session(call: Keyed, id: str) -> answers.Committed:
    """Erase a session's text and notes from both stores."""
    return await changes.change_one(call.stores, call.caller, id, requests.Change(delete=True))


@project.put("/sessions/{id}/tags/{tag:path}")
async def add_tag(call: Keyed, id: str, tag: str) -> answers.Committed:
    """Give a session a tag. Whoever can read the session may."""
    return await changes.change_one(call.stores, call.caller, id, requests.Change(add_tags=_tags(tag)))


@project.delete("/sessions/{id}/tags/{tag:path}")
async def remove_tag(call: Keyed, id: str, tag: str) -> answers.Committed:
    """Take a tag off a session."""
    return await changes.change_one(call.stores, call.caller, id, requests.Change(remove_tags=_tags(tag)))


def _tags(tag: str) -> list[str]:
    return [validation.from_values({"tag": tag}, _Tagging).tag]


@project.post("/session-changes")
async def change_sessions(call: Keyed, body: requests.BulkChange) -> answers.BulkChanged:
    """Tag, rename, share, archive or delete many sessions under one sequence."""
    return await changes.change_many(call.stores, call.caller, body)


@project.post("/sessions/{id}/redactions")
async def redact(call: Keyed, id: str, body: requests.NewRedaction) -> answers.Redacted:
    """Replace a text everywhere in a session, or one whole message, with `[redacted]`."""
    return await redaction.redact(call.stores, call.caller, id, body)


@project.post("/sessions/{id}/notes")
async def record_note(call: Keyed, id: str, body: requests.NewNote) -> answers.Noted:
    """Record a note that only its author can read."""
    return await notes.record_note(call.stores, call.caller, id, body)


@project.get("/members")
async def list_members(call: Keyed) -> answers.Members:
    """List the project's members, with whom a session can be shared."""
    return await projects.list_members(call.stores.db, call.caller)


@account.get("/projects")
async def list_projects(call: Keyed) -> answers.Projects:
    """List the key's project."""
    return await projects.list_projects(call.stores.db, call.caller)


@account.get("/me")
async def identify(call: Keyed) -> answers.Identity:
    """Say whom the key names, and what it may do."""
    return projects.identify(call.caller)


@anonymous.post("/sign-ins")
async def sign_in(request: Request, body: requests.Ticket) -> answers.SignIn:
    """Turn the ticket of a one-time sign-in link into a key."""
    return answers.SignIn(key=await keys.redeem_ticket(stores_of(request).db, body.ticket))


@account.delete("/sign-ins/current")
async def sign_out(call: Keyed, key: Key) -> answers.SignedOut:
    """Revoke this key, if a sign-in link made it."""
    return answers.SignedOut(revoked=await keys.sign_out(call.stores.db, key))
