"""Random histories of writes, pages, pauses and rebuilds, with every answer compared to the model's."""

import time
from collections import Counter
from dataclasses import dataclass, field

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from service.access import admin
from service.sessions import retention
from tests.model.contract import MEMBERS, NARROWINGS, PADDING, STATUSES, WORDS, Log, Message, Query, Session, as_read

OPEN_TRAVERSALS = 4
SCOPES = ("transcripts", "titles", "all", None)
DAY = 24 * 60 * 60 * 1000
# Times are few, so that ties are many.
TIMES = range(10**12, 10**12 + 24 * DAY, 4 * DAY)
CHANGES = [
    *({"title": title} for title in (None, " ".join(WORDS))),
    *({"status": status} for status in STATUSES),
    *({"visibility": visibility} for visibility in ("private", "project")),
    *({"readers": readers} for readers in ((), MEMBERS)),
]

members = st.sampled_from(MEMBERS)
statuses = st.sampled_from(("active", "active", *STATUSES))
visibilities = st.sampled_from(("project", "private"))
readers = st.sets(members, max_size=2).map(sorted).map(tuple)
words = st.sampled_from((*WORDS, "amber birch", "birch cedar"))
titles = st.none() | words
contents = words | words.map(lambda text: text + PADDING)
openings = st.tuples(contents, st.sampled_from(TIMES)).map(lambda said: Message(*said))
speakers = st.sampled_from([("user",), ("assistant",), ("tool", "saw"), ("tool", "saw", True), ("tool", "axe", True)])
messages = st.builds(lambda said, speaker: Message(*said[:2], *speaker), openings, speakers)
transcripts = st.tuples(openings) | st.tuples(openings, messages)
sessions = st.tuples(members, titles, statuses, visibilities, readers, transcripts).map(
    lambda fields: Session("", *fields)
)


def seldom(*values):
    return st.sampled_from([None] * 4 * len(values) + [*values])


queries = st.builds(
    Query,
    members,
    statuses | st.just("all"),
    st.sampled_from(SCOPES),
    words | st.sampled_from(("amber|cedar", "amber|birch cedar")),
    without=seldom(*WORDS),
    narrowed=seldom(*NARROWINGS),
    within_message=seldom(True).map(bool),
    tag=seldom("seen"),
    repo=seldom("shop"),
)
limits = st.integers(1, 2)
picks = st.integers(0, 11)


@dataclass
class Traversal:
    query: Query
    ceiling: int
    expected: set[str]
    limit: int
    rebuilt: bool = False
    cursor: str | None = None
    served: list[str] = field(default_factory=list)
    glimpsed: list[str] | None = None


class Machine(RuleBasedStateMachine):
    def __init__(self, installation, indexer, outcomes):
        super().__init__()
        self.outcomes = outcomes
        self.indexer, self.project = indexer, installation.project()
        # The source writes for everyone: a member's search would wait 2 s for their own writes during each pause.
        self.source = self.project.member("source", publisher=True)
        self.members = {name: self.project.member(name, operator=True) for name in MEMBERS}
        self.log, self.traversals = Log(), []
        self.indexed_at_pause, self.rebuilt = 0, False
        indexer.resume()

    def teardown(self):
        self.project.installation.admin(admin.drop_project, self.project.id)

    @property
    def watermark(self):
        return self.indexed_at_pause if self.indexer.paused else self.log.head

    def pick(self, number):
        return list(self.log.now.items())[number % len(self.log.now)]

    def committed(self, response, session_id, session):
        assert response.status_code == 200, response.text
        self.log.commit({session_id: session})
        assert response.json()["sequence"] == self.log.head

    def change(self, number, method, sent, path="", **fields):
        session_id, session = self.pick(number)
        response = self.source.request(method, f"/sessions/{session_id}{path}", json=sent)
        if session.deleted:
            assert response.status_code == 404
        else:
            self.committed(response, session_id, session._replace(**fields))

    @initialize(first=st.lists(sessions, min_size=8, max_size=8), query=queries)
    def begin(self, first, query):
        for session in first:
            self.publish(session)
        for number in range(0, 8, 2):
            self.tag(number, True)
            self.set_repo(number // 2, "shop")
        for scope in SCOPES:
            self.start_traversal(query._replace(scope=scope), 1)
            self.patch_into_or_out_of_each_set(True, 0)
        for scope in SCOPES:
            self.start_traversal(query._replace(scope=scope), 1)

    @rule(session=sessions)
    def publish(self, session):
        session = session._replace(source_id=f"s{len(self.log.now)}")
        response = self.source.request("POST", "/publications", json=session.publication())
        assert response.status_code == 200, response.text
        self.committed(response, response.json()["sessions"][0]["id"], session)

    @rule(number=picks, message=messages)
    def append(self, number, message):
        session_id, session = self.pick(number)
        session = session._replace(messages=(*session.messages, message))
        response = self.source.request("POST", "/publications", json=session.publication(len(session.messages)))
        if session.deleted:
            assert (response.status_code, response.json()["details"]["reason"]) == (409, "deleted")
        else:
            self.committed(response, session_id, session)

    @rule(
        number=picks,
        fields=st.fixed_dictionaries({"title": titles})
        | st.fixed_dictionaries({"status": st.sampled_from(STATUSES)})
        | st.fixed_dictionaries({"visibility": visibilities}, optional={"readers": readers}),
    )
    def patch(self, number, fields):
        self.change(number, "PATCH", fields, **fields)

    @rule(number=picks, wanted=st.booleans())
    def tag(self, number, wanted):
        self.change(number, "PUT" if wanted else "DELETE", None, "/tags/seen", tags=("seen",) * wanted)

    @rule(number=picks, repo=st.sampled_from((None, "shop", "site")))
    def set_repo(self, number, repo):
        self.change(number, "PATCH", {"metadata": {"repo": repo} if repo else {}}, repo=repo)

    @rule(number=picks, word=st.sampled_from(WORDS))
    def redact(self, number, word):
        self.change(number, "POST", {"text": word}, "/redactions", **self.pick(number)[1].without(word)._asdict())

    @rule()
    def expire_the_oldest(self):
        run, cutoff = self.project.installation.admin, TIMES[0] + 2 * DAY
        run(admin.set_retention, self.project.id, int(time.time() * 1000 - cutoff) // DAY)
        run(retention.sweep)
        run(admin.set_retention, self.project.id, None)
        self.log.commit({key: one._replace(deleted=True) for key, one in self.log.now.items() if one.activity < cutoff})
        assert self.source.head == self.log.head

    @precondition(lambda self: self.traversals)
    @rule(joins=st.booleans(), number=picks)
    def patch_into_or_out_of_each_set(self, joins, number):
        """Random patches seldom make a session join a set, so these are aimed."""
        for query in [traversal.query for traversal in self.traversals]:
            aimed = [
                (index, fields)
                for index, session in enumerate(self.log.now.values())
                for fields in CHANGES
                if query.finds(session) != joins == query.finds(session._replace(**fields))
            ]
            if aimed:
                self.patch(*aimed[number % len(aimed)])
                self.each_open_cursor_gives_its_page_or_the_reason_why_not()

    @rule(number=picks)
    def delete(self, number):
        self.change(number, "DELETE", None, deleted=True)

    @rule(number=picks, member=members, text=st.sampled_from(("look", "look again")))
    def note_and_read(self, number, member, text):
        session_id, session = self.pick(number)
        sent = {"note": text, "clientRequestId": text}
        response = self.members[member].request("POST", f"/sessions/{session_id}/notes", json=sent)
        assert response.status_code == (200 if session.readable_by(member) else 404), response.text
        if response.status_code == 200:
            assert response.json()["reused"] == ((member, text) in session.notes)
            if not response.json()["reused"]:
                self.log.commit({session_id: session._replace(notes=(*session.notes, (member, text)))})
        for name, reader in self.members.items():
            read = as_read(reader.request("GET", f"/sessions/{session_id}"))
            assert read == self.log.now[session_id].as_read_by(name)

    @rule()
    def pause_or_resume_the_indexer(self):
        if self.indexer.paused:
            self.indexer.resume()
        else:
            self.source.catch_up()  # So that the model knows what the index holds.
            self.indexer.pause()
            self.indexed_at_pause = self.log.head

    @precondition(lambda self: self.traversals and not self.rebuilt)  # It is the slowest step: once is enough.
    @rule()
    def reindex(self):
        self.indexer.reindex()
        self.rebuilt = True
        self.indexed_at_pause = self.log.head
        for traversal in self.traversals:
            traversal.rebuilt = True

    @rule(query=queries, limit=limits)
    def start_traversal(self, query, limit):
        page = self.members[query.member].list(**query.parameters, limit=limit, minSequence=self.watermark)
        ceiling = self.watermark if query.scope else self.log.head
        traversal = Traversal(query, ceiling, self.log.matching_set(query, ceiling), limit)
        assert page["snapshot"]["pending"] == (self.watermark < self.log.head)
        self.check_counts(traversal)
        self.traversals = [*self.traversals[1 - OPEN_TRAVERSALS :], traversal]
        self.advance(traversal, page)

    def check_counts(self, traversal):
        query = traversal.query
        counts = self.members[query.member].call(
            "GET", "/session-counts", params=query.parameters | {"by": "meta.repo"}
        )
        expected = Counter(filter(None, (self.log.now[key].repo for key in traversal.expected)))
        assert counts["total"] == len(traversal.expected)
        assert {group["value"]: group["count"] for group in counts["groups"] if group["value"]} == expected

    @precondition(lambda self: not self.traversals)
    @rule(several=st.lists(queries, min_size=OPEN_TRAVERSALS, max_size=OPEN_TRAVERSALS))
    def start_several_traversals(self, several):
        for query in several:
            self.start_traversal(query, 1)

    @precondition(lambda self: self.traversals)
    @rule(limit=limits)
    def continue_traversals(self, limit):
        for traversal in list(self.traversals):
            if page := self.next_page(traversal):
                self.advance(traversal, page)
                traversal.limit = limit
            else:
                self.traversals.remove(traversal)

    @invariant()
    def each_open_cursor_gives_its_page_or_the_reason_why_not(self):
        for traversal in self.traversals:
            if page := self.next_page(traversal):
                ids = self.check(traversal, page)
                assert traversal.glimpsed in (None, ids), "a repeated request gave another page"
                traversal.glimpsed = ids

    def next_page(self, traversal):
        query, reason = traversal.query, None
        now = self.log.matching_set(query, traversal.ceiling)
        if traversal.rebuilt and query.scope:
            reason = outcome = "generation_changed"
        elif now != traversal.expected:
            reason, outcome = "set_changed", "grown" if now > traversal.expected else "shrunk"
        else:
            outcome = "served"
        self.outcomes[query.scope, outcome] += 1
        response = self.members[query.member].try_list(
            **query.parameters, limit=traversal.limit, cursor=traversal.cursor
        )
        answer = response.json()
        assert (response.status_code, answer.get("details", {}).get("reason")) == (409 if reason else 200, reason)
        return None if reason else answer

    def check(self, traversal, page):
        ids = [item["id"] for item in page["items"]]
        left = traversal.expected - set(traversal.served)
        assert page["snapshot"]["ceiling"] == traversal.ceiling
        assert set(ids) <= left, "a session was repeated, or is not of the set"
        assert len(set(ids)) == len(ids) == min(traversal.limit, len(left))
        assert ("nextCursor" in page) == (len(left) > len(ids))
        if traversal.query.scope:
            assert page["total"] == len(traversal.expected)
        else:
            assert ids == self.log.feed_order(left, traversal.ceiling)[: traversal.limit]
        for item in page["items"]:
            session = self.log.now[item["id"]]
            assert (item["title"], item["messageCount"]) == (session.title, len(session.messages))
        return ids

    def advance(self, traversal, page):
        traversal.served += self.check(traversal, page)
        traversal.cursor, traversal.glimpsed = page.get("nextCursor"), None
        if traversal.cursor is None:
            self.traversals.remove(traversal)


def test_every_history_gets_the_answers_of_the_model(own_installation, indexer):
    # Shrinking a history against real servers takes many minutes. A failing one is printed whole.
    quick = settings(max_examples=25, stateful_step_count=30, phases=[Phase.generate], report_multiple_bugs=False)
    outcomes = Counter()
    run_state_machine_as_test(lambda: Machine(own_installation, indexer, outcomes), settings=quick)
    unmet = [(scope, one) for scope in SCOPES for one in ("served", "grown", "shrunk") if not outcomes[scope, one]]
    assert outcomes["transcripts", "generation_changed"] + outcomes["titles", "generation_changed"]
    assert not unmet, "the histories are too few or too tame to show anything about these later pages"
