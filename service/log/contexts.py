"""A session's context, kept at each change so that a read can have it as of any point."""

from collections.abc import Sequence

import msgspec
from msgspec import Raw

from service.errors import Invalid
from service.log.rows import Session
from service.log.sequence import Write
from service.structs import limits
from service.structs.common import Context
from service.structs.times import now_millis

_DECODER = msgspec.json.Decoder(Context)


def compact(context: Context, field: str) -> Raw:
    """Return its stored form. As objects, a request's contexts could take 25 times as much memory."""
    stored = msgspec.json.encode(context)
    if (length := len(stored.decode())) > limits.CONTEXT_LENGTH:
        raise Invalid(field, f"it has {length:,} characters as JSON, and may have {limits.CONTEXT_LENGTH:,}")
    return Raw(stored)


def decode(stored: str | None) -> Context:
    return _DECODER.decode(stored or "{}")


def as_of(project: str, number: str, sequence: str) -> str:
    """Return the SQL expression for a session's stored context at a sequence."""
    return f"""(
        SELECT context FROM contexts WHERE project = {project} AND number = {number} AND sequence <= {sequence}
        ORDER BY sequence DESC LIMIT 1
    )"""


async def differs(write: Write, session: Session, context: Raw) -> bool:
    """Compare with the session's context now. It is done as JSON, since to Python 1 and true are equal."""
    statement = f"SELECT {as_of('$1', '$2', '$3')}"
    current = decode(await write.connection.fetchval(statement, session.project, session.number, write.head))
    encode = msgspec.json.Encoder(order="deterministic").encode
    return encode(_DECODER.decode(context)) != encode(current)


async def record(write: Write, contexts: Sequence[tuple[Session, int, Raw]]) -> None:
    """Store contexts, each with the position of the last message before it."""
    if contexts:
        now = now_millis()
        await write.connection.executemany(
            "INSERT INTO contexts VALUES ($1, $2, $3, $4, $5, $6)",
            [
                (session.project, session.number, write.sequence, position, now, bytes(context).decode())
                for session, position, context in contexts
            ],
        )
