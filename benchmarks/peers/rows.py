"""The application's own tables, which every peer has beside its index."""

import uuid

import asyncpg
from service.keys import hash_secret

from benchmarks.corpus import MEMBERS, OWNER, Corpus, Session

_TABLES = """
DROP TABLE IF EXISTS keys, sessions, messages;
CREATE TABLE keys (hash bytea PRIMARY KEY, member text NOT NULL);
CREATE TABLE sessions (
    number integer PRIMARY KEY, id text, chat_session_id text, owner text, audience text[], status text, title text,
    opening text, started_at bigint, last_activity_at bigint, message_count integer, user_messages integer
);
CREATE TABLE messages (
    session integer, position integer, role text, name text, content text, PRIMARY KEY (session, position)
);
"""


def key_of(member: str) -> str:
    return f"benchmark-{member}"


async def copy(database_url: str, corpus: Corpus) -> None:
    connection = await asyncpg.connect(database_url)
    try:
        await connection.execute(_TABLES)
        await connection.copy_records_to_table("keys", records=[(hash_secret(key_of(one)), one) for one in MEMBERS])
        for batch in corpus.batches():
            messages = [
                (number, position, message.role, message.name, message.content.replace("\0", "\ufffd"))
                for number, session in ((session.number, session) for session in batch)
                for position, message in enumerate(session.messages, 1)
            ]
            await connection.copy_records_to_table("sessions", records=map(_row, batch))
            await connection.copy_records_to_table("messages", records=messages)
    finally:
        await connection.close()


def _row(session: Session) -> tuple[object, ...]:
    asked = [message.content for message in session.messages if message.role == "user"]
    at = int(session.started_at.timestamp() * 1000)
    identity = (session.number, str(uuid.uuid4()), session.id, OWNER, session.audience)
    return (*identity, "active", None, asked[0][:200] if asked else "", at, at, len(session.messages), len(asked))
