"""Remembers the services whose calls arrive with no content, so that `status` can say what captures it."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, Text, any_, bindparam, delete, select
from sqlalchemy.dialects.postgresql import insert

from service.otel.conventions import capture_advice
from service.otel.spans import Span
from service.sessions.writes import Write
from service.storage.database import Database
from service.storage.tables import otel_empty_calls, projects
from service.wire.times import now_millis

SHOWN_MILLISECONDS = 24 * 60 * 60 * 1000
_SERVICE_LENGTH = 200

_e = otel_empty_calls.c
_new = insert(otel_empty_calls)
_NOTE = _new.on_conflict_do_update(
    index_elements=[_e.project, _e.service], set_={name: _new.excluded[name] for name in ("is_openinference", "at")}
)
_CLEAR = delete(otel_empty_calls).where(
    _e.project == bindparam("in_project"), _e.service == any_(bindparam("services", type_=ARRAY(Text)))
)
_RECENT = (
    select(projects.c.id, _e.service, _e.is_openinference)
    .join_from(otel_empty_calls, projects)
    .where(_e.at > bindparam("since"))
    .order_by(projects.c.id, _e.service)
)


async def note(write: Write, waiting: Sequence[Span], retained: Sequence[Span]) -> None:
    """A call's content may follow in log events, so a service is cleared as soon as any call of its has some."""
    working = {_service(span) for span in (*retained, *(one for one in waiting if one.has_content))}
    empty = {_service(span): span.is_openinference for span in waiting if span.is_call and span.exported}
    if working:
        await write.connection.execute(_CLEAR, {"in_project": write.project, "services": list(working)})
    for service in empty.keys() - working:
        row = {"project": write.project, "service": service, "is_openinference": empty[service], "at": now_millis()}
        await write.connection.execute(_NOTE, row)


async def warnings(db: Database) -> list[str]:
    return [
        f"Service {service} of project {project} sends calls to a model with no content. {capture_advice(convention)}"
        for project, service, convention in await db.fetch(_RECENT, {"since": now_millis() - SHOWN_MILLISECONDS})
    ]


def _service(span: Span) -> str:
    return span.metadata.get("service", "unknown_service")[:_SERVICE_LENGTH]
