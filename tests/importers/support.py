"""Helpers that the import and export tests share."""

import json
from dataclasses import dataclass
from pathlib import Path

from backscroll.importers.importing import import_paths
from backscroll.importers.options import Options
from backscroll.importers.reading import read_paths
from backscroll.importers.report import Report
from service.wire.requests import NewSession, SessionQuery

SAMPLES = Path(__file__).parent / "samples"


@dataclass
class Read:
    sessions: list[NewSession]
    report: Report
    errors: list[str]

    @property
    def ids(self):
        return [session.chat_session_id for session in self.sessions]


def read(*paths, **options):
    """What these paths hold, with no server."""
    errors = []
    report = Report(errors.append)
    sessions = [
        each.head.replace(messages=list(each.messages)) for each in read_paths(paths, Options(**options), report)
    ]
    return Read(sessions, report, errors)


def imported(client, paths, **options):
    """The report of importing these paths."""
    report = Report()
    import_paths(client, paths, Options(**options), report)
    return report


def turns(session):
    return [(message.role, message.content) for message in session.messages]


def native(id, *texts, **fields):
    return {"id": id, "messages": [{"role": "user", "content": text} for text in texts], **fields}


def log_line(text, uuid=None, **fields):
    return {"type": "user", "sessionId": "log", "uuid": uuid or text, "message": {"content": text}, **fields}


def write_lines(path, *records):
    """A record a line. A string is written as it is."""
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def items(client):
    """The sessions that a client may read, by chatSessionId."""
    queries = [SessionQuery(status=status, limit=200) for status in ("active", "archived")]
    return {item.chat_session_id: item for query in queries for page in client.pages(query) for item in page.items}


def retained(client):
    """The texts of those sessions."""
    return {id: [event.content for event in client.events(item.id)] for id, item in items(client).items()}
