"""What the tests of the contract share."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.harness import free_port

CODES = {
    400: "VALIDATION_ERROR",
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    409: "CONFLICT",
    413: "VALIDATION_ERROR",
    429: "RATE_LIMITED",
    503: "UNAVAILABLE",
}
RETAINED_TABLES = (
    "projects",
    "members",
    "sessions",
    "messages",
    "parts",
    "notes",
    "contexts",
    "redactions",
    "log",
    "changes",
)

WAYS = {"feed": {}, "titles": {"q": "kelp", "scope": "titles"}, "transcripts": {"q": "kelp", "scope": "transcripts"}}
"""The three ways to list. Each finds a session that opens with the word kelp."""
SEARCHES = {name: params for name, params in WAYS.items() if params}


def failure(response, status, *, reason=None, naming=""):
    """Check that a response is this error, in the contract's shape, and return its details."""
    assert response.status_code == status, response.text[:500]
    body = response.json()
    assert body.keys() == {"code", "message", "details"}
    assert body["code"] == CODES[status]
    assert body["details"].get("reason") == reason
    assert naming in body["message"]
    assert ("retry-after" in response.headers) == (status in (429, 503))
    return body["details"]


def retained(project):
    """Return a digest of the project's rows in each retained table, which even an update to equal values changes."""
    digests = (
        f"(SELECT md5(string_agg(t.xmin || t::text, '' ORDER BY t::text)) FROM {table} t WHERE project = p.project)"
        f" AS {table}"
        for table in RETAINED_TABLES
    )
    return tuple(project.installation.sql(f"SELECT {', '.join(digests)} FROM projects p WHERE id = $1", project.id)[0])


def project_number(project):
    return project.installation.sql("SELECT project FROM projects WHERE id = $1", project.id)[0][0]


def read_prefix(member, session_id, limit=50, **start):
    """Return the events of every page of one prefix, and the cursor to poll with."""
    page = member.read(session_id, limit=limit, **start)
    events = page["events"]
    while "pageNextAfter" in page:
        page = member.read(session_id, limit=limit, after=page["pageNextAfter"], through=page["snapshotThrough"])
        events += page["events"]
    return events, page["resumeAfter"]


def contents(member, session_id):
    return [event["content"] for event in read_prefix(member, session_id, 200)[0] if event["kind"] == "message"]


def try_note(member, session_id, note="a note", request_id="one"):
    return member.request("POST", f"/sessions/{session_id}/notes", json={"note": note, "clientRequestId": request_id})


def at_once(function, arguments):
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(function, arguments))


@contextmanager
def another_api(installation, **settings):
    """Yield a further API process on the same stores, with its address as `url`."""
    port = free_port()
    env = {f"BACKSCROLL_{name.upper()}": str(value) for name, value in settings.items()}
    api = installation.process(f"api-{port}", "serve", "--port", str(port), **env)
    api.url = f"http://127.0.0.1:{port}"
    api.start()
    try:
        installation.wait_until_ready(api.url, "/healthz")
        yield api
    finally:
        api.stop()


def through(api, member):
    """Return the member as a caller of another API."""
    caller = copy.copy(member)
    caller.base = api.url + member.base
    return caller
