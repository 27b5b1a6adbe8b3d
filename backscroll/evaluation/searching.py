"""Loads a collection into a project and runs its queries, through the API alone."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.evaluation.collection import BadFile, Run
from backscroll.importers.importing import publish
from backscroll.importers.model import Session
from backscroll.importers.options import Options
from backscroll.importers.reading import read_paths
from backscroll.importers.report import Report
from service.wire.requests import SessionQuery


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


def search(client: Client, queries: Iterable[tuple[str, str]], settings: SessionQuery) -> Run:
    """The first page for each query id and text."""
    return {
        id: [item.chat_session_id for item in client.sessions(settings.replace(q=text)).items] for id, text in queries
    }


def _stop(error: str) -> None:
    raise Problem(error, ExitCode.BAD_INPUT)
