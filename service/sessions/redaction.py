"""Redaction: the one way in which retained text is rewritten. Nothing that derives from the removed text is kept."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, ColumnElement, Integer, Table, Text, any_, bindparam, cast, func, insert, select, update

from service.access import rules
from service.access.keys import Caller
from service.errors import Invalid
from service.sessions import changes, contexts, messages
from service.sessions.descriptions import distinct
from service.sessions.writes import Session, Write, writing
from service.storage import parts, tables
from service.storage.database import Row
from service.storage.parts import Part
from service.storage.stores import Stores
from service.wire import limits
from service.wire.answers import Redacted
from service.wire.bodies import NewRedaction
from service.wire.redacted import REDACTED
from service.wire.times import now_millis

BATCH_BYTES = 8 * 1024 * 1024

_m, _n, _c = tables.messages.c, tables.notes.c, tables.contexts.c


def _here(table: Table) -> ColumnElement[bool]:
    return (table.c.project == bindparam("in_project")) & (table.c.number == bindparam("of_number"))


def _holds(column: ColumnElement[str]) -> ColumnElement[bool]:
    text, escaped = bindparam("text", type_=Text), bindparam("escaped", type_=Text)
    return (func.strpos(column, text) > 0) | ((escaped != text) & (func.strpos(column, escaped) > 0))


_evidence = cast(_m.evidence, Text)
_FIND_MESSAGES = (
    select(_m.position, (func.octet_length(_m.content) + func.coalesce(func.octet_length(_evidence), 0)).label("size"))
    .where(_here(tables.messages), _holds(_m.content) | _holds(_m.name) | _holds(_evidence))
    .order_by(_m.position)
)
_MESSAGES = select(_m.position, _m.name, _m.content, _m.evidence).where(
    _here(tables.messages), _m.position == any_(bindparam("positions", type_=ARRAY(Integer)))
)
_UPDATE_MESSAGE = update(tables.messages).where(_here(tables.messages), _m.position == bindparam("at_position"))
_PARTS = select(tables.parts).where(_here(tables.parts)).order_by(tables.parts.c.position, tables.parts.c.piece)
_NOTES = select(_n.sequence, _n.author, _n.note).where(_here(tables.notes), _holds(_n.note))
_UPDATE_NOTE = update(tables.notes).where(_here(tables.notes), _n.sequence == bindparam("of_sequence"))
_CONTEXTS = select(_c.sequence, _c.context).where(_here(tables.contexts))
_UPDATE_CONTEXT = update(tables.contexts).where(_here(tables.contexts), _c.sequence == bindparam("of_sequence"))
_old_values = cast(func.jsonb_build_array(*tables.changes.c[tuple(tables.FORGETTABLE)]), Text)
_FORGET_IN_CHANGES = update(tables.changes).where(_here(tables.changes), _holds(_old_values)).values(changes.FORGOTTEN)


class Message(NamedTuple):
    position: int
    name: str | None
    content: str
    evidence: list[dict[str, str]] | None


class Eraser:
    """Replaces one text and counts how often. It finds the text as JSON spells it too, as in a tool's arguments."""

    def __init__(self, text: str) -> None:
        self.spellings = {"text": text, "escaped": json.dumps(text, ensure_ascii=False)[1:-1]}
        self.count = 0
        # Earlier marks are matched only to be stepped over, so that redacting `act` leaves them whole.
        longest_first = sorted({*self.spellings.values(), REDACTED}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def __call__(self, value: str, limit: int | None = None) -> str:
        """The mark may be longer than the text, so a field with a limit is cut to it."""
        return self._pattern.sub(self._replace, value)[:limit]

    def _replace(self, found: re.Match[str]) -> str:
        self.count += found[0] != REDACTED
        return REDACTED

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        count = self.count
        yield
        self.count = count

    def optional(self, value: str | None, limit: int) -> str | None:
        return value and self(value, limit)

    def in_json(self, value: Any) -> Any:
        match value:
            case dict():
                return {self(key): self.in_json(inner) for key, inner in value.items()}
            case list():
                return list(map(self.in_json, value))
            case str():
                return self(value)
            case bool() | None:
                return value
        return erased if (erased := self(str(value))) != str(value) else value  # A card number may be a number.


async def redact(stores: Stores, caller: Caller, session_id: str, sent: NewRedaction) -> Redacted:
    if (sent.text is None) == (sent.position is None):
        raise Invalid("text", "give either `text` or `position`")
    async with writing(stores.db, caller) as write:
        before = await write.by_id(session_id)
        rules.require_change(caller, before, can_read=before.readable)
        after = replace(before)
        if sent.text is not None:
            eraser = Eraser(sent.text)
            positions = await _redact_text(write, after, eraser)
            replaced = eraser.count
        else:
            positions = await _redact_message(write, after, sent.position or 0)
            replaced = len(positions)
        if replaced:
            await _record(write, before, after, positions)
        if sent.text is not None:  # Last, since the redaction has just put the values that it replaced there.
            await write.connection.execute(_FORGET_IN_CHANGES, _key(before) | eraser.spellings)
    return Redacted(sequence=write.head, replaced=replaced)


async def _record(write: Write, before: Session, after: Session, positions: list[int]) -> None:
    """Log the redaction, as an event of the session."""
    key = {"project": write.project, "number": before.number, "sequence": write.sequence}
    event = {"position": before.message_count if before.admitted else 0, "at": now_millis(), "positions": positions}
    await write.connection.execute(insert(tables.redactions), key | event)
    write.change(before, after, redacted=True)
    await write.save()
    await changes.erase_copies(write, [before.number])


async def _redact_message(write: Write, session: Session, position: int) -> list[int]:
    if not (await write.connection.execute(_MESSAGES, _key(session) | {"positions": [position]})).first():
        raise Invalid("position", f"the session has no such message. Its last is at position {session.message_count}")
    return await _rewrite(write, session, [[position]], lambda old: old._replace(content=REDACTED, evidence=None))


async def _redact_text(write: Write, session: Session, erase: Eraser) -> list[int]:
    def in_message(old: Message) -> Message:
        evidence = old.evidence and [
            {name: erase(text, limits.EVIDENCE_LENGTH) for name, text in piece.items()} for piece in old.evidence
        ]
        return Message(old.position, erase.optional(old.name, limits.NAME_LENGTH), erase(old.content), evidence)

    found = (await write.connection.execute(_FIND_MESSAGES, _key(session) | erase.spellings)).all()
    positions = await _rewrite(write, session, _batches(found), in_message)
    _redact_fields(session, erase)
    await _redact_contexts(write, session, erase)
    await _redact_notes(write, session, erase)
    return positions


def _batches(found: Sequence[Row]) -> list[list[int]]:
    offsets = zip(accumulate(row.size for row in found), found, strict=True)
    return [[row.position for _, row in batch] for _, batch in groupby(offsets, lambda pair: pair[0] // BATCH_BYTES)]


async def _rewrite(
    write: Write, session: Session, batches: Sequence[list[int]], change: Callable[[Message], Message]
) -> list[int]:
    """Rewrite messages and their parts, and return the positions of those that differ."""
    held: defaultdict[int, list[Part]] = defaultdict(list)
    for row in await write.connection.execute(_PARTS, _key(session)) if batches else ():
        held[row.position].append(Part(*row))
    starts, stored = list(held), {position: len(pieces) for position, pieces in held.items()}
    positions = []
    for batch in batches:
        loaded = map(Message._make, await write.connection.execute(_MESSAGES, _key(session) | {"positions": batch}))
        updates = []
        for old in loaded:
            if (new := change(old)) == old:
                continue
            if messages.too_large(new.content):
                raise Invalid("text", f"message {old.position} would grow past 16 MB. Redact it whole, by its position")
            if old.position == session.opening_position:
                session.opening_preview = messages.opening_preview(new.content)
            if session.admitted:
                start = starts[bisect_right(starts, old.position) - 1]
                held[start] = parts.recut(held[start], old.content, new.content, write.sequence)
            values = {"at_position": new.position, "name": new.name, "content": new.content, "evidence": new.evidence}
            updates.append(_key(session) | values)
            positions.append(old.position)
        if updates:
            await write.connection.execute(_UPDATE_MESSAGE, updates)
    recut = [part for pieces in held.values() for part in pieces if part.sequence == write.sequence]
    added = [part for part in recut if part.piece >= stored[part.position]]
    await messages.store_parts(write, added, [part for part in recut if part.piece < stored[part.position]])
    session.part_count += len(added)
    return sorted(positions)


def _redact_fields(session: Session, erase: Eraser) -> None:
    """Ids stay, and so do the names of members."""
    session.title = erase.optional(session.title, limits.TITLE_LENGTH)
    session.lock_reason = erase.optional(session.lock_reason, limits.TITLE_LENGTH)
    session.origin = erase.optional(session.origin, limits.NAME_LENGTH)
    session.model_id = erase.optional(session.model_id, limits.NAME_LENGTH)
    session.tags = distinct(erase(tag, limits.TAG_LENGTH) for tag in session.tags)
    values = {key: erase(value, limits.METADATA_VALUE_LENGTH) for key, value in session.metadata.items()}
    session.metadata = {key: value for key, value in values.items() if erase(key) == key}
    if session.parent_ref:
        parent = json.loads(session.parent_ref)
        session.parent_ref = contexts.encode(
            parent | {"label": erase.optional(parent.get("label"), limits.TITLE_LENGTH)}
        )
    with erase.uncounted():  # These repeat what was counted in the messages.
        session.tools = sorted({erase(tool, limits.NAME_LENGTH) for tool in session.tools})
        session.opening_preview = erase(session.opening_preview, messages.OPENING_PREVIEW_LENGTH)


async def _redact_contexts(write: Write, session: Session, erase: Eraser) -> None:
    for sequence, stored in await write.connection.execute(_CONTEXTS, _key(session)):
        counted = erase.count
        context: Any = {name: erase.in_json(value) for name, value in contexts.decode(stored).items()}
        if erase.count > counted:
            values = {"of_sequence": sequence, "context": contexts.encode(context)}
            await write.connection.execute(_UPDATE_CONTEXT, _key(session) | values)


async def _redact_notes(write: Write, session: Session, erase: Eraser) -> None:
    """Other members' notes lose the text too, but neither the count nor an event may tell the caller so."""
    for sequence, author, note in await write.connection.execute(_NOTES, _key(session) | erase.spellings):
        with nullcontext() if author == write.member else erase.uncounted():
            values = {"of_sequence": sequence, "note": erase(note)}
        await write.connection.execute(_UPDATE_NOTE, _key(session) | values)


def _key(session: Session) -> dict[str, Any]:
    return {"in_project": session.project, "of_number": session.number}
