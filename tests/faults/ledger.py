"""What the writers sent and what was acknowledged, and the rules that every answer is held to.

Writes and pages overlap, and a write that met a fault may have committed unseen. So a session has several possible
states during a request. A session that is shown must be listed in one of them; one listed in all of them must be shown.
"""

import math
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.model.contract import Session

RULES = {
    "lost": "acknowledged writes lost",
    "leaked": "unreadable sessions shown",
    "inexact": "traversals with a skip or a repeat",
    "failed": "answers of 500",
    "unexpected": "other answers outside the contract",
    "drift": "complaints of verify",
}


@dataclass
class Write:
    """The state that a write leaves. It committed between the two times, with this sequence or a lower one."""

    session: Session
    sent: float
    acknowledged: float = math.inf
    sequence: float = math.inf


class Report:
    """Counts what happened, and keeps each breach of a rule."""

    def __init__(self):
        self.counts, self.breaches = Counter(), defaultdict(list)
        self._lock = threading.Lock()

    def count(self, name):
        with self._lock:
            self.counts[name] += 1

    def breach(self, rule, detail):
        self.breaches[rule].append(detail)

    def show(self):
        """Print it, and return whether every rule held."""
        for name, count in sorted(self.counts.items()):
            print(f"{count:>8,}  {name}")
        print()
        for rule, name in RULES.items():
            print(f"{len(self.breaches[rule]):>8,}  {name}")
            for detail in self.breaches[rule][:5]:
                print(f"          {detail}")
        return not any(self.breaches.values())


class Ledger:
    """One project's writes, by source id. A session has one writer, so its writes never overlap."""

    def __init__(self, report):
        self.report = report
        self.writes = {}
        self.ids = {}
        self.highest = 0

    def send(self, session):
        write = Write(session, time.monotonic())
        self.writes[session.source_id] = (*self.writes.get(session.source_id, ()), write)
        return write

    def acknowledge(self, write, sequence, highest_before):
        """Every write changes something. If its sequence is not new, the log has forgotten its earlier holder."""
        write.acknowledged = time.monotonic()
        if sequence is not None:
            write.sequence, self.highest = sequence, max(self.highest, sequence)
            if sequence <= highest_before:
                self.report.breach("lost", f"sequence {sequence} was acknowledged after {highest_before}")

    def latest(self, source_id):
        return self.writes[source_id][-1].session

    def check_page(self, query, source_ids, asked, answered):
        for source_id in source_ids:
            writes = self.writes.get(source_id, ())
            if not any(map(query.lists, _possible(writes, lambda write: write.acknowledged < asked, answered))):
                self.report.breach("leaked", f"{source_id} in {query}")
            if not any(query.matches(write.session) for write in writes):
                self.report.breach("unexpected", f"{source_id} never matched {query}")

    def check_traversal(self, query, first, served, asked, answered):
        """Check one that ended without an error. The times are those of its first page."""
        ceiling = first["snapshot"]["ceiling"]
        certain = {
            source_id
            for source_id, writes in self.writes.copy().items()
            if writes[0].sequence <= ceiling
            and all(map(query.matches, _possible(writes, lambda write: write.sequence <= ceiling, answered)))
            and all(map(query.lists, _possible(writes, lambda write: write.acknowledged < asked, answered)))
        }
        skipped = sorted(certain - set(served))
        repeated = [source_id for source_id, times in Counter(served).items() if times > 1]
        if skipped or repeated or len(served) != first.get("total", len(served)):
            self.report.breach(
                "inexact",
                f"{query} at {ceiling}: {len(served)} of {first.get('total')}, "
                f"skipped {skipped[:5]}, repeated {repeated[:5]}",
            )


def _possible(writes, settled, until):
    """Return the states from the last settled write on, as far as they had been sent by a time."""
    start = max((index for index, write in enumerate(writes) if settled(write)), default=0)
    return [write.session for write in writes[start:] if write.sent < until]
