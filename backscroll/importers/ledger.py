"""Remembers which files were imported whole, so that importing again reads only those that changed.

It only saves time. Without it every session is sent again, and the server finds nothing new.
"""

import hashlib
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from backscroll.client import ApiError, Client
from backscroll.importers.options import Options
from backscroll.importers.report import Report, Witness
from service.wire.requests import NewSession

# Raise this when a reader learns to get more out of a file, so that unchanged files are read once more.
_READERS = 2


class _Entry(NamedTuple):
    stamp: str
    sessions: int


class _Saved(BaseModel):
    witness: Witness
    files: dict[str, _Entry]


class Ledger:
    """The files that one member has imported into one project. A `fresh` ledger forgets them."""

    def __init__(self, folder: Path, client: Client, options: Options, *, fresh: bool = False) -> None:
        self._path = folder / _digest(client.url, client.identity())
        self._reader = version("backscroll"), _READERS, options
        self._files: dict[str, _Entry] = {}
        self._witness: Witness | None = None
        with suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(self._path.read_bytes())
            if not fresh and _is_retained(saved.witness, client):
                self._files, self._witness = saved.files, saved.witness

    def stamp(self, file: Path) -> str:
        """What changes whenever the file does, or the way in which it is read."""
        status = file.stat()
        return _digest(self._reader, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def recall(self, file: Path, stamp: str) -> int | None:
        """How many sessions the file has, if it was imported as it is now."""
        entry = self._files.get(_digest(file.absolute()))
        return entry.sessions if entry and entry.stamp == stamp else None

    def note(self, file: Path, stamp: str, sessions: int) -> None:
        self._files[_digest(file.absolute())] = _Entry(stamp, sessions)

    def save(self, report: Report) -> None:
        """Keep the notes of a finished import, unless the server refused some of it or shared less than asked."""
        witness = report.witness if report.messages or self._witness is None else self._witness
        if witness is None or report.refused or report.unshared:
            return
        # A folder that cannot be written costs only time.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
                draft.write(_Saved(witness=witness, files=self._files).model_dump_json().encode())
            Path(draft.name).replace(self._path)


def _is_retained(witness: Witness, client: Client) -> bool:
    """A server that was reset, or restored from an older backup, lacks the last write that the ledger knows of.

    Publishing no messages after that write changes nothing, and works for a publisher who may not read the session.
    """
    last = witness.session
    probe = NewSession(
        owner=witness.owner, chat_session_id=last.chat_session_id, start=last.message_count + 1, messages=[]
    )
    try:
        return client.publish([probe]).sessions[0].id == last.id
    except ApiError:
        return False


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
