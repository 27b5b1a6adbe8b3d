"""How an index can differ from the log."""

from typing import Literal, NamedTuple

from service.stores import Stores

_REFUSED = """
SELECT r.project, p.id, r.number, s.id, s.chat_session_id, cause FROM refusals r
JOIN projects p USING (project) JOIN sessions s USING (project, number) WHERE generation = $1 AND s.state = 'admitted'
"""

Fault = Literal["missing", "stale", "stray", "refused"]


class Drift(NamedTuple):
    """A session whose documents are not what the log says. Documents of no known session have no ids."""

    fault: Fault
    project: int | None = None
    project_id: str | None = None
    number: int | None = None
    session_id: str | None = None
    chat_session_id: str | None = None
    detail: str = ""


async def list_refused(stores: Stores, generation: str) -> list[Drift]:
    return [Drift("refused", *row) for row in await stores.db.fetch(_REFUSED, generation)]
