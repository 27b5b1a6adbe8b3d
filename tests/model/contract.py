"""The contract in memory: who reads a session, what a query matches, and which set a traversal must return.

It imports nothing of the product, so that it cannot share the product's mistakes.
"""

from typing import NamedTuple

MEMBERS = ("ada", "bob", "cyd")
WORDS = ("amber", "birch", "cedar")
STATUSES = ("active", "archived")
NARROWINGS = {
    "role:user": lambda message: message.role == "user",
    "role:assistant,tool": lambda message: message.role != "user",
    "tool:saw": lambda message: message.name == "saw",
    "is:error": lambda message: message.isError,
}
# With this, a message fills more than a part, so its session is indexed as several documents.
PADDING = " filler" * 3_000


class Message(NamedTuple):
    content: str
    at: int
    role: str = "user"
    name: str | None = None
    isError: bool = False


class Session(NamedTuple):
    """A session at one moment. Its first message is the user's, so that one is its opening."""

    source_id: str
    owner: str
    title: str | None
    status: str
    visibility: str
    readers: tuple[str, ...]
    messages: tuple[Message, ...]
    notes: tuple[tuple[str, str], ...] = ()
    tags: tuple[str, ...] = ()
    repo: str | None = None
    deleted: bool = False

    @property
    def activity(self):
        return max(message.at for message in self.messages)

    def readable_by(self, member):
        return not self.deleted and (self.visibility == "project" or member == self.owner or member in self.readers)

    def without(self, word):
        """The session once a word is redacted. No note, tag or repository is named by a word."""

        def erased(text):
            return text and text.replace(word, "[redacted]")

        return self._replace(
            title=erased(self.title),
            messages=tuple(message._replace(content=erased(message.content)) for message in self.messages),
        )

    def publication(self, start=1):
        """The request that retains its messages from a position on."""
        messages = [message._asdict() for message in self.messages[start - 1 :]]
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
    """Groups with spaces between them. The words of a group have `|` between them."""
    without: str | None = None
    narrowed: str | None = None
    """One of `NARROWINGS`. It does not apply to titles."""
    within_message: bool = False
    tag: str | None = None
    repo: str | None = None

    @property
    def parameters(self):
        filters = {"tag": self.tag, "meta.repo": self.repo}
        if self.scope is None:
            return {"status": self.status} | {name: value for name, value in filters.items() if value}
        typed = [self.words.replace("|", " OR "), self.scope != "titles" and self.narrowed]
        typed += [f"{name}:{value}" for name, value in (filters | {"without": self.without}).items() if value]
        typed += ["within:message"] * self.within_message
        return {"status": self.status, "q": " ".join(filter(None, typed)), "scope": self.scope, "match": "all"}

    def lists(self, session):
        passes = self.tag in (None, *session.tags) and self.repo in (None, session.repo)
        return session.readable_by(self.member) and self.status in (session.status, "all") and passes

    def finds(self, session):
        return self.lists(session) and self.matches(session)

    def matches(self, session):
        if self.scope is None:
            return True
        title, said = session.title or "", [message.content for message in session.messages]
        if self.scope == "titles":
            texts = [title, said[0]]
        elif self.narrowed:
            texts = [message.content for message in session.messages if NARROWINGS[self.narrowed](message)]
        else:
            texts = said + [title] * (self.scope == "all")
        # No word in use is a part of another.
        if self.without and self.without in " ".join([title, *said]):
            return False
        groups = [group.split("|") for group in self.words.split()]
        stretches = texts if self.within_message else [" ".join(texts)]
        return any(all(any(word in text for word in group) for group in groups) for text in stretches)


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

    def commit(self, changed):
        """A write that changes nothing takes no sequence."""
        if self.now | changed != self.now:
            self.states.append(self.now | changed)

    def matching_set(self, query, ceiling):
        """Messages count as of the ceiling. Every other change takes effect at commit, a redaction too."""
        return {
            key
            for key, was in self.states[ceiling].items()
            if query.finds(self.now[key]._replace(messages=self.now[key].messages[: len(was.messages)]))
        }

    def feed_order(self, ids, ceiling):
        return sorted(ids, key=lambda key: (-self.states[ceiling][key].activity, key))
