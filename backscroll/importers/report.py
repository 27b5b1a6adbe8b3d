"""The account of an import: what was added, unchanged and skipped, and why."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from backscroll.wording import counted
from service.wire.answers import Retained

_KINDS_SHOWN = 12


@dataclass
class Witness:
    """The last session that an import wrote to or, if it wrote to none, any that it found retained."""

    owner: str | None
    session: Retained


@dataclass
class Report:
    """Errors go to `on_error` as they happen, since a file may hold millions of them."""

    on_error: Callable[[str], None] = lambda line: None
    errors: int = 0

    stage: str = "Reading"
    bytes_total: int = 0
    bytes_read: int = 0
    files: Counter[str] = field(default_factory=Counter)
    passed_over: int = 0
    unchanged_files: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    found: int = 0
    added: int = 0
    branches: int = 0
    grown: int = 0
    unchanged: int = 0
    refused: int = 0
    completed: int = 0
    superseded: int = 0
    unshared: int = 0
    with_secrets: int = 0
    secrets: Counter[str] = field(default_factory=Counter)
    messages: int = 0
    witness: Witness | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)

    @property
    def failed(self) -> bool:
        return self.errors > 0

    def error(self, place: str, cause: object) -> None:
        self.errors += 1
        self.on_error(f"{place}: {cause}")

    def summary(self, *, dry_run: bool = False) -> list[str]:
        messages = counted(self.messages, "message")
        if dry_run:
            lines = [f"Dry run: found {counted(self.found, 'session')} with {messages}. Nothing was sent."]
        else:
            branches = f" ({self.branches:,} from edited branches)" if self.branches else ""
            lines = [
                f"Added {counted(self.added, 'session')}{branches} and {messages}; "
                f"{self.grown:,} grew, {self.unchanged:,} unchanged."
            ]
        if self.completed:
            lines.append(
                f"Completed {counted(self.completed, 'session')}: what an earlier import missed is at the end."
            )
        if self.superseded:
            lines.append(f"Archived {counted(self.superseded, 'session')} that held only a part of a conversation.")
        if self.unshared:
            lines.append(
                f"Did not share {counted(self.unshared, 'session')} already there: --visibility applies to new ones. "
                "`backscroll share` shares the others."
            )
        if self.with_secrets:
            lines.append(
                f"Found what looks like secrets in {counted(self.with_secrets, 'session')} for the whole project: "
                f"{_listed(self.secrets)}. `backscroll redact --secrets` lists and redacts them."
            )
        if self.files:
            lines.append(f"Read {counted(self.files.total(), 'file')}: {_listed(self.files)}.")
        if self.unchanged_files:
            lines.append(f"Did not read {counted(self.unchanged_files, 'file')} unchanged since the last import.")
        if self.passed_over:
            lines.append(f"Passed over {counted(self.passed_over, 'file')} holding no conversations.")
        if self.skipped:
            lines.append(f"Skipped {counted(self.skipped.total(), 'session')}: {_listed(self.skipped)}.")
        if self.left_out:
            lines.append(f"Left out: {_listed(self.left_out)}.")
        lines += [notice.format(sessions=counted(number, "session")) for notice, number in self.notices.items()]
        if self.errors:
            lines.append(f"Some input was not imported: see the {counted(self.errors, 'error')} above.")
        return lines


def _listed(counts: Counter[str]) -> str:
    shown = counts.most_common(_KINDS_SHOWN)
    if rest := counts.total() - sum(number for _, number in shown):
        shown.append(("others", rest))
    return ", ".join(f"{kind} ({number:,})" for kind, number in shown)
