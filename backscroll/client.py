"""The typed client of the API. See docs/client.md."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from time import monotonic, sleep
from typing import Self, TypeVar
from urllib.parse import quote

from backscroll import credentials
from backscroll.errors import ExitCode, Problem
from backscroll.transport import ApiError, Transport, Unreachable
from service.wire import limits
from service.wire.answers import (
    BulkChanged,
    Committed,
    Counts,
    Event,
    EventPage,
    Identity,
    Item,
    MatchPage,
    Members,
    Noted,
    Projects,
    Published,
    Redacted,
    Refused,
    Registered,
    SessionPage,
)
from service.wire.requests import (
    BulkChange,
    CountQuery,
    History,
    MatchQuery,
    NewNote,
    NewRedaction,
    NewSession,
    Publication,
    ReadQuery,
    SessionPatch,
    SessionQuery,
)
from service.wire.times import moment_to_millis, now_millis

__all__ = ["ApiError", "Client", "PublicationRefused", "Unreachable"]

_Query = TypeVar("_Query", SessionQuery, MatchQuery)
_Page = TypeVar("_Page", SessionPage, MatchPage)


class PublicationRefused(ApiError):
    """Some sessions were refused. The others, in `published`, are retained all the same."""

    def __init__(self, error: ApiError) -> None:
        super().__init__(error.status, error.code, error.message, error.details)
        self.published = Published.model_validate(error.details)
        self.refused = [Refused.model_validate(each) for each in error.details["refused"]]


class Client:
    """A key's calls on its project. Use it from one thread at a time.

    Bodies that a method builds from plain arguments go unchecked, so that a bad one is the server's `ApiError`.
    """

    def __init__(
        self, url: str, key: str, project_id: str | None = None, *, timeout: float = 120, retries: int = 2
    ) -> None:
        self._transport = Transport(url, key, timeout, retries)
        self.url = self._transport.url
        if project_id is not None:
            self.project_id = project_id

    @classmethod
    def from_environment(cls) -> Self:
        """The client that BACKSCROLL_URL and BACKSCROLL_KEY describe, or else `credentials.json`."""
        found = credentials.load()
        return cls(found.url, found.key, found.project_id)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def project_id(self) -> str:
        """A key names one project, so the server can tell which."""
        return self._transport.call("GET", "/projects", Projects).items[0].id

    def identity(self) -> Identity:
        return self._transport.call("GET", "/me", Identity)

    def members(self) -> list[str]:
        return self._transport.call("GET", self._path("members"), Members).items

    def sessions(self, query: SessionQuery | None = None) -> SessionPage:
        """One page of the feed or, with `q`, of a search."""
        page = self._transport.call("GET", self._path("sessions"), SessionPage, query=query)
        # A server that ignores `scope` searches titles, and its results would pass for those of transcripts.
        if query and query.scope and page.scope != query.scope:
            raise Problem(
                f"{self.url} did not confirm that it searched the {query.scope} scope. Upgrade the server.",
                ExitCode.UNAVAILABLE,
            )
        return page

    def pages(self, query: SessionQuery | None = None, *, at_most: int | None = None) -> Iterator[SessionPage]:
        """Every page, or those of the first `at_most` sessions. If none raises, each session came exactly once."""
        return _paged(self.sessions, query or SessionQuery(), at_most)

    def every_session(self, query: SessionQuery | None = None) -> Iterator[Item]:
        """Each session that matches, once, however others change sessions meanwhile. It never widens the query.

        Starting again after each conflict might never end, so the span of start times is halved as well. The shorter
        a traversal, the less likely it is to be disturbed, and one of a single page cannot be.
        """
        spans = [exact(query or SessionQuery()).replace(limit=limits.PAGE_SIZE)]
        seen: set[str] = set()
        mode = None
        while spans:
            span = spans.pop()
            starts: set[int] = set()
            try:
                for page in self.pages(span):
                    # Under `auto`, a span with no match would fall back to looser ones than the whole has.
                    mode = mode or page.match_mode
                    if page.match_mode != mode:
                        break
                    starts.update(item.started_at for item in page.items)
                    yield from (item for item in page.items if item.id not in seen)
                    seen.update(item.id for item in page.items)
            except ApiError as error:
                if error.status != 409:
                    raise
                # The nearest sessions of a part are not a part of the nearest, so those are walked whole again.
                is_divisible = starts and mode != "meaning"
                spans += _split(span, sorted(starts)[len(starts) // 2]) if is_divisible else [span]

    def new_matches(
        self, query: SessionQuery, *, interval: float = 1, on_outage: Callable[[Problem], None] | None = None
    ) -> Iterator[Item]:
        """Without end, each session that does not match now and later does, once. It never widens the query.

        With `on_outage`, a server that cannot answer is reported to it, once, and then waited for.
        """
        query = exact(query)
        if query.q is not None and query.match != "meaning":
            query = query.replace(sort="recent")  # What is new then comes early in a long walk.

        def state() -> str | int:
            snapshot = self.sessions(query.replace(limit=1)).snapshot
            return snapshot.set_hash or snapshot.ceiling

        def poll(known: str | int, seen: set[str]) -> Iterator[Item]:
            is_down = False
            while True:
                sleep(interval)
                try:
                    if (now := state()) != known:
                        for item in (item for item in self.every_session(query) if item.id not in seen):
                            seen.add(item.id)
                            yield item
                    known, is_down = now, False
                except Problem as error:
                    if on_outage is None or error.exit_code != ExitCode.UNAVAILABLE:
                        raise
                    if not is_down:
                        on_outage(error)
                    is_down = True

        return poll(state(), {item.id for item in self.every_session(query)})

    def count(self, query: CountQuery) -> Counts:
        """Count the sessions of the feed or of a search, by group."""
        return self._transport.call("GET", self._path("session-counts"), Counts, query=query)

    def matches(self, id: str, query: MatchQuery) -> MatchPage:
        """One page of the messages of a session that match, in order."""
        return self._transport.call("GET", self._path("sessions", id, "matches"), MatchPage, query=query)

    def match_pages(self, id: str, query: MatchQuery, *, at_most: int | None = None) -> Iterator[MatchPage]:
        """Every page of them, or those of the first `at_most`."""
        return _paged(lambda each: self.matches(id, each), query, at_most)

    def read(self, id: str, query: ReadQuery | None = None) -> EventPage:
        """One page of a session's events."""
        return self._transport.call("GET", self._path("sessions", id), EventPage, query=query)

    def event_pages(
        self, id: str, query: ReadQuery | None = None, *, at_most: int | None = None
    ) -> Iterator[EventPage]:
        """The pages of the prefix that is committed when the first is read, or of its first `at_most` events."""
        query = query or ReadQuery(limit=limits.PAGE_SIZE)
        left = sys.maxsize if at_most is None else at_most
        while left > 0:
            page = self.read(id, query.replace(limit=min(query.limit, left)))
            left -= len(page.events)
            yield page
            if page.page_next_after is None:
                return
            query = ReadQuery(after=page.page_next_after, through=page.snapshot_through, limit=query.limit)

    def events(self, id: str, query: ReadQuery | None = None) -> Iterator[Event]:
        for page in self.event_pages(id, query):
            yield from page.events

    def follow(self, id: str, query: ReadQuery | None = None, *, interval: float = 1) -> Iterator[EventPage]:
        """The session's pages and then, without end, a page whenever events have arrived."""
        query = query or ReadQuery(limit=limits.PAGE_SIZE)
        polling = False
        while True:
            for page in self.event_pages(id, query):
                if page.events or not polling:
                    yield page
            query, polling = ReadQuery(after=page.resume_after, limit=query.limit), True
            sleep(interval)

    def publish(self, sessions: list[NewSession]) -> Published:
        """Retain messages. Raises `PublicationRefused` if any session is refused."""
        try:
            body = Publication.model_construct(sessions=sessions)
            return self._transport.call("POST", self._path("publications"), Published, body=body)
        except ApiError as error:
            if "refused" in error.details:
                raise PublicationRefused(error) from None
            raise

    def register(self, root: NewSession) -> Registered:
        """Register a conversation older than its retention. It is unavailable until `import_history`."""
        return self._transport.call("POST", self._path("sessions"), Registered, body=root)

    def import_history(self, id: str, history: History) -> Committed:
        return self._transport.call("POST", self._path("sessions", id, "history"), Committed, body=history)

    def patch(self, id: str, changes: SessionPatch) -> Committed:
        return self._transport.call("PATCH", self._path("sessions", id), Committed, body=changes)

    def tag(self, id: str, tag: str) -> Committed:
        return self._transport.call("PUT", self._path("sessions", id, "tags", tag), Committed)

    def untag(self, id: str, tag: str) -> Committed:
        return self._transport.call("DELETE", self._path("sessions", id, "tags", tag), Committed)

    def change(self, change: BulkChange) -> BulkChanged:
        """Make one change to up to 1,000 sessions. Those that it cannot be made to are in `skipped`."""
        return self._transport.call("POST", self._path("session-changes"), BulkChanged, body=change)

    def redact(self, id: str, *, text: str | None = None, position: int | None = None) -> Redacted:
        """Replace a text everywhere in a session, or one whole message, with `[redacted]`."""
        body = NewRedaction.model_construct(text=text, position=position)
        return self._transport.call("POST", self._path("sessions", id, "redactions"), Redacted, body=body)

    def delete(self, id: str) -> Committed:
        return self._transport.call("DELETE", self._path("sessions", id), Committed)

    def note(self, id: str, text: str, client_request_id: str) -> Noted:
        """Record a private note. The same `client_request_id` and text reuse it."""
        note = NewNote.model_construct(note=text, client_request_id=client_request_id)
        return self._transport.call("POST", self._path("sessions", id, "notes"), Noted, body=note)

    def wait_until_searchable(self, sequence: int, *, patience: float = 60) -> None:
        """Wait for as long as the indexer keeps working, and give up `patience` seconds after it stops."""
        # The feed's ceiling is the head of the log; only a search's says what is searchable.
        probe = SessionQuery(q="backscroll", match="all", limit=1)
        reached, deadline = -1, monotonic() + patience
        while True:
            try:
                self.sessions(probe.replace(min_sequence=sequence))
                return
            except ApiError as error:
                if error.status != 503:
                    raise
            ceiling = self.sessions(probe).snapshot.ceiling
            if ceiling > reached >= 0:
                deadline = monotonic() + patience
            elif monotonic() >= deadline:
                raise Problem(
                    f"The changes up to sequence {sequence} are retained, but the indexer stopped at {ceiling}. "
                    "See `backscroll status`, and check that it is running.",
                    ExitCode.UNAVAILABLE,
                )
            reached = ceiling

    def _path(self, *segments: str) -> str:
        return "/projects/" + "/".join(quote(each, safe="", errors="replace") for each in (self.project_id, *segments))


def exact(query: SessionQuery) -> SessionQuery:
    """Require every word as it was typed, unless the query says how to match."""
    return query.replace(match="all") if query.q is not None and query.match is None else query


def _paged(fetch: Callable[[_Query], _Page], query: _Query, at_most: int | None) -> Iterator[_Page]:
    left = sys.maxsize if at_most is None else at_most
    while left > 0:
        page = fetch(query.replace(limit=min(query.limit, left)))
        yield page
        if page.next_cursor is None:
            return
        left -= len(page.items)
        query = query.replace(cursor=page.next_cursor)


def _split(span: SessionQuery, middle: int) -> list[SessionQuery]:
    """The parts of a span before, at and after a time. A span includes its start and not its end."""
    parts = [span.replace(started_after=middle, started_before=middle + 1)]
    if span.started_after is None or moment_to_millis(span.started_after, now_millis()) < middle:
        parts.append(span.replace(started_before=middle))
    if span.started_before is None or moment_to_millis(span.started_before, now_millis()) > middle + 1:
        parts.append(span.replace(started_after=middle + 1))
    return parts
