"""Publishes sessions in batches, while the caller reads the next ones."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Self

from backscroll.client import ApiError, Client, PublicationRefused
from backscroll.importers.delivery import SLICE_BYTES, Delivery, Mark, deliver, slices
from backscroll.importers.model import Session, fingerprint, size_of
from backscroll.importers.report import Report, Witness
from service.wire import limits
from service.wire.answers import Refused, Retained
from service.wire.requests import NewSession, ReadQuery, SessionPatch

# A session's owner, or None for the key's member, and its chatSessionId.
Key = tuple[str | None, str]

# The statuses with which one session can fail a whole publication.
_ONE_SESSIONS_FAULT = (400, 403, 404, 413)
_REMEDIES = {
    "access_mismatch": "it has been shared since, and the import asks for narrower access. Change its visibility first",
    "history_required": "it is registered, but not admitted. Import its history through the API, or delete it",
}


@dataclass(slots=True)
class _Job:
    session: Session
    delivery: Delivery
    request: NewSession
    outcome: Retained | Refused | None = None


class Sender:
    """Given `marks`, it notes there how far each session got, and later sends only what follows."""

    def __init__(self, client: Client, report: Report, marks: dict[Key, Mark] | None = None) -> None:
        self.sequence = 0
        self._client = client
        self._report = report
        self._marks = marks
        self._batch: list[_Job] = []
        self._batch_bytes = 0
        # One batch at a time, so that sessions are retained in the order in which the files have them.
        self._thread = ThreadPoolExecutor(1)
        self._in_flight: Future[list[_Job]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.shutdown()

    def send(self, session: Session) -> None:
        if not isinstance(session.messages, list) and len(start := list(islice(slices(session.messages), 2))) == 1:
            session.messages = start[0]
        size = SLICE_BYTES
        if isinstance(session.messages, list):
            size = session.size or sum(map(size_of, session.messages))
        short = size < SLICE_BYTES
        delivery = deliver(session, self._marks.get(_key(session.head)) if self._marks else None, short=short)
        job = _Job(session, delivery, next(delivery))
        if short:
            self._batch.append(job)
            self._batch_bytes += size
            if self._batch_bytes >= SLICE_BYTES or len(self._batch) == limits.SESSIONS_PER_REQUEST:
                self._dispatch()
        else:
            # Its messages may not outlast this call.
            self.flush()
            self._account(self._run([job]))

    def flush(self) -> None:
        """Return once all that was sent is retained or refused."""
        self._dispatch()
        self._dispatch()

    def _dispatch(self) -> None:
        finished = self._in_flight.result() if self._in_flight else []
        self._in_flight = self._thread.submit(self._run, self._batch) if self._batch else None
        self._batch, self._batch_bytes = [], 0
        self._account(finished)

    def _run(self, jobs: list[_Job]) -> list[_Job]:
        waiting = jobs
        while waiting:
            # An answer names its session by chatSessionId alone, so each goes once into a request.
            turn = {job.request.chat_session_id: job for job in reversed(waiting)}
            requests = [job.request for job in waiting if turn[job.request.chat_session_id] is job]
            for answer in self._publish(requests):
                job = turn[answer.chat_session_id]
                try:
                    job.request = job.delivery.send(answer)
                except StopIteration as end:
                    job.outcome = end.value
                    self._give_late_title(job)
            waiting = [job for job in waiting if job.outcome is None]
        return jobs

    def _publish(self, requests: list[NewSession]) -> list[Retained | Refused]:
        refused: list[Refused] = []
        try:
            published = self._client.publish(requests)
        except PublicationRefused as refusal:
            published, refused = refusal.published, refusal.refused
        except ApiError as error:
            if error.status not in _ONE_SESSIONS_FAULT:
                raise
            if len(requests) == 1:
                return [Refused(chat_session_id=requests[0].chat_session_id, reason=error.message)]
            half = len(requests) // 2
            return self._publish(requests[:half]) + self._publish(requests[half:])
        self.sequence = max(self.sequence, published.sequence)
        return [*published.sessions, *refused]

    def _give_late_title(self, job: _Job) -> None:
        """A title counts only at creation, but an agent names its session a little later. Renamings are kept."""
        if job.session.live and isinstance(job.outcome, Retained) and "title" in job.outcome.ignored:
            # A publisher may be unable to read the session.
            with suppress(ApiError):
                if self._client.read(job.outcome.id, ReadQuery(limit=1)).session.title is None:
                    patch = SessionPatch(title=job.session.head.title)
                    self.sequence = self._client.patch(job.outcome.id, patch).sequence

    def _account(self, jobs: list[_Job]) -> None:
        report = self._report
        for job in jobs:
            session, outcome = job.session, job.outcome
            if isinstance(outcome, Retained):
                report.messages += outcome.added
                if outcome.added or report.witness is None:
                    report.witness = Witness(session.head.owner, outcome)
                if outcome.added == outcome.message_count:
                    report.added += 1
                    report.branches += outcome.chat_session_id != session.head.chat_session_id
                elif outcome.added:
                    report.grown += 1
                else:
                    report.unchanged += 1
                if self._marks is not None:
                    count = (job.request.start or 1) - 1 + len(job.request.messages or ())
                    self._marks[_key(session.head)] = Mark(
                        outcome.chat_session_id, count, fingerprint(session.messages)
                    )
            elif outcome and outcome.reason == "deleted":
                report.skipped["deleted earlier"] += 1
            elif outcome:
                report.refused += 1
                cause = _REMEDIES.get(outcome.reason, outcome.reason)
                report.error(session.place, f"session {outcome.chat_session_id!r} was refused: {cause}")


def _key(head: NewSession) -> Key:
    return head.owner, head.chat_session_id
