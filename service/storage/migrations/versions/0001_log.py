"""Projects, keys, the retained log and the index's bookkeeping."""

from alembic import op

revision = "0001"
down_revision = None

# Times are epoch milliseconds. Sessions and blocks have no foreign keys: they are written in bulk, by one module,
# under their project's lock.
SCHEMA = """
CREATE TABLE installation (
    id text NOT NULL,
    secret bytea NOT NULL  -- signs cursors
);
INSERT INTO installation
VALUES (left(gen_random_uuid()::text, 8), uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

CREATE TABLE projects (
    project integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    session_tools_for_all boolean NOT NULL DEFAULT false,
    head bigint NOT NULL DEFAULT 0,  -- the last committed sequence
    last_number integer NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE members (
    project integer REFERENCES projects ON DELETE CASCADE,
    member text,
    last_write bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (project, member)
) WITH (fillfactor = 50);

CREATE TABLE keys (
    id text PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    project integer NOT NULL,
    member text NOT NULL,
    publisher boolean NOT NULL,
    operator boolean NOT NULL,
    impersonated_by text,
    created_at bigint NOT NULL,
    ticket_until bigint,  -- while set, the hash is that of a sign-in ticket, which opens nothing else
    FOREIGN KEY (project, member) REFERENCES members ON DELETE CASCADE
);

CREATE TABLE sessions (
    project integer,
    number integer,
    id text NOT NULL,
    chat_session_id text NOT NULL,
    owner text NOT NULL,
    by_publisher boolean NOT NULL,
    state text NOT NULL CHECK (state IN ('root', 'partial', 'admitted', 'deleted', 'recreated')),
    shared boolean NOT NULL,
    readers text[] NOT NULL,
    status text NOT NULL,
    source_type text NOT NULL,
    origin text,
    synthetic boolean NOT NULL,
    lock_reason text,
    title text,
    model_id text,
    parent_ref text,  -- JSON, in vocabulary 1
    parent_ids text[],
    started_at bigint NOT NULL,
    start_stated boolean NOT NULL,  -- if not, a root takes the time of its first message once that comes
    last_activity_at bigint NOT NULL,
    sequence bigint NOT NULL,  -- of the last change that the index must see
    admitted bigint,
    opening_position integer,
    opening_preview text NOT NULL,
    message_count integer NOT NULL,
    user_messages integer NOT NULL,
    tool_calls integer NOT NULL,
    input_tokens bigint,
    output_tokens bigint,
    last_part integer NOT NULL,
    last_part_size integer NOT NULL,
    PRIMARY KEY (project, number)
);
-- No other condition on `state` implies this one. If one did, a plan made on an empty table could prefer this index to
-- the primary key, and would then read a whole project to find one number.
CREATE UNIQUE INDEX sessions_by_source_id ON sessions (project, chat_session_id, owner)
    WHERE nullif(state, 'recreated') IS NOT NULL;
-- One index for each way to be allowed to read, so that a feed costs the same however little its member may read.
CREATE INDEX shared_feed ON sessions (project, status, (-last_activity_at), number)
    WHERE state = 'admitted' AND shared;
CREATE INDEX own_feed ON sessions (project, owner, status, (-last_activity_at), number)
    WHERE state = 'admitted' AND NOT shared;
CREATE INDEX readers_feed ON sessions (project, status, (-last_activity_at), number)
    WHERE state = 'admitted' AND NOT shared AND readers <> '{}';

-- Consecutive messages of one publication.
CREATE TABLE blocks (
    project integer,
    number integer,
    position integer,
    part integer,
    sequence bigint NOT NULL,
    last_activity_at bigint NOT NULL,  -- the session's, once these messages were retained
    size integer NOT NULL,
    lap integer NOT NULL,
    roles text NOT NULL,
    times bigint[] NOT NULL,
    digests bytea NOT NULL,
    extras bytea COMPRESSION lz4,
    text bytea COMPRESSION lz4 NOT NULL,
    PRIMARY KEY (project, number, position, part)
) WITH (toast_tuple_target = 8160);
CREATE INDEX blocks_by_part ON blocks (project, number, part, position);

CREATE TABLE notes (
    project integer,
    number integer,
    author text,
    sequence bigint,
    position integer NOT NULL,  -- of the last message before it
    at bigint NOT NULL,
    client_request_id text NOT NULL,
    note text NOT NULL,
    PRIMARY KEY (project, number, author, sequence)
);
CREATE UNIQUE INDEX notes_by_request ON notes (project, number, md5(author), client_request_id);

CREATE TABLE contexts (
    project integer,
    number integer,
    sequence bigint,
    position integer NOT NULL,  -- of the last message before it: 0 for the context given at creation
    at bigint NOT NULL,
    context text NOT NULL,  -- JSON
    PRIMARY KEY (project, number, sequence)
);

-- The sessions that each sequence touched. The indexer follows this.
CREATE TABLE log (
    project integer,
    sequence bigint,
    numbers integer[] NOT NULL,
    size bigint NOT NULL,  -- of the messages that it added
    PRIMARY KEY (project, sequence)
);

-- Title, status, access and deletion changes, with the values that they replaced. Paging verifies sets with these.
CREATE TABLE changes (
    project integer,
    sequence bigint,
    number integer NOT NULL,
    retitled boolean NOT NULL,
    owner text NOT NULL,
    state text NOT NULL,
    shared boolean NOT NULL,
    readers text[] NOT NULL,
    status text NOT NULL,
    PRIMARY KEY (project, sequence)
);

CREATE TABLE generations (
    generation text PRIMARY KEY,  -- the alias of its index
    serving boolean NOT NULL UNIQUE,  -- so one serves at most, and one is being built at most
    version integer NOT NULL,
    created_at bigint NOT NULL
);

CREATE TABLE watermarks (
    generation text REFERENCES generations ON DELETE CASCADE,
    project integer,  -- outlives a dropped project until its documents are erased
    watermark bigint NOT NULL DEFAULT 0,
    horizon bigint NOT NULL DEFAULT 0,  -- no document was built from a later sequence
    PRIMARY KEY (generation, project)
) WITH (fillfactor = 50);

-- Sessions whose documents the engine would not take.
CREATE TABLE refusals (
    generation text REFERENCES generations ON DELETE CASCADE,
    project integer,
    number integer,
    cause text NOT NULL,
    PRIMARY KEY (generation, project, number)
);

-- Searches that have further pages. They hold session numbers, and no text.
CREATE UNLOGGED TABLE traversals (
    id bigint PRIMARY KEY,
    project integer NOT NULL,
    member text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    used_at bigint NOT NULL,
    ceiling bigint NOT NULL,
    mode text NOT NULL,
    total integer NOT NULL,
    set_hash text NOT NULL,
    members bytea NOT NULL,
    places bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE traversals ALTER members SET STORAGE EXTERNAL, ALTER places SET STORAGE EXTERNAL;
CREATE INDEX traversals_by_member ON traversals (project, member, started_at);
"""


def upgrade() -> None:
    for statement in SCHEMA.split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)
