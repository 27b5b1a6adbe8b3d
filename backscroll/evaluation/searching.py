"""Loads a collection into a project and runs its queries, through the API alone."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from time import monotonic, sleep

from backscroll.client import ApiError, Client
from backscroll.errors import ExitCode, Problem
from backscroll.evaluation.collection import BadFile, Run
from backscroll.importers.importing import publish
from backscroll.importers.model import Session
from backscroll.importers.options import Options
from backscroll.importers.reading import read_paths
from backscroll.importers.report import Report
from service.wire.requests import SessionQuery

PATIENCE_SECONDS = 10
"""An embedder that has only just been started takes a moment to say so."""


def load(client: Client, path: Path) -> set[str]:
    """Make the sessions of a native file searchable, and return their ids. Any that is refused is a `Problem`."""
    ids: set[str] = set()
    options, report = Options(format="native"), Report(on_error=_stop)

    def findable() -> Iterator[Session]:
        for session in read_paths([path], options, report):
            head = session.head
            if head.chat_session_id in ids:
                raise BadFile(session.place, f"session {head.chat_session_id} is listed twice.")
            ids.add(head.chat_session_id)
            # Another owner's session, or an archived one, would count as a miss of the ranking.
            head.owner = head.visibility = head.readers = head.status = None
            yield session

    sequence = publish(client, findable(), options, report)
    if not sequence:
        raise BadFile(path, "it holds no session with messages.")
    client.wait_until_searchable(sequence)
    return ids


def wait_for_meaning(client: Client, problem: Callable[[], str | None]) -> str | None:
    """Wait until the project is embedded and the API can embed queries. Return the cause, if that cannot be."""
    deadline = monotonic() + PATIENCE_SECONDS
    while True:
        try:
            meaning = client.sessions(SessionQuery(q="ready", match="meaning", limit=1)).meaning
            if meaning and not meaning.pending:
                return None
        except ApiError as error:
            if error.details.get("reason") != "starting" and (monotonic() > deadline or problem() is None):
                return error.message
        if (cause := problem()) and monotonic() > deadline:
            return cause
        sleep(1)


def search(client: Client, queries: Iterable[tuple[str, str]], settings: SessionQuery) -> Run:
    """The first page for each query id and text."""
    return {
        id: [item.chat_session_id for item in client.sessions(settings.replace(q=text)).items] for id, text in queries
    }


def _stop(error: str) -> None:
    raise Problem(error, ExitCode.BAD_INPUT)
