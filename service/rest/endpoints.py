"""The REST API. Each docstring is its operation's description in the OpenAPI document."""

from service import keys, listing, projects, reads
from service.log import changes, incoming, notes, publications, roots
from service.rest.operations import Call, Operations
from service.stores import Stores
from service.structs import answers, requests

api = Operations()

SESSIONS = "/projects/{projectId}/sessions"
SESSION = SESSIONS + "/{id}"


@api.add("GET", SESSIONS)
async def list_sessions(call: Call, query: requests.SessionQuery) -> answers.SessionPage:
    """List sessions by activity, or search them when `q` is given."""
    return await listing.list_sessions(call.stores, call.caller, query, call.view, call.head_start)


@api.add("GET", SESSION)
async def read_session(call: Call, query: requests.ReadQuery) -> answers.EventPage:
    """Read a page of a session's events."""
    return await reads.read_session(call.stores, call.caller, call.session_id, query, call.view)


@api.add("POST", "/projects/{projectId}/publications")
async def publish(call: Call, body: incoming.Publication) -> answers.Published:
    """Retain messages. Each session is retained whole or refused, and the call can be retried."""
    return await publications.publish(call.stores, call.caller, body, call.view.vocabulary)


@api.add("POST", SESSIONS)
async def register_root(call: Call, body: incoming.NewSession) -> answers.Registered:
    """Register the root of a conversation that is older than its retention. It stays unadmitted."""
    return await roots.register(call.stores, call.caller, body, call.view.vocabulary)


@api.add("POST", SESSION + "/history")
async def import_history(call: Call, body: incoming.History) -> answers.Committed:
    """Import a root's complete history, and admit it."""
    return await roots.import_history(call.stores, call.caller, call.session_id, body)


@api.add("PATCH", SESSION)
async def change_session(call: Call, body: requests.SessionPatch) -> answers.Committed:
    """Change a session's title, status, access, lock reason or context."""
    return await changes.patch(call.stores, call.caller, call.session_id, body)


@api.add("DELETE", SESSION)
async def delete_session(call: Call) -> answers.Committed:
    """Erase a session's text and notes from both stores."""
    return await changes.delete(call.stores, call.caller, call.session_id)


@api.add("POST", SESSION + "/notes")
async def record_note(call: Call, body: requests.NewNote) -> answers.Noted:
    """Record a note that only its author can read."""
    return await notes.record_note(call.stores, call.caller, call.session_id, body)


@api.add("GET", "/projects")
async def list_projects(call: Call) -> answers.Projects:
    """List the key's project."""
    return await projects.list_projects(call.stores, call.caller)


@api.add("GET", "/me")
async def identify(call: Call) -> answers.Identity:
    """Say whom the key names, and what it may do."""
    return projects.identify(call.caller)


@api.add("POST", "/sign-ins")
async def sign_in(stores: Stores, body: requests.Ticket) -> answers.SignIn:
    """Turn the ticket of a one-time sign-in link into a key."""
    return answers.SignIn(await keys.redeem_ticket(stores.db, body.ticket))
