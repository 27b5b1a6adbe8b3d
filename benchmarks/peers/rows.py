"""The application's own tables, which every peer has beside its index."""

import uuid

from sqlalchemy import ARRAY, BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

from benchmarks.corpus import MEMBERS, OWNER, Corpus, Session
from benchmarks.peers.common import Addresses
from service.access.keys import hash_secret
from service.storage import database
from service.storage.database import copy_rows

_schema = MetaData()
keys = Table("keys", _schema, Column("hash", LargeBinary, primary_key=True), Column("member", Text))
sessions = Table(
    "sessions",
    _schema,
    Column("number", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Text) for name in ("id", "chat_session_id", "owner", "status", "title", "model_id", "opening")),
    *(Column(name, BigInteger) for name in ("started_at", "last_activity_at", "message_count", "user_messages")),
    Column("audience", ARRAY(Text)),
)
_messages = Table(
    "messages",
    _schema,
    *(Column(name, Integer, primary_key=True) for name in ("session", "position")),
    *(Column(name, Text) for name in ("role", "name", "content")),
)


def key_of(member: str) -> str:
    return f"benchmark-{member}"


async def copy(addresses: Addresses, corpus: Corpus) -> None:
    async with database.connect(addresses.settings) as db:
        async with db.transaction() as connection:
            await connection.run_sync(_schema.drop_all)
            await connection.run_sync(_schema.create_all)
            await copy_rows(connection, keys, [(hash_secret(key_of(one)), one) for one in MEMBERS])
        for batch in corpus.batches():
            messages = [
                (number, position, message.role, message.name, message.content.replace("\0", "\ufffd"))
                for number, session in ((session.number, session) for session in batch)
                for position, message in enumerate(session.messages, 1)
            ]
            async with db.transaction() as connection:
                await copy_rows(connection, sessions, map(_row, batch))
                await copy_rows(connection, _messages, messages)


def _row(session: Session) -> tuple[object, ...]:
    asked = [message.content for message in session.messages if message.role == "user"]
    names = str(uuid.uuid4()), session.id, OWNER, "active", None, session.modelId, asked[0][:200] if asked else ""
    counts = session.startedAt, session.startedAt, len(session.messages), len(asked)
    return session.number, *names, *counts, session.audience
