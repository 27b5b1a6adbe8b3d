"""Runs an import from end to end."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backscroll.client import Client
from backscroll.errors import ExitCode, Problem
from backscroll.importers import access
from backscroll.importers.delivery import Mark
from backscroll.importers.ledger import Ledger
from backscroll.importers.model import Broken, Session, slices
from backscroll.importers.options import Options
from backscroll.importers.reading import read_paths
from backscroll.importers.report import Report
from backscroll.importers.sender import Key, Sender
from service.wire.answers import Identity


def import_paths(
    client: Client, paths: Iterable[Path], options: Options, report: Report, ledger: Ledger | None = None
) -> None:
    """Import files and folders, and return once their sessions are searchable."""
    if sequence := publish(client, read_paths(paths, options, report, ledger=ledger), options, report):
        report.stage = "Indexing"
        client.wait_until_searchable(sequence)
    if ledger:
        ledger.save(report)


def publish(
    client: Client, sessions: Iterable[Session], options: Options, report: Report, marks: dict[Key, Mark] | None = None
) -> int:
    """Retain what is new in these sessions. Returns the sequence that covers them, or 0 if nothing was sent."""
    identity = client.identity()
    if identity.impersonated_by is not None:
        raise Problem("A key that impersonates a member cannot import. Use the member's own key.", ExitCode.DENIED)
    if options.owner not in (None, identity.member) and not identity.publisher:
        raise Problem(f"This key may write only as {identity.member}. --owner needs a publisher key.", ExitCode.DENIED)
    with Sender(client, report, marks) as sender:
        for session in _importable(sessions, options, identity, report):
            sender.send(session)
        sender.flush()
    return sender.sequence


def rehearse(paths: Iterable[Path], options: Options, report: Report) -> None:
    """Count what an import would send, without a server."""
    for session in _importable(read_paths(paths, options, report), options, None, report):
        report.messages += sum(1 for _ in session.messages)
        report.with_secrets += bool(session.secrets)
        report.secrets.update(session.secrets)


def _importable(
    sessions: Iterable[Session], options: Options, identity: Identity | None, report: Report
) -> Iterator[Session]:
    for session in sessions:
        if next(iter(session.messages), None) is None:
            report.skipped["no messages"] += 1
            continue
        try:
            access.settle(session.head, options, identity, report)
        except Broken as error:
            report.error(session.place, error)
        else:
            report.found += 1
            if options.visibility == "project":
                session.secrets = _kinds_of_secret(session)
            yield session


def _kinds_of_secret(session: Session) -> list[str]:
    from backscroll.secret_scan import find_secrets  # Its rules take a while to load.

    texts = ("\n".join(message.content for message in run) for run in slices(session.messages))
    return sorted({secret.kind for text in texts for secret in find_secrets(text)})
