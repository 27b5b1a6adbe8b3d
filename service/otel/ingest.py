"""Adds spans to sessions, or keeps them until they can be. Either way they are durable when the transaction ends."""

import asyncio
from collections.abc import Collection
from typing import NoReturn

from sqlalchemy import BigInteger, bindparam, func, update

from service.access import rules
from service.access.keys import Caller
from service.errors import Forbidden, ServiceError
from service.logs import log
from service.otel import empty_calls, fingerprints, waiting
from service.otel.assembly import Assembly
from service.otel.calls import calls_in
from service.otel.spans import Span
from service.otel.transcripts import Transcript
from service.otel.waiting import Sender, Waiting
from service.sessions import publications
from service.sessions.ids import session_number
from service.sessions.writes import Write, locked, writing
from service.storage.progress import Progress
from service.storage.stores import Stores
from service.storage.tables import sessions
from service.wire.times import now_millis

POLL_SECONDS = 0.5

_REFUSALS = {
    "deleted": "A call was refused: its conversation's session was deleted",
    "expired": "A call was refused: it is older than the project's retention",
    "forbidden": "A call was refused: its conversation's session was not created by a publisher key",
}
_s = sessions.c
_ADD_TOKENS = (
    update(sessions)
    .where(_s.project == bindparam("in_project"), _s.number == bindparam("of_number"))
    .values(
        {
            column: func.coalesce(column + more, column, more)
            for column in (_s.input_tokens, _s.output_tokens)
            for more in [bindparam(f"more_{column.name}", type_=BigInteger)]
        }
    )
)


async def receive(stores: Stores, caller: Caller, spans: Collection[Span]) -> list[str]:
    """Return the cause for each span that is refused."""
    rejections, accepted = [], []
    for span in spans:
        try:
            span.owner = rules.choose_owner(caller, span.owner)
            accepted.append(span)
        except Forbidden:
            rejections.append("A span was refused: only a publisher key may set backscroll.owner to another member")
    if not accepted:
        return rejections
    sender = Sender(caller.project, caller.member, caller.publisher)
    async with writing(stores.db, caller) as write:
        now = now_millis()
        stored = await waiting.related(write.connection, sender, accepted)
        held = dict(stored)
        for span in accepted:
            if span.key in stored:
                stored[span.key].span.merge(span)
                span = stored[span.key].span
            held[span.key] = Waiting(span, waiting.due_at(span, now, _wait(stores)))
        done, refusals = await _assemble(write, caller, held, now)
        arrived = {span.key for span in accepted}
        await waiting.remove(write.connection, sender, stored.keys() & (arrived | done))
        left = [held[key] for key in arrived - done]
        await waiting.store(write.connection, sender, left)
        await empty_calls.note(write, [one.span for one in left], [held[key].span for key in done])
    return rejections + [cause for key, cause in refusals.items() if key in arrived]


async def release_due(stores: Stores, now: int) -> bool:
    """Add a batch of each sender's calls that have waited long enough. Say whether there were any."""
    senders = await waiting.senders_with_due_calls(stores.db, now)
    for sender in senders:
        # The key may have been revoked since, but what it sent was acknowledged.
        caller = Caller(sender.project, "", *sender[1:], False, None, 0, b"", Progress(0, None, 0, 0, 0, 0))
        async with locked(stores.db, sender.project, sender.member) as write:
            held = await waiting.due(write.connection, sender, now, _wait(stores))
            done, refusals = await _assemble(write, caller, held, now)
            await waiting.remove(write.connection, sender, done)
            await empty_calls.note(write, [], [held[key].span for key in done])
        if refusals:
            log.warning("calls refused", project=sender.project, calls=len(refusals), causes=list({*refusals.values()}))
    return bool(senders)


async def release_all(stores: Stores) -> None:
    """Leave nothing waiting that has arrived by now."""
    end = now_millis() + waiting.UNFINISHED_MILLISECONDS + _wait(stores)
    for _ in range(await waiting.count(stores.db)):  # A batch takes one call at least.
        if not await release_due(stores, end):
            break
    await waiting.expire(stores.db, end)


async def keep_releasing(stores: Stores) -> NoReturn:
    """Each API worker runs this. The project's lock keeps them from adding a call twice."""
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            while await release_due(stores, now_millis()):
                pass
            await waiting.expire(stores.db, now_millis())
        except ServiceError:
            pass  # Requests report an outage, and the spans stay where they are.
        except Exception:
            log.exception("waiting spans not released")


def _wait(stores: Stores) -> int:
    return round(stores.settings.otel_wait * 1000)


async def _assemble(
    write: Write, caller: Caller, held: dict[str, Waiting], now: int
) -> tuple[set[str], dict[str, str]]:
    """Return the keys of the spans that need wait no more, and the cause for each of those that was refused."""
    spans = [one.span for one in held.values() if one.span.is_call]
    repeated = await fingerprints.seen(write, spans)
    done = {span.key for span in spans if span.call_key in repeated}
    calls = await asyncio.to_thread(list, calls_in(one.span for key, one in held.items() if key not in done))
    if not calls:
        return done, {}
    assembly = Assembly()
    known = await fingerprints.load(write, assembly, calls)
    await asyncio.to_thread(assembly.take, calls, lambda call: held[call.span.key].due <= now)

    grown = [one for one in assembly.transcripts.values() if one.calls]
    reasons = {one: "forbidden" for one in grown if one in known and not rules.may_change(caller, known[one])}
    reasons |= await _publish(write, caller, [one for one in grown if one not in reasons])
    refusals = {
        call.span.key: _REFUSALS.get(reason, f"A call was refused: {reason}")
        for transcript, reason in reasons.items()
        for call in transcript.calls
    }
    return done | {call.span.key for one in grown for call in one.calls}, refusals


async def _publish(write: Write, caller: Caller, transcripts: list[Transcript]) -> dict[Transcript, str]:
    """Return the reason for each that is refused."""
    reasons, retained = dict[Transcript, str](), []
    for owner in {one.owner for one in transcripts}:
        theirs = {one.source_id: one for one in transcripts if one.owner == owner}
        checked = publications.check(caller, [one.publication() for one in theirs.values()], 1)
        [outcome] = await publications.retain(write, caller, [checked])
        reasons |= {theirs[one.chat_session_id]: one.reason for one in outcome.refused}
        retained += [(session_number(one.id), theirs[one.chat_session_id]) for one in outcome.retained]
    if retained:
        await fingerprints.store(write, retained)
    for number, transcript in retained:
        for usage in transcript.late_usage:
            more = {"more_input_tokens": usage.input_tokens, "more_output_tokens": usage.output_tokens}
            await write.connection.execute(_ADD_TOKENS, more | {"in_project": write.project, "of_number": number})
    return reasons
