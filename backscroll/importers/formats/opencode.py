"""OpenCode's sessions: rows of `opencode.db`, or an older tree of JSON files. Both hold the same objects."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import Any

from backscroll.importers.logs import Log
from backscroll.importers.model import Broken, Session, answered, as_text, called, charge, moment, said
from backscroll.importers.records import decode, records
from backscroll.importers.sources import Source
from backscroll.importers.trees import Disk
from service.wire.requests import NewMessage

NAME = "opencode"
LABEL = "OpenCode storage"

Json = dict[str, Any]
Turn = tuple[Json, list[Json]]
"""A message, and its parts."""


def recognises(samples: list[Json], head: str) -> bool:
    is_database = head.startswith("SQLite format 3") and "time_compacting" in head
    return is_database or any(_is_export(sample) or {"id", "projectID", "time"} <= sample.keys() for sample in samples)


def _is_export(sample: Json) -> bool:
    return isinstance(info := sample.get("info"), dict) and "projectID" in info


def read(source: Source) -> Iterator[Session]:
    for info, turns in _database(source) if source.head.startswith("SQLite") else _files(source):
        log = Log(as_text(info.get("id")), title=as_text(info.get("title")), cwd=as_text(info.get("directory")))
        log.parent, log.started_at = as_text(info.get("parentID")), _time(info, "created")
        # A reply's parts are edited in place while it streams, so the last one waits until it has ended.
        if turns and turns[-1][0].get("role") == "assistant" and not _time(turns[-1][0], "completed"):
            turns.pop()
            source.leave_out("reply that has not ended")
        log.model = next((as_text(message["modelID"]) for message, _ in turns if message.get("modelID")), None)
        session = log.session(NAME, [one for turn in turns for one in _messages(*turn, source)], source)
        session.changes_elsewhere = True
        yield session


def _database(source: Source) -> Iterator[tuple[Json, list[Turn]]]:
    source.may_be_empty = True
    with ExitStack() as stack:
        file = Path(source.path)
        if not isinstance(source.tree, Disk):
            copy = stack.enter_context(NamedTemporaryFile())
            shutil.copyfileobj(source.text.buffer, copy)  # type: ignore[attr-defined]
            copy.flush()
            file = Path(copy.name)
        try:
            database = stack.enter_context(closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)))
            database.execute("BEGIN")  # One snapshot, though OpenCode may be writing.
            for id, title, folder, parent, created in database.execute(
                "SELECT id, title, directory, parent_id, time_created FROM session ORDER BY time_created, id"
            ):
                info = {"id": id, "title": title, "directory": folder, "parentID": parent, "time": {"created": created}}
                messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
                yield info, [_turn(database, *row) for row in database.execute(messages, [id])]
        except sqlite3.Error as error:
            raise Broken(f"cannot be read: {error}") from None


def _turn(database: sqlite3.Connection, id: str, message: str) -> Turn:
    parts = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [id])
    return decode(message.encode(), Json), [decode(part.encode(), Json) for (part,) in parts]


def _files(source: Source) -> Iterator[tuple[Json, list[Turn]]]:
    """A session's file lies in `storage/session/PROJECT`. What `opencode export` writes has its messages inside."""
    storage = source.path.parent.parent.parent

    def objects(kind: str, of: Json) -> list[Json]:
        files = source.tree.files(storage / kind / PurePath(as_text(of.get("id"))).name)
        return [one for file in files for each in source.neighbour(file) for _, one in records(each, Json)]

    for _, record in records(source, Json):
        if _is_export(record):
            yield (
                record["info"],
                [(one.get("info") or {}, one.get("parts") or []) for one in _objects(record.get("messages"))],
            )
            continue
        source.may_be_empty = True
        messages = sorted(objects("message", record), key=lambda message: _time(message, "created") or 0)
        yield record, [(message, objects("part", message)) for message in messages]


def _objects(value: Any) -> Iterable[Json]:
    return (one for one in (value if isinstance(value, list) else ()) if isinstance(one, dict))


def _time(holder: Json, which: str) -> int | None:
    return moment(times.get(which)) if isinstance(times := holder.get("time"), dict) else None


def _messages(message: Json, parts: list[Json], source: Source) -> list[NewMessage]:
    at, is_user = _time(message, "created"), message.get("role") == "user"
    messages: list[NewMessage] = []
    for part in _objects(parts):
        match part:
            case {"type": "text", "text": str(text)}:
                messages += said("system" if part.get("synthetic") else "user" if is_user else "assistant", text, at)
            case {"type": "reasoning", "text": str(text)}:
                messages += said("assistant", text, at, "thinking")
            case {"type": "subtask", "prompt": str(text)}:
                messages += said("user", text, at)
            case {"type": "tool", "tool": str(tool), "state": dict(state)}:
                failed = state.get("status") == "error"
                messages += called(tool, state.get("input"), at)
                messages += answered(tool, as_text(state.get("error" if failed else "output")), at, failed=failed)
            case {"type": "file" | "agent" | "retry" as kind}:
                source.leave_out(kind)
            case _:
                source.drop("part of type", part.get("type"), part)
    match message.get("tokens"):
        case {"input": int(read), "output": int(written), "cache": {"read": int(cached), "write": int(stored)}}:
            charge(messages, read + cached + stored, written)
    return messages
