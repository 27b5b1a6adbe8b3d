"""The contract in memory: who reads a session, what a query matches, and which set a traversal must return.

It imports nothing of the product, so that it cannot share the product's mistakes.
"""

from typing import NamedTuple

MEMBERS = ("ada", "bob", "cyd")
WORDS = ("amber", "birch", "cedar")
STATUSES = ("active", "archived")
# With this, a message fills more than a part, so its session is indexed as several documents.
PADDING = " filler" * 3_000


class Message(NamedTuple):
    content: str
    at: int


class Session(NamedTuple):
    """A session at one moment. Every message is the user's, so the first one is its opening."""

    source_id: str
    owner: str
    title: str | None
    status: str
    visibility: str
    readers: tuple[str, ...]
    messages: tuple[Message, ...]
    notes: tuple[tuple[str, str], ...] = ()
    deleted: bool = False

    @property
    def activity(self):
        return max(message.at for message in self.messages)

    def readable_by(self, member):
        return not self.deleted and (self.visibility == "project" or member == self.owner or member in self.readers)

    def publication(self, start=1):
        """The request that retains its messages from a position on."""
        messages = [{"role": "user", **message._asdict()} for message in self.messages[start - 1 :]]
        sent = {"chatSessionId": self.source_id, "owner": self.owner, "from": start, "messages": messages}
        if start == 1:
            sent |= {name: getattr(self, name) for name in ("title", "status", "visibility", "readers")}
        return {"sessions": [sent]}

    def as_read_by(self, member):
        """What `as_read` must make of the answer to a member's read."""
        if not self.readable_by(member):
            return None
        notes = [text for author, text in self.notes if author == member]
        return self.title, self.status, self.visibility, [message.content for message in self.messages], notes


def as_read(response):
    if response.status_code == 404:
        return None
    assert response.status_code == 200, response.text
    item, events = response.json()["session"], response.json()["events"]
    messages = [event["content"] for event in events if event["kind"] == "message"]
    notes = [event["note"] for event in events if event["kind"] == "note"]
    return item["title"], item["status"], item["visibility"], messages, notes


class Query(NamedTuple):
    """A member's search, or their feed if it has no scope."""

    member: str
    status: str
    scope: str | None
    words: str

    @property
    def parameters(self):
        return {"status": self.status} | ({"q": self.words, "scope": self.scope, "match": "all"} if self.scope else {})

    def lists(self, session):
        return session.readable_by(self.member) and session.status == self.status

    def finds(self, session):
        return self.lists(session) and self.matches(session)

    def matches(self, session):
        if self.scope is None:
            return True
        texts = [message.content for message in session.messages]
        if self.scope == "titles":
            texts = [session.title or "", texts[0]]
        # No word in use is a part of another.
        return all(any(word in text for text in texts) for word in self.words.split())


class Log:
    """A project's sessions, by id, at each of its sequences."""

    def __init__(self):
        self.states = [{}]

    @property
    def head(self):
        return len(self.states) - 1

    @property
    def now(self):
        return self.states[-1]

    def commit(self, session_id, session):
        """A write that changes nothing takes no sequence."""
        if self.now.get(session_id) != session:
            self.states.append(self.now | {session_id: session})

    def matching_set(self, query, ceiling):
        """Messages count as of the ceiling. Titles, access, status and deletion take effect at commit."""
        return {
            key
            for key, was in self.states[ceiling].items()
            if query.matches(was._replace(title=self.now[key].title)) and query.lists(self.now[key])
        }

    def feed_order(self, ids, ceiling):
        return sorted(ids, key=lambda key: (-self.states[ceiling][key].activity, key))
