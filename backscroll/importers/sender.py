"""Publishes sessions in batches, while the caller reads the next ones."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Self

from backscroll.client import ApiError, Client, PublicationRefused
from backscroll.importers import inheritance
from backscroll.importers.delivery import Mark, Outcome, Steps, deliver, probe
from backscroll.importers.model import SLICE_BYTES, Session, fingerprint, size_of, slices
from backscroll.importers.report import Report, Witness
from service.wire import limits
from service.wire.answers import Refused, Retained
from service.wire.requests import NewSession, ReadQuery, SessionPatch

# A session's owner, or None for the key's member, and its chatSessionId.
Key = tuple[str | None, str]

# The statuses with which one session can fail a whole publication.
_ONE_SESSIONS_FAULT = (400, 403, 404, 413)
_SKIPPED = {"deleted": "deleted earlier", "expired": "past the project's retention"}
_REMEDIES = {
    "access_mismatch": "it has been shared since, and the import asks for narrower access. Change its visibility first",
    "history_required": "it is registered, but not admitted. Import its history through the API, or delete it",
}


@dataclass(slots=True)
class _Job:
    session: Session
    delivery: Steps[Outcome]
    former: list[str] = field(default_factory=list)
    """The ids of those of its `former_ids` that are retained."""
    superseded: int = 0
    request: NewSession = field(init=False)
    outcome: Outcome | None = None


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
        mark = self._marks.get(_key(session.head)) if self._marks else None
        job = _Job(session, deliver(session, partial(inheritance.read_messages, self._client), mark, short=short))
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
        self._find_former(jobs)
        for job in jobs:
            inheritance.keep_redactions(self._client, job.session, job.former)
            job.request = next(job.delivery)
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
                    if isinstance(end.value.answer, Retained):
                        self._finish(job, end.value.answer)
            waiting = [job for job in waiting if job.outcome is None]
        return jobs

    def _find_former(self, jobs: list[_Job]) -> None:
        heads = {id: job.session.head for job in jobs for id in job.session.former_ids}
        probes, found = [probe(head, id) for id, head in heads.items()], dict[str, str]()
        for start in range(0, len(probes), limits.SESSIONS_PER_REQUEST):
            answers = self._publish(probes[start : start + limits.SESSIONS_PER_REQUEST])
            found |= {answer.chat_session_id: answer.id for answer in answers if isinstance(answer, Retained)}
        for job in jobs:
            job.former = [found[id] for id in job.session.former_ids if id in found]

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

    def _finish(self, job: _Job, retained: Retained) -> None:
        session, is_new = job.session, retained.added == retained.message_count
        if job.former and (is_new or not session.split_off):
            job.superseded = inheritance.take_over(self._client, retained.id, job.former, archive=not session.split_off)
        # A title counts only at creation, but an agent names its session a little later. Renamings are kept.
        if session.live and "title" in retained.ignored:
            with suppress(ApiError):  # A publisher may be unable to read the session.
                if self._client.read(retained.id, ReadQuery(limit=1)).session.title is None:
                    self.sequence = self._client.patch(retained.id, SessionPatch(title=session.head.title)).sequence

    def _account(self, jobs: list[_Job]) -> None:
        report = self._report
        for job in jobs:
            assert job.outcome is not None
            session, (outcome, completed) = job.session, job.outcome
            if isinstance(outcome, Retained):
                report.messages += outcome.added
                report.superseded += job.superseded
                report.completed += bool(completed and outcome.added)
                if session.head.visibility == "project" and "visibility" in outcome.ignored:
                    report.unshared += 1
                elif outcome.added:
                    report.with_secrets += bool(session.secrets)
                    report.secrets.update(session.secrets)
                if outcome.added or report.witness is None:
                    report.witness = Witness(session.head.owner, outcome)
                if outcome.added == outcome.message_count:
                    report.added += 1
                    report.branches += outcome.chat_session_id != session.head.chat_session_id
                elif outcome.added:
                    report.grown += 1
                else:
                    report.unchanged += 1
                if self._marks is not None and not completed:
                    count = (job.request.start or 1) - 1 + len(job.request.messages or ())
                    self._marks[_key(session.head)] = Mark(
                        outcome.chat_session_id, count, fingerprint(session.messages)
                    )
            elif outcome.reason in _SKIPPED:
                report.skipped[_SKIPPED[outcome.reason]] += 1
            else:
                report.refused += 1
                cause = _REMEDIES.get(outcome.reason, outcome.reason)
                report.error(session.place, f"session {outcome.chat_session_id!r} was refused: {cause}")


def _key(head: NewSession) -> Key:
    return head.owner, head.chat_session_id
