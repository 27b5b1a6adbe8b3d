"""Finds the sessions that a command is about: those that it names, or all that a search matches."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Annotated, NamedTuple, TypeVar

from typer import Argument, Option

from backscroll.cli import remarks
from backscroll.cli.progress import progress
from backscroll.cli.terminal import local_time, tell
from backscroll.client import ApiError, Client
from backscroll.errors import ExitCode, Problem
from backscroll.wording import counted
from service.wire import limits
from service.wire.answers import Item
from service.wire.requests import ReadQuery, SessionQuery

T = TypeVar("T")

SAMPLE = 5
SESSION_ID = re.compile("[0-9a-f]{24}")

Names = Annotated[
    list[str] | None,
    Argument(metavar="[ID]...", help="Ids or chatSessionIds; - reads the first field of each line of standard input."),
]
Words = Annotated[
    str | None, Option("--query", "-q", metavar="WORDS", help="In place of ids: every session that this search finds.")
]


class Chosen(NamedTuple):
    ids: list[str]
    by_name: bool

    @property
    def is_one_by_name(self) -> bool:
        """The user knows which session this is, so there is no need to ask."""
        return self.by_name and len(self.ids) == 1


def choose(client: Client, names: list[str] | None, query: SessionQuery, *, own_only: bool = False) -> Chosen:
    """Take the named sessions or else a search's. `own_only` leaves other members' sessions out of a search."""
    if names:
        return Chosen(named(client, names, query), by_name=True)
    if not query.model_fields_set:
        raise Problem(
            "Give sessions' ids, or choose them with --query or a filter. --status all chooses every session.",
            ExitCode.BAD_INPUT,
        )
    if query.q is not None or query.tool or query.is_error:
        client.wait_until_searchable(client.sessions(SessionQuery(limit=1)).snapshot.ceiling)
    return Chosen(matching(client, query, own_only=own_only and not client.identity().publisher), by_name=False)


def matching(client: Client, query: SessionQuery, *, own_only: bool = False, at_most: int | None = None) -> list[str]:
    """The ids of all the sessions that match, or of the first `at_most`. The query is never widened."""
    remarks.explain_exact(client, query)
    ids: list[str] = []
    others = 0
    with progress(lambda: (f"Found {counted(len(ids), 'session')}", 0, 0)):
        for item in islice(client.every_session(query), at_most):
            if own_only and not item.owned_by_viewer:
                others += 1
            else:
                ids.append(item.id)
    if others:
        tell(f"Leaving out {counted(others, 'session')} of other members, which only they can change.")
    return ids


def named(client: Client, names: list[str], query: SessionQuery) -> list[str]:
    """Turn ids and chatSessionIds into ids. A name that is neither stays, for the server to refuse."""
    if query.model_fields_set:
        raise Problem("Give either ids or a search with its filters, not both.", ExitCode.BAD_INPUT)
    if names == ["-"]:
        lines = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace").splitlines()
        names = [name for line in lines if (name := line.partition("\t")[0].strip())]
    for name in names:
        _check(name)
    by_source: dict[str, list[str]] = defaultdict(list)
    for start in range(0, len(names), limits.FILTER_VALUES):
        for item in _with_source_ids(client, names[start : start + limits.FILTER_VALUES]):
            by_source[item.chat_session_id].append(item.id)

    def id_of(name: str) -> str:
        if name not in by_source:
            return name
        return describe(client, name).id if SESSION_ID.fullmatch(name) else _only(name, by_source[name])

    return list(dict.fromkeys(map(id_of, names)))


def describe(client: Client, name: str) -> Item:
    return by_either_id(client, name, lambda id: client.read(id, ReadQuery(limit=1))).session


def by_either_id(client: Client, name: str, call: Callable[[str], T]) -> T:
    """Make the call with `name` as our id or else, since people know it better, as the source's."""
    _check(name)
    try:
        return call(name)
    except ApiError as error:
        if error.status != 404:
            raise
    return call(_only(name, [item.id for item in _with_source_ids(client, [name])]))


def show_sample(client: Client, ids: list[str]) -> None:
    for id in ids[:SAMPLE]:
        try:
            item = client.read(id, ReadQuery(limit=1)).session
            about = f"{local_time(item.last_activity_at)} {(item.title or item.first_message_preview)[:60]}"
        except ApiError as error:
            if error.status != 404:
                raise
            about = "(not found)"
        tell(f"- {id} {about}")
    if len(ids) > SAMPLE:
        tell(f"- and {len(ids) - SAMPLE:,} more")


def _with_source_ids(client: Client, names: list[str]) -> list[Item]:
    return list(client.every_session(SessionQuery(chat_session_id=names, status="all")))


def _check(name: str) -> None:
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise Problem("That is not a session's id. `backscroll list` shows them.", ExitCode.BAD_INPUT)


def _only(name: str, ids: list[str]) -> str:
    first, *others = dict.fromkeys(ids) or [None]
    if first is None:
        raise Problem(f"There is no session {name} that you can read. See `backscroll list`.", ExitCode.NOT_FOUND)
    if others:
        raise Problem(f"Several owners have a session {name}. Use one of: {', '.join(ids)}", ExitCode.BAD_INPUT)
    return first
