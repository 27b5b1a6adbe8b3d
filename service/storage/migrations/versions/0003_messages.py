"""A row for each message in place of blocks; tags, metadata, redactions, retention and OpenTelemetry."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import psycopg
from alembic import op
from psycopg import sql
from psycopg.rows import namedtuple_row

from service.storage import parts
from service.wire.text import nesting

revision = "0003"
down_revision = "0002"

BATCH_BYTES = 8 * 1024 * 1024
CONTEXT_DEPTH = 32
ROLES = {"u": "user", "a": "assistant", "t": "tool", "s": "system"}

SCHEMA = """
DROP FUNCTION note_new_audience CASCADE;
ALTER TABLE projects ADD retention_days integer;
ALTER TABLE keys ADD signed_in boolean NOT NULL DEFAULT false;
ALTER TABLE generations ADD routings text[] NOT NULL DEFAULT '{}';
TRUNCATE traversals;
ALTER TABLE traversals DROP ceiling, DROP mode, DROP total, DROP set_hash;

ALTER TABLE sessions RENAME audience_sequence TO filters_sequence;
ALTER TABLE sessions
    DROP last_part,
    DROP last_part_size,
    ADD tags text[] NOT NULL DEFAULT '{}',
    ADD metadata jsonb NOT NULL DEFAULT '{}',
    ADD tools text[] NOT NULL DEFAULT '{}',
    ADD part_count integer NOT NULL DEFAULT 0;
ALTER TABLE sessions ALTER part_count DROP DEFAULT;
CREATE INDEX roots ON sessions (project, last_activity_at) WHERE state IN ('root', 'partial');

ALTER TABLE changes
    ADD redacted boolean NOT NULL DEFAULT false,
    ADD forgotten boolean NOT NULL DEFAULT false,
    ADD origin text,
    ADD model_id text,
    ADD tags text[] DEFAULT '{}',
    ADD metadata jsonb DEFAULT '{}',
    ADD erase_at bigint,
    DROP CONSTRAINT changes_pkey,
    ADD PRIMARY KEY (project, sequence, number);
CREATE INDEX changes_by_session ON changes (project, number);
CREATE INDEX changes_to_erase ON changes (erase_at) WHERE erase_at IS NOT NULL;

CREATE TABLE messages (
    project integer,
    number integer,
    position integer,
    sequence bigint NOT NULL,
    at bigint NOT NULL,
    last_activity_at bigint NOT NULL,
    role text NOT NULL,
    name text,
    content text NOT NULL,
    is_tool_call boolean NOT NULL,
    is_error boolean NOT NULL,
    input_tokens integer,
    output_tokens integer,
    evidence jsonb,
    PRIMARY KEY (project, number, position)
);

CREATE TABLE parts (
    project integer,
    number integer,
    position integer,
    piece integer,
    last_position integer NOT NULL,
    start integer,
    length integer,
    size integer NOT NULL,
    sequence bigint NOT NULL,
    PRIMARY KEY (project, number, position, piece)
);

CREATE TABLE redactions (
    project integer,
    number integer,
    sequence bigint,
    position integer NOT NULL,
    at bigint NOT NULL,
    positions integer[] NOT NULL,
    PRIMARY KEY (project, number, sequence)
);

CREATE TABLE otel_spans (
    project integer,
    member text,
    publisher boolean,
    key text,
    trace text NOT NULL,
    kind text NOT NULL,
    conversation text,
    started bigint NOT NULL,
    due bigint NOT NULL,
    size integer NOT NULL,
    span text NOT NULL,
    PRIMARY KEY (project, member, publisher, key)
);
CREATE INDEX otel_spans_by_trace ON otel_spans (project, trace);
CREATE INDEX otel_spans_by_conversation ON otel_spans (project, conversation);
CREATE INDEX otel_spans_by_due ON otel_spans (due);

CREATE TABLE otel_fingerprints (
    project integer,
    number integer,
    position integer,
    digest bigint NOT NULL,
    outline bigint NOT NULL,
    exchange bigint,
    exchange_outline bigint,
    instructions bigint,
    copied boolean NOT NULL,
    called_at bigint NOT NULL,
    call bytea,
    PRIMARY KEY (project, number, position)
);
CREATE INDEX otel_fingerprints_by_digest ON otel_fingerprints (project, number, digest, position);
CREATE INDEX otel_exchanges ON otel_fingerprints (exchange, project, copied, number) WHERE exchange IS NOT NULL;
CREATE INDEX otel_calls ON otel_fingerprints (call, project) WHERE call IS NOT NULL;

CREATE TABLE otel_empty_calls (
    project integer REFERENCES projects ON DELETE CASCADE,
    service text,
    is_openinference boolean NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (project, service)
);
"""

FINISH = """
DROP TABLE blocks;
INSERT INTO parts SELECT project, number, 1, 0, 0, NULL, NULL, 0, sequence FROM sessions
WHERE state IN ('deleted', 'recreated');
UPDATE sessions s SET
    part_count = (SELECT count(*) FROM parts WHERE project = s.project AND number = s.number),
    tools = ARRAY(
        SELECT DISTINCT name FROM messages
        WHERE project = s.project AND number = s.number AND role = 'tool' AND name <> '' ORDER BY name
    );
"""

USERS_TEXT = {
    "sessions": {
        "text": ["id", "chat_session_id", "owner", "origin", "lock_reason", "title", "model_id", "parent_ref",
                 "opening_preview"],
        "text[]": ["readers", "parent_ids", "tags", "tools"],
        "jsonb": ["metadata"],
    },
    "messages": {"text": ["name", "content"], "jsonb": ["evidence"]},
    "notes": {"text": ["author", "client_request_id", "note"]},
    "contexts": {"text": ["context"]},
    "otel_spans": {"text": ["conversation", "span"]},
    "otel_fingerprints": {"bigint": ["digest", "exchange"]},
    "changes": {"text": ["owner", "origin", "model_id"], "text[]": ["readers", "tags"], "jsonb": ["metadata"]},
}  # fmt: skip

Connection = psycopg.Connection[Any]


class Message(NamedTuple):
    """A row of `messages`."""

    project: int
    number: int
    position: int
    sequence: int
    at: int
    last_activity_at: int
    role: str
    name: str | None
    content: str
    is_tool_call: bool
    is_error: bool
    input_tokens: int | None
    output_tokens: int | None
    evidence: str | None


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    connection.execute("SET LOCAL statement_timeout = 0")
    connection.execute(SCHEMA)
    _drop_statistics(connection)
    # Content that fits in its row once compressed stays there, which spares a preview a second index.
    connection.execute("ALTER TABLE messages ALTER content SET STORAGE MAIN, ALTER content SET COMPRESSION lz4")
    _move_messages(connection)
    _flatten_contexts(connection)
    connection.execute(FINISH)


def _drop_statistics(connection: Connection) -> None:
    """Setting a column's type to what it is rewrites nothing, and is how a table's owner deletes its statistics."""
    for table, by_type in USERS_TEXT.items():
        steps = [
            sql.SQL(step).format(sql.Identifier(column), sql.SQL(kind))
            for kind, columns in by_type.items()
            for column in columns
            for step in ("ALTER {0} SET STATISTICS 0", "ALTER {0} TYPE {1}")
        ]
        connection.execute(sql.SQL("ALTER TABLE {} {}").format(sql.Identifier(table), sql.SQL(", ").join(steps)))


def _move_messages(connection: Connection) -> None:
    batch: list[tuple[object, ...]] = []
    ended: list[parts.Part] = []
    size = 0

    def flush() -> None:
        for table, rows in (("messages", batch), ("parts", ended)):
            with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(sql.Identifier(table))) as copy:
                for row in rows:
                    copy.write_row(row)
            rows.clear()

    with connection.cursor("old_blocks", row_factory=namedtuple_row, binary=True) as blocks:
        blocks.itersize = 20  # A block's evidence may take 16 MB.
        blocks.execute(
            "SELECT blocks.*, admitted FROM blocks JOIN sessions USING (project, number) "
            "ORDER BY project, number, position, part"
        )
        for (project, number, admitted), of_session in groupby(blocks, attrgetter("project", "number", "admitted")):
            last = parts.Part(project, number, 1, 0, 0, None, None, 0, 0)
            for _, pieces in groupby(of_session, attrgetter("position")):
                added = list(_unpack(list(pieces)))
                batch += added
                if admitted:
                    rows = parts.append(last, added[0].sequence, added)
                    replaced = (rows[0].position, rows[0].piece) == (last.position, last.piece)
                    *whole, last = rows if replaced else [last, *rows]
                    ended += whole
                size += sum(200 + len(one.content) + len(one.evidence or "") for one in added)
                if size > BATCH_BYTES:
                    flush()
                    size = 0
            ended += [last] if admitted else []
    flush()


def _unpack(pieces: Sequence[Any]) -> Iterator[Message]:
    """A block's text is `name NUL content NUL` for each message. A large message is several blocks at one position,
    each of which starts with the last `lap` bytes of the one before."""
    block = pieces[0]
    texts = block.text.split(b"\0")
    texts[1] = b"".join(piece.text.split(b"\0")[1][piece.lap :] for piece in pieces)
    extras = json.loads(block.extras or "{}")
    for index, (role, at) in enumerate(zip(block.roles, block.times, strict=True)):
        extra = extras.get(str(block.position + index), {})
        usage = extra.get("usage") or {}
        yield Message(
            *(block.project, block.number, block.position + index, block.sequence, at, block.last_activity_at),
            role=ROLES[role],
            name=texts[2 * index].decode() or ("" if extra.get("empty_name") else None),
            content=texts[2 * index + 1].decode(),
            is_tool_call=False,
            is_error=False,
            input_tokens=usage.get("inputTokens"),
            output_tokens=usage.get("outputTokens"),
            evidence=json.dumps(extra["evidence"]) if extra.get("evidence") else None,
        )


def _flatten_contexts(connection: Connection) -> None:
    """A field of a context that nests deeper than may now be sent becomes a string, which holds its JSON."""
    with connection.cursor("bracketed_contexts") as contexts:
        contexts.execute(
            "SELECT project, number, sequence, array_agg(key), array_agg(value::text) "
            "FROM contexts, json_each(context::json) WHERE length(context) - length(translate(context, '[{', '')) > %s "
            "GROUP BY project, number, sequence",
            [CONTEXT_DEPTH],
        )
        for *key, names, values in contexts:
            flat = [json.dumps(one) if nesting(one.encode()) >= CONTEXT_DEPTH else one for one in values]
            if flat != values:
                context = json.dumps(dict(zip(names, map(json.loads, flat), strict=True)), ensure_ascii=False)
                connection.execute(
                    "UPDATE contexts SET context = %s WHERE (project, number, sequence) = (%s, %s, %s)", [context, *key]
                )
