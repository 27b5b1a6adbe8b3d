"""The database's tables. Times are epoch milliseconds.

Sessions and their events have no foreign keys: they are written in bulk, by one package, under their project's lock.
Postgres keeps no statistics on columns of users' text, since its samples would outlive an erasure.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

schema = MetaData()


def _key(name: str, kind: Any = Integer, *more: Any) -> Column[Any]:
    return Column(name, kind, *more, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, default: str | None = None, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=None if default is None else text(default), **options)


installation = Table(
    "installation",
    schema,
    _required("id", Text),
    _required("secret", LargeBinary),  # Signs cursors.
)

projects = Table(
    "projects",
    schema,
    Column("project", Integer, Identity(always=True), primary_key=True),
    _required("id", Text, unique=True),
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    _required("session_tools_for_all", Boolean, "false"),
    _required("head", BigInteger, "0"),  # The last committed sequence.
    _required("last_number", Integer, "0"),
    Column("retention_days", Integer),  # After a session's last activity. Null keeps sessions for ever.
)

members = Table(
    "members",
    schema,
    _key("project", Integer, ForeignKey(projects.c.project, ondelete="CASCADE")),
    _key("member", Text),
    _required("last_write", BigInteger, "0"),
)

keys = Table(
    "keys",
    schema,
    _key("id", Text),
    _required("hash", LargeBinary, unique=True),
    _required("project", Integer),
    _required("member", Text),
    _required("publisher", Boolean),
    _required("operator", Boolean),
    Column("impersonated_by", Text),
    _required("created_at", BigInteger),
    Column("ticket_until", BigInteger),  # While set, the hash is that of a sign-in ticket, which opens nothing else.
    _required("signed_in", Boolean, "false"),  # A sign-in link made it, so signing out revokes it.
    ForeignKeyConstraint(["project", "member"], [members.c.project, members.c.member], ondelete="CASCADE"),
)

# Each session's current state.
sessions = Table(
    "sessions",
    schema,
    _key("project"),
    _key("number"),
    _required("id", Text),
    _required("chat_session_id", Text),
    _required("owner", Text),
    _required("by_publisher", Boolean),
    _required("state", Text),
    _required("shared", Boolean),
    _required("readers", ARRAY(Text)),
    _required("status", Text),
    _required("source_type", Text),
    Column("origin", Text),
    _required("synthetic", Boolean),
    Column("lock_reason", Text),
    Column("title", Text),
    Column("model_id", Text),
    Column("parent_ref", Text),  # JSON, in vocabulary 1.
    Column("parent_ids", ARRAY(Text)),
    _required("tags", ARRAY(Text), "'{}'"),
    _required("metadata", JSONB, "'{}'"),
    _required("tools", ARRAY(Text), "'{}'"),  # The names of the tools that it called or heard from.
    _required("started_at", BigInteger),
    _required("start_stated", Boolean),  # If not, a root takes the time of its first message once that comes.
    _required("last_activity_at", BigInteger),
    _required("sequence", BigInteger),  # Of the last change that the index must see.
    _required("filters_sequence", BigInteger, "0"),  # Of the last change of access, status, tags or metadata.
    Column("admitted", BigInteger),
    Column("opening_position", Integer),
    _required("opening_preview", Text),
    _required("message_count", Integer),
    _required("part_count", Integer),
    _required("user_messages", Integer),
    _required("tool_calls", Integer),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    CheckConstraint("state IN ('root', 'partial', 'admitted', 'deleted', 'recreated')", name="sessions_state_check"),
)

HOLDS_SOURCE_ID = text("nullif(state, 'recreated') IS NOT NULL")
"""The condition of the index by source id, which serves only statements that spell it so. If a plainer condition on
`state` implied it, a plan made on an empty table could prefer that index to the primary key."""

_s = sessions.c
Index("sessions_by_source_id", _s.project, _s.chat_session_id, _s.owner, unique=True, postgresql_where=HOLDS_SOURCE_ID)

# One index for each way to be allowed to read, so that a feed costs the same however little its member may read.
_FEED_ORDER = (_s.status, text("(-last_activity_at)"), _s.number)
_PRIVATE = "state = 'admitted' AND NOT shared"
Index("shared_feed", _s.project, *_FEED_ORDER, postgresql_where=text("state = 'admitted' AND shared"))
Index("own_feed", _s.project, _s.owner, *_FEED_ORDER, postgresql_where=text(_PRIVATE))
Index("readers_feed", _s.project, *_FEED_ORDER, postgresql_where=text(_PRIVATE + " AND readers <> '{}'"))
IS_ROOT = text("state IN ('root', 'partial')")
Index("roots", _s.project, _s.last_activity_at, postgresql_where=IS_ROOT)

messages = Table(
    "messages",
    schema,
    _key("project"),
    _key("number"),
    _key("position"),
    _required("sequence", BigInteger),
    _required("at", BigInteger),
    _required("last_activity_at", BigInteger),  # The session's, once this message's publication was retained.
    _required("role", Text),
    Column("name", Text),
    _required("content", Text),
    _required("is_tool_call", Boolean),
    _required("is_error", Boolean),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("evidence", JSONB(none_as_null=True)),
)

# How a session's messages are grouped for the index and for previews: see service/storage/parts.py.
# A deleted session keeps these rows, which hold no text, so that its documents can be found and replaced.
parts = Table(
    "parts",
    schema,
    _key("project"),
    _key("number"),
    _key("position"),  # Of its first message.
    _key("piece"),  # Counts the pieces of one large message, from 0.
    _required("last_position", Integer),
    Column("start", Integer),  # A piece is `length` characters of the content from offset `start`. Null otherwise.
    Column("length", Integer),
    _required("size", Integer),  # In characters.
    _required("sequence", BigInteger),  # Of the last change to its text.
)

notes = Table(
    "notes",
    schema,
    _key("project"),
    _key("number"),
    _key("author", Text),
    _key("sequence", BigInteger),
    _required("position", Integer),  # Of the last message before it.
    _required("at", BigInteger),
    _required("client_request_id", Text),
    _required("note", Text),
)
_n = notes.c
Index("notes_by_request", _n.project, _n.number, func.md5(_n.author), _n.client_request_id, unique=True)

contexts = Table(
    "contexts",
    schema,
    _key("project"),
    _key("number"),
    _key("sequence", BigInteger),
    _required("position", Integer),  # Of the last message before it: 0 for the context given at creation.
    _required("at", BigInteger),
    _required("context", Text),  # JSON.
)

# Nothing here derives from the redacted text.
redactions = Table(
    "redactions",
    schema,
    _key("project"),
    _key("number"),
    _key("sequence", BigInteger),
    _required("position", Integer),  # Of the last message before it.
    _required("at", BigInteger),
    _required("positions", ARRAY(Integer)),  # Of the messages that it rewrote.
)

# The sessions that each write touched, under the last sequence that it took. The indexer follows this.
log = Table(
    "log",
    schema,
    _key("project"),
    _key("sequence", BigInteger),
    _required("numbers", ARRAY(Integer)),
    _required("size", BigInteger),  # Of the messages that it added.
)

# Each change that can move a session into or out of a set, with the values that it replaced. Paging checks sets by it.
changes = Table(
    "changes",
    schema,
    _key("project"),
    _key("sequence", BigInteger),
    _key("number"),
    _required("retitled", Boolean),
    _required("redacted", Boolean, "false"),
    _required("owner", Text),
    _required("state", Text),
    _required("shared", Boolean),
    _required("readers", ARRAY(Text)),
    _required("status", Text),
    _required("forgotten", Boolean, "false"),  # Whether a filter on these had matched the session is then unknown:
    Column("origin", Text),
    Column("model_id", Text),
    Column("tags", ARRAY(Text), server_default=text("'{}'")),
    Column("metadata", JSONB(none_as_null=True), server_default=text("'{}'")),
    Column("erase_at", BigInteger),  # When to forget them, if the session has been deleted.
    Index("changes_by_session", "project", "number"),
    Index("changes_to_erase", "erase_at", postgresql_where=text("erase_at IS NOT NULL")),
)
REMEMBERED = [one.name for one in changes.c if one.name in sessions.c and not one.primary_key]
"""The columns of `sessions` whose old values `changes` keeps. It needs each that a filter tests and that can change."""
FORGETTABLE = [name for name in REMEMBERED if changes.c[name].nullable]
"""Those of them that a redaction or a deletion erases."""
GONE_AT_DELETION = ["origin"]
"""After an ordinary deletion, the others stay until `erase_at`."""

generations = Table(
    "generations",
    schema,
    _key("generation", Text),  # The alias of its index.
    _required("serving", Boolean, unique=True),  # So one serves at most, and one is being built at most.
    _required("version", Integer),
    _required("created_at", BigInteger),
    _required("routings", ARRAY(Text), "'{}'"),  # A routing value for each shard.
)

watermarks = Table(
    "watermarks",
    schema,
    _key("generation", Text, ForeignKey(generations.c.generation, ondelete="CASCADE")),
    _key("project"),  # Outlives a dropped project until its documents are erased.
    _required("watermark", BigInteger, "0"),
    _required("horizon", BigInteger, "0"),  # No document was built from a later sequence.
    _required("last_number", Integer, "0"),  # No session with a higher number was admitted by the watermark.
)

# Sessions whose documents the engine would not take.
refusals = Table(
    "refusals",
    schema,
    _key("generation", Text, ForeignKey(generations.c.generation, ondelete="CASCADE")),
    _key("project"),
    _key("number"),
    _required("cause", Text),
)

# Searches that have further pages. They hold session numbers, and no text.
traversals = Table(
    "traversals",
    schema,
    _key("id", BigInteger),
    _required("project", Integer),
    _required("member", Text),
    _required("started_at", DateTime(timezone=True), "clock_timestamp()"),
    _required("used_at", BigInteger),
    _required("members", LargeBinary),
    _required("places", LargeBinary),
    Index("traversals_by_member", "project", "member", "started_at"),
    prefixes=["UNLOGGED"],
)

# Spans that have been acknowledged and are not in a session yet: see service/otel/waiting.py.
otel_spans = Table(
    "otel_spans",
    schema,
    _key("project"),
    _key("member", Text),
    _key("publisher", Boolean),
    _key("key", Text),
    _required("trace", Text),
    _required("kind", Text),
    Column("conversation", Text),
    _required("started", BigInteger),  # In nanoseconds.
    _required("due", BigInteger),
    _required("size", Integer),
    _required("span", Text),  # JSON.
    Index("otel_spans_by_trace", "project", "trace"),
    Index("otel_spans_by_conversation", "project", "conversation"),
    Index("otel_spans_by_due", "due"),
)

# The hashes by which a message is recognized when a later call repeats it: see service/otel/calls.py.
otel_fingerprints = Table(
    "otel_fingerprints",
    schema,
    _key("project"),
    _key("number"),
    _key("position"),
    _required("digest", BigInteger),
    _required("outline", BigInteger),
    Column("exchange", BigInteger),
    Column("exchange_outline", BigInteger),
    Column("instructions", BigInteger),
    _required("copied", Boolean),
    _required("called_at", BigInteger),
    Column("call", LargeBinary),
    Index("otel_fingerprints_by_digest", "project", "number", "digest", "position"),
    Index("otel_exchanges", "exchange", "project", "copied", "number", postgresql_where=text("exchange IS NOT NULL")),
    Index("otel_calls", "call", "project", postgresql_where=text("call IS NOT NULL")),
)

# The services whose calls arrive with no content.
otel_empty_calls = Table(
    "otel_empty_calls",
    schema,
    _key("project", Integer, ForeignKey(projects.c.project, ondelete="CASCADE")),
    _key("service", Text),
    _required("is_openinference", Boolean),
    _required("at", BigInteger),
)
