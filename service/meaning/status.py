"""Whether search by meaning works, and how far the embedder has come."""

import time
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import Integer, bindparam, column, exists, func, select, table

from service.access import rules
from service.access.keys import Caller
from service.errors import Unavailable
from service.meaning import backlog
from service.storage.stores import Stores
from service.storage.tables import projects, sessions
from service.storage.vectors import EMBEDDER_LOCK, embedder, queue
from service.wire.common import CAMEL_CASE

OFF = "Search by meaning is turned off. Unset BACKSCROLL_MEANING to turn it on."
NO_EMBEDDER = "No embedder is running. `backscroll indexer` starts one."
SETTLED_SECONDS = 2

_PENDING = select(backlog.HAS_BACKLOG).select_from(backlog.PROJECTS).where(projects.c.project == bindparam("project"))
_STATE = select(
    embedder.c.has_pgvector & func.coalesce(_PENDING.scalar_subquery(), False),
    *embedder.c["problem", "model", "probe", "baseline"],
)

_locks = table("pg_locks", column("locktype"), column("database"), column("objid"))
_databases = table("pg_database", column("oid"), column("datname"))
_IS_RUNNING = exists().where(
    _locks.c.locktype == "advisory",
    _locks.c.objid.cast(Integer) == EMBEDDER_LOCK,
    _locks.c.database == _databases.c.oid,
    _databases.c.datname == func.current_database(),
)
_count = func.count()
_STATUS = select(
    _IS_RUNNING,
    select(embedder.c.problem).scalar_subquery(),
    select(_count).where(sessions.c.state == "admitted").scalar_subquery(),
    _count.filter(~queue.c.waiting),
    _count.filter(queue.c.unknown_language),
)
_SHARE = (
    select(_count.filter(~queue.c.waiting), _count)
    .select_from(
        sessions.outerjoin(queue, (queue.c.project == sessions.c.project) & (queue.c.number == sessions.c.number))
    )
    .where(sessions.c.project == bindparam("project"), rules.readable(sessions, bindparam("member")))
)


class State(NamedTuple):
    """What a search needs to know. `model` is None until there are vectors to search."""

    pending: bool
    problem: str | None
    model: str | None = None
    probe: bytes = b""
    baseline: float = 0


_settled: dict[int, tuple[object, State]] = {}


class MeaningStatus(BaseModel):
    """The numbers count sessions. `model` is None when meaning is turned off."""

    model_config = CAMEL_CASE

    model: str | None
    problem: str | None = None
    embedded: int = 0
    waiting: int = 0
    unknown_language: int = 0


class Share(NamedTuple):
    embedded: int
    total: int


async def read_state(stores: Stores, project: int, head: int) -> State:
    """Every search asks, so once all up to `head` is embedded, that answer stands for a moment."""
    if not stores.settings.meaning:
        return State(False, OFF)
    key = head, time.monotonic() // SETTLED_SECONDS
    if (known := _settled.get(project)) and known[0] == key:
        return known[1]
    try:
        row = await stores.db.fetch_one(_STATE, {"project": project})
    except Unavailable:  # The tables are missing. If Postgres is down instead, the search itself will say so.
        row = None
    state = State(*row) if row else State(True, NO_EMBEDDER)
    if not state.pending:
        _settled[project] = key, state
    return state


async def read_status(stores: Stores) -> MeaningStatus:
    if not stores.settings.meaning:
        return MeaningStatus(model=None)
    model = stores.settings.embedding_model
    try:
        ((is_running, problem, total, embedded, unknown),) = await stores.db.fetch(_STATUS)
    except Unavailable:
        return MeaningStatus(model=model, problem=NO_EMBEDDER)
    problem = problem if is_running else NO_EMBEDDER
    return MeaningStatus(
        model=model, problem=problem, embedded=embedded, waiting=total - embedded, unknown_language=unknown
    )


async def read_share(stores: Stores, caller: Caller) -> Share:
    """Count the sessions that the caller may read, and those of them that are embedded."""
    try:
        (row,) = await stores.db.fetch(_SHARE, {"project": caller.project, "member": caller.member})
    except Unavailable:
        return Share(0, 0)
    return Share(*row)
