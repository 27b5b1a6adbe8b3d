"""Loads the transcripts that some calls may belong to, and stores their fingerprints.

Every lookup is by a hash of something in a call, so a call costs the same however long its session is.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from operator import attrgetter

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Integer,
    LargeBinary,
    any_,
    bindparam,
    exists,
    func,
    select,
    true,
    update,
)

from service.otel.assembly import Assembly, SourceId, source_id
from service.otel.calls import Call
from service.otel.spans import Message, Span
from service.otel.transcripts import Fingerprint, Transcript
from service.sessions import writes
from service.sessions.writes import Session, Write
from service.storage.database import copy_rows
from service.storage.tables import messages, otel_fingerprints, sessions

SPARE_MATCHES = 8
"""A lookup fetches this many more matches than the calls in hand could use, for a call that is late or retried."""
RECENT_EXCHANGES = 1_000
"""Of the conversations that have the very same exchange, the latest this many are considered."""
ADOPTED_MESSAGES = 1_000

_f, _project = otel_fingerprints.c, bindparam("in_project", type_=Integer)
_here = _f.project == _project
_FIELDS = [one.name for one in fields(Fingerprint)]
_as_row = attrgetter(*_FIELDS)
_most = bindparam("most", type_=ARRAY(Integer))
_numbers, _hashes = bindparam("numbers", type_=ARRAY(Integer)), bindparam("hashes", type_=ARRAY(BigInteger))

_SEEN = select(_f.call).where(_here, _f.call == any_(bindparam("calls", type_=ARRAY(LargeBinary))))

_exchanges = func.unnest(_hashes, bindparam("copies", type_=ARRAY(Boolean)), _most)
_exchange = _exchanges.table_valued("hash", "copied", "most").render_derived()
_recent = (
    select(_f.number, _f.position)
    .where(_here, _f.exchange == _exchange.c.hash, _f.copied == _exchange.c.copied)
    .order_by(_f.number.desc())
    .limit(RECENT_EXCHANGES)
    .correlate(_exchange)
    .lateral()
)
_length = select(sessions.c.message_count).where(sessions.c.project == _project, sessions.c.number == _recent.c.number)
_ending_there_first = (
    select(_recent.c.number)
    .order_by((_length.scalar_subquery() == _recent.c.position).desc(), _recent.c.number.desc())
    .limit(_exchange.c.most)
    .lateral()
)
_HOLDERS = select(_exchange.c.hash, _ending_there_first.c.number).join_from(_exchange, _ending_there_first, true())

_wanted = func.unnest(_numbers, _hashes, _most).table_valued("number", "digest", "most").render_derived()
_latest = (
    select(_f.number, *(_f[name] for name in _FIELDS))
    .where(_here, _f.number == _wanted.c.number, _f.digest == _wanted.c.digest)
    .order_by(_f.position.desc())
    .limit(_wanted.c.most)
    .lateral()
)
_COPIES = select(_latest).join_from(_wanted, _latest, true())

_number = bindparam("of_number", type_=Integer)
_UNPRINTED_MESSAGES = (
    select(messages.c.role, messages.c.content, messages.c.at)
    .where(messages.c.project == _project, messages.c.number == _number, ~exists().where(_here, _f.number == _number))
    .order_by(messages.c.position.desc())
    .limit(ADOPTED_MESSAGES)
)
_CLAIM = (
    update(otel_fingerprints)
    .where(_here, _f.number == _number, _f.digest == bindparam("of_digest"), _f.position == bindparam("at_position"))
    .values(copied=False, call=bindparam("by_call"))
)


async def seen(write: Write, spans: Iterable[Span]) -> set[bytes]:
    """Return the keys of the calls that are in a session already, or were in one that is deleted."""
    keys = [span.call_key for span in spans]
    return set(await write.connection.scalars(_SEEN, {"in_project": write.project, "calls": keys}))


async def load(write: Write, assembly: Assembly, calls: Sequence[Call]) -> dict[Transcript, Session]:
    """Give the assembly each retained session that one of these calls may belong to."""
    named = await write.by_source_id(list({writes.SourceId(*map(str, source_id(call))) for call in calls}))
    found = {session.number: session for session in named.values()}
    calls_of: dict[int, set[Call]] = defaultdict(set)
    for call in calls:
        if session := named.get(writes.SourceId(*map(str, source_id(call)))):
            calls_of[session.number].add(call)
    await _find_by_history(write, [call for call in calls if call.span.conversation is None], calls_of)
    if others := calls_of.keys() - found.keys():
        found |= {one.number: one for one in await write.by_number(list(others)) if one.state != "recreated"}

    transcripts = {
        number: Transcript(
            *(one.owner, one.chat_session_id, one.message_count, one.last_activity_at, one.metadata),
            redacted=one.redacted or one.erased,
        )
        for number, one in found.items()
    }
    unrecognized = set(transcripts)
    for number, *row in await write.connection.execute(_COPIES, _lookups(write.project, transcripts, calls_of)):
        transcripts[number].remember(fingerprint := Fingerprint(*row))
        assembly.index(transcripts[number], [fingerprint])
        unrecognized.discard(number)
    for number in unrecognized:
        await _adopt(write, number, transcripts[number], next(iter(calls_of[number])))
    assembly.transcripts |= {SourceId(one.owner, one.source_id): one for one in transcripts.values()}
    return {transcripts[number]: session for number, session in found.items()}


async def _find_by_history(write: Write, calls: Sequence[Call], calls_of: dict[int, set[Call]]) -> None:
    asking: dict[int, list[Call]] = defaultdict(list)
    wanted: Counter[tuple[int, bool]] = Counter()
    for call in calls:
        for index in (*call.replies_to_look_up, call.last_reply):
            for exchange in () if index is None else call.exchanges(index):
                asking[exchange].append(call)
                wanted[exchange, index == call.last_reply] += 1
    if not wanted:
        return
    hashes, copies = map(list, zip(*wanted, strict=True))
    values = {"hashes": hashes, "copies": copies, "most": [count + SPARE_MATCHES for count in wanted.values()]}
    for exchange, number in await write.connection.execute(_HOLDERS, values | {"in_project": write.project}):
        calls_of[number].update(asking[exchange])


def _lookups(project: int, transcripts: dict[int, Transcript], calls_of: dict[int, set[Call]]) -> dict[str, object]:
    numbers, hashes, most = list[int](), list[int](), list[int]()
    for number, transcript in transcripts.items():
        counts: dict[int, int] = {}
        for call in calls_of[number]:
            outlines = map(call.outline, range(len(call.messages))) if transcript.redacted else ()
            for digest, count in Counter([*call.digests, *outlines]).items():
                counts[digest] = max(count, counts.get(digest, 0))
        numbers += [number] * len(counts)
        hashes += counts
        most += [count + SPARE_MATCHES for count in counts.values()]
    return {"in_project": project, "numbers": numbers, "hashes": hashes, "most": most}


async def _adopt(write: Write, number: int, transcript: Transcript, call: Call) -> None:
    """A session that was imported or published has no fingerprints until its conversation goes on here."""
    found = await write.connection.execute(_UNPRINTED_MESSAGES, {"in_project": write.project, "of_number": number})
    if rows := found.all()[::-1]:
        history = [Message(row.role, row.content) for row in rows]
        span = replace(call.span, inputs=history, outputs=[], events={}, error=None)
        transcript.adopt(Call(span), [row.at for row in rows])


async def store(write: Write, retained: Collection[tuple[int, Transcript]]) -> None:
    """Store what the transcripts with these session numbers have gained."""
    rows = [(write.project, number, *_as_row(one)) for number, transcript in retained for one in transcript.new]
    await copy_rows(write.connection, otel_fingerprints, rows)
    for number, transcript in retained:
        for one in transcript.claimed:
            place = {"of_number": number, "of_digest": one.digest, "at_position": one.position}
            await write.connection.execute(_CLAIM, place | {"in_project": write.project, "by_call": one.call})
