"""What the logs of coding agents have in common.

A log is imported again and again as it grows. So the messages of a line never depend on later lines:
otherwise a retained message would change.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from backscroll.importers.model import Session, fingerprint, head
from backscroll.importers.sources import Source
from backscroll.importers.spool import Spool
from service.wire.requests import NewMessage

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\].*")


@dataclass
class Log:
    """One session of a log, as far as it has been read. `repo` is a name or a URL, and `parent` a session's id."""

    id: str | None
    line: int = 1
    title: str | None = None
    model: str | None = None
    started_at: int | None = None
    cwd: str | None = None
    repo: str | None = None
    branch: str | None = None
    parent: str | None = None
    former_ids: list[str] = field(default_factory=list)
    latest: list[NewMessage] = field(default_factory=list)

    def add(self, spool: Spool, messages: list[NewMessage]) -> None:
        if messages:
            spool.add(str(self.line), messages)
            self.latest = messages

    def set_aside(self, spool: Spool, messages: list[NewMessage]) -> None:
        """Note messages that the file has and this session does not. See `Session.set_aside`."""
        spool.add(f"{self.line} aside", messages)

    def spooled(self, origin: str, spool: Spool, source: Source) -> Session:
        session = self.session(origin, spool.messages(str(self.line)), source)
        session.set_aside = spool.messages(f"{self.line} aside")
        return session

    def session(self, origin: str, messages: Iterable[NewMessage], source: Source) -> Session:
        id = self.id
        if id is None and (first := next(iter(messages), None)):
            # Only the first message and its time stay the same as the log grows.
            id = fingerprint([first], salt=str(first.at))
        repo = _repository(self.repo, self.cwd, self.branch)
        metadata = {"cwd": self.cwd, "repo": repo, "branch": self.branch, "parent": self.parent}
        described = head(
            origin, id, [], title=self.title, started_at=self.started_at, model=self.model, metadata=metadata
        )
        return Session(described, messages, source.place(self.line), live=True, former_ids=self.former_ids)


def sessions(origin: str, logs: Iterable[Log], spool: Spool, source: Source) -> Iterator[Session]:
    return (log.spooled(origin, spool, source) for log in logs)


@lru_cache(maxsize=1024)
def _repository(stated: str | None, cwd: str | None, branch: str | None) -> str | None:
    """The repository's bare name, which is the same for every agent and leaves out the password of a URL."""
    if stated:
        return re.split(r"[/\\:@]", stated.partition("?")[0].rstrip("/\\"))[-1].removesuffix(".git")
    if not cwd:
        return None
    folder = Path(_WORKTREE.sub("", cwd))
    for each in [folder, *folder.parents] if folder.is_absolute() else ():
        if os.path.exists(each / ".git"):  # noqa: PTH110 (it raises nothing)
            return each.name
    # The checkout is gone, or on another machine. A Windows path splits at either slash.
    return PureWindowsPath(folder).name if branch else None
