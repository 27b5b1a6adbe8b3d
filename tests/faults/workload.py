"""Writers and pagers that keep an installation busy, and retry through its faults as a client should."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx

from service.access import admin
from tests.faults.ledger import Ledger
from tests.harness import eventually
from tests.model.contract import MEMBERS, PADDING, STATUSES, WORDS, Message, Query, Session, as_read

RETRY_SECONDS = 0.2
GIVE_UP_SECONDS = 180
STEP_SECONDS = 0.3
PAGE_SECONDS = 0.25
FIRST_SESSIONS = 30
PAGES = (2, 12)
RETENTION_DAYS, LIFE_MILLISECONDS = 30, 3_000


class Workload:
    """The load on one project.

    In a calm one sessions only grow, so that traversals outlive faults and `set_changed` is never right. In the others,
    titles, status and access change too, words are redacted, and sessions are deleted or expire.
    """

    def __init__(self, installation, report, seed, *, calm):
        self.report, self.seed, self.calm = report, seed, calm
        self.ledger = Ledger(report)
        project = installation.project()
        self.members = {name: project.member(name, operator=True) for name in MEMBERS}
        installation.admin(admin.set_retention, project.id, RETENTION_DAYS)
        self.stopping = threading.Event()
        self._numbers = count()
        chance = random.Random(seed)
        for _ in range(FIRST_SESSIONS):
            self._publish(chance, chance.choice(MEMBERS))

    def jobs(self):
        work = [*((self._write, member) for member in MEMBERS), *((self._traverse, member) for member in MEMBERS[:2])]
        return [(self._repeat, step, member) for step, member in work]

    def check_at_rest(self):
        """Read every session back, and list every set. With no write under way, the ledger leaves no doubt."""
        for source_id, session_id in self.ledger.ids.items():
            session = self.ledger.latest(source_id)
            if source_id.endswith("expiring"):
                eventually(lambda: self._call(session.owner, "GET", f"/sessions/{session_id}")[0].status_code == 404)  # noqa: B023
                self.report.count("sessions expired")
            response, _ = self._call(session.owner, "GET", f"/sessions/{session_id}", params={"limit": 200})
            self.report.count("sessions read back")
            if as_read(response) != session.as_read_by(session.owner):
                self.report.breach("lost", f"{source_id} does not read back as it was written")
        for member in MEMBERS:
            for status in STATUSES:
                for scope, words in [(None, ""), *((scope, w) for scope in ("titles", "transcripts") for w in WORDS)]:
                    query = Query(member, status, scope, words)
                    if not self._follow(query, 200, 0, minSequence=self.ledger.highest):
                        self.report.breach("unexpected", f"{query} did not finish, with nothing changing")

    def _repeat(self, step, member):
        chance = random.Random(f"{self.seed} {step.__name__} {member}")
        while not self.stopping.wait(chance.uniform(0, 2 * STEP_SECONDS)):
            step(chance, member)

    def _call(self, member, method, path, **options):
        """Return the first answer that is not an outage, and whether it took more than one try."""
        deadline = time.monotonic() + GIVE_UP_SECONDS
        retried = False
        while time.monotonic() < deadline:
            try:
                response = self.members[member].request(method, path, **options)
            except httpx.TransportError:
                self.report.count("requests retried: no answer")
            else:
                if response.status_code == 500:
                    self.report.breach("failed", f"{method} {path}: {response.text}")
                    if method == "GET" or self.stopping.is_set():  # Only a write must be seen through.
                        return response, retried
                elif response.status_code in (429, 503):
                    self.report.count(f"requests retried: {response.status_code}")
                else:
                    return response, retried
            retried = True
            time.sleep(RETRY_SECONDS)
        raise TimeoutError(f"{method} {path} was not served within {GIVE_UP_SECONDS} s")

    def _commit(self, session, method, path, sent):
        highest_before, write = self.ledger.highest, self.ledger.send(session)
        if expires := session.source_id.endswith("expiring"):
            self.ledger.send(session._replace(deleted=True))
        response, retried = self._call(session.owner, method, path, json=sent)
        answer = response.json()
        if expires and response.status_code == 409 and answer["details"]["reason"] == "expired":
            return
        # A deletion that committed unseen leaves nothing for its retry to find.
        if response.status_code != 200 and not (session.deleted and retried and response.status_code == 404):
            self.report.breach("lost", f"{method} {path} of {session.source_id} was refused: {response.text}")
            return
        if "sessions" in answer:
            self.ledger.ids[session.source_id] = answer["sessions"][0]["id"]
        self.ledger.acknowledge(write, answer.get("note", answer).get("sequence"), highest_before)
        self.report.count("writes acknowledged")

    def _publish(self, chance, member, *, expiring=False):
        session = Session(
            *(f"{member}-{next(self._numbers)}", member, chance.choice((None, *WORDS)), "active"),
            *(chance.choice(("private", "project")), tuple(chance.sample(MEMBERS, chance.randint(0, 1)))),
            messages=(_message(chance),),
        )
        if expiring:
            at = session.activity - RETENTION_DAYS * 86_400_000 + LIFE_MILLISECONDS
            session = session._replace(source_id=f"{session.source_id}-expiring", messages=(Message(WORDS[0], at),))
        self._commit(session, "POST", "/publications", session.publication())

    def _write(self, chance, member):
        own = [self.ledger.latest(source_id) for source_id in self.ledger.ids.copy() if source_id.startswith(member)]
        own = [session for session in own if not session.deleted]
        kinds = {"publish": 3, "append": 5, "note": 1} | (
            {} if self.calm else {"patch": 5, "delete": 1, "redact": 1, "expire": 1}
        )
        (kind,) = chance.choices(list(kinds), kinds.values())
        if kind in ("publish", "expire") or not own:
            self._publish(chance, member, expiring=kind == "expire")
            return
        session = chance.choice(own)
        path = f"/sessions/{self.ledger.ids[session.source_id]}"
        if kind == "append":
            session = session._replace(messages=(*session.messages, _message(chance)))
            self._commit(session, "POST", "/publications", session.publication(len(session.messages)))
        elif kind == "note":
            text = f"note {len(session.notes)}"
            session = session._replace(notes=(*session.notes, (member, text)))
            self._commit(session, "POST", f"{path}/notes", {"note": text, "clientRequestId": text})
        elif kind == "redact":
            if held := [word for word in WORDS if session.without(word) != session]:
                self._commit(session.without(word := chance.choice(held)), "POST", f"{path}/redactions", {"text": word})
                self.report.count("redactions")
        elif kind == "patch":
            values = {"title": WORDS, "status": STATUSES, "visibility": ("private", "project")}
            name, options = chance.choice([*values.items(), ("readers", [(), *zip(MEMBERS)])])
            fields = {name: chance.choice([value for value in options if value != getattr(session, name)])}
            self._commit(session._replace(**fields), "PATCH", path, fields)
        else:
            self._commit(session._replace(deleted=True), "DELETE", path, None)

    def _traverse(self, chance, member):
        status = "active" if self.calm else chance.choice(STATUSES)
        words = " ".join(chance.sample(WORDS, chance.randint(1, 2)))
        query = Query(member, status, chance.choice((None, "titles", "transcripts")), words)
        limit = len(self.ledger.ids) // (3 * chance.randint(*PAGES))  # A set holds about a third of the sessions.
        self._follow(query, min(max(limit, 1), 200), PAGE_SECONDS if self.calm else 0)

    def _follow(self, query, limit, pause, **more):
        """Go through a traversal, and return whether it finished."""
        parameters = query.parameters | {"limit": limit} | more
        first, served, met_fault = None, [], False
        while True:
            asked = time.monotonic()
            response, retried = self._call(query.member, "GET", "/sessions", params=parameters)
            page, times = response.json(), (asked, time.monotonic())
            if response.status_code != 200:
                self._ended_early(query, response)
                return False
            met_fault |= retried and first is not None
            if first is None:
                first, first_times = page, times
            source_ids = [item["chatSessionId"] for item in page["items"]]
            self.ledger.check_page(query, source_ids, *times)
            self.report.count("pages checked")
            served += source_ids
            if "nextCursor" not in page or len(served) > len(self.ledger.writes):
                break
            parameters["cursor"] = page["nextCursor"]
            time.sleep(pause)
        self.ledger.check_traversal(query, first, served, *first_times)
        self.report.count("traversals finished" + (" across a fault" if met_fault else ""))
        return True

    def _ended_early(self, query, response):
        reason = response.json()["details"].get("reason")
        allowed = {"cursor_expired", "generation_changed"} if query.scope else set()
        if reason in allowed or (reason == "set_changed" and not self.calm):
            self.report.count(f"traversals ended by {reason}")
        elif response.status_code != 500:
            self.report.breach("unexpected", f"{query}: {response.text}")


def _message(chance):
    return Message(chance.choice(WORDS) + (PADDING if chance.random() < 0.05 else ""), time.time_ns() // 10**6)


@contextmanager
def busy(installation, report, seed):
    """Keep three projects busy inside the block. After it, check what is retained, what is found and the index."""
    workloads = [Workload(installation, report, f"{seed} {number}", calm=number > 0) for number in range(3)]
    jobs = [job for workload in workloads for job in workload.jobs()]
    generation = installation.generation
    with ThreadPoolExecutor(len(jobs)) as threads:
        running = [threads.submit(*job) for job in jobs]
        try:
            yield
        except BaseException:
            installation.http.close()  # Ends the retries, which would wait for a server that is not coming back.
            raise
        finally:
            for workload in workloads:
                workload.stopping.set()
    for job in running:
        job.result()
    for workload in workloads:
        workload.check_at_rest()
    if installation.generation != generation:
        report.breach("drift", "the indexer rebuilt the index, though no fault destroyed data")
    verified = installation.run("verify", timeout=GIVE_UP_SECONDS)
    if verified.returncode:
        report.breach("drift", verified.stdout + verified.stderr)
