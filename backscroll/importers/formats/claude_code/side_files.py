"""What Claude Code keeps of a session outside its log: large tool outputs, and summaries in other logs."""

import re
from contextlib import suppress
from functools import partial
from pathlib import PurePath

from pydantic_core import from_json

from backscroll.importers.model import answered, moment
from backscroll.importers.records import RECORD_BYTES
from backscroll.importers.sources import READ_ERRORS, Source
from service.wire.requests import NewMessage

# Only the file's name is taken from the log, so that a log cannot name any other file of this machine.
_SAVED_OUTPUT = re.compile(
    r"(?:<persisted-output>\s*|Output too large|Error: result ).{0,200}?saved to.{0,500}?tool-results[/\\]([\w.-]*\w)"
)
_LOG_LINE = re.compile(r'"(sessionId|leafUuid|parentUuid|messageId)"')
_LINE_LENGTH = 1024 * 1024


def whole_output(preview: NewMessage, session_id: str | None, source: Source) -> list[NewMessage]:
    """The output of which a tool's message has only the beginning, if it is such a message and the file is there."""
    if not (saved := _SAVED_OUTPUT.match(preview.content)):
        return []
    # A subagent's log lies one or three folders below its session's.
    log = source.path
    folders = [log.parent / PurePath(session_id or "").name, log.parent / log.stem, *log.parents[:4]]
    for file in filter(source.tree.has, (folder / "tool-results" / saved[1] for folder in folders)):
        with source.tree.open(file) as stream:
            data = stream.read(RECORD_BYTES + 1)
        if len(data) > RECORD_BYTES:
            source.broken(source.line, f"{file} is over {RECORD_BYTES >> 20} MB, so only its beginning was imported")
            return []
        text = data.decode(errors="replace").replace("\0", "\ufffd")
        return answered(preview.name, text, moment(preview.at), failed=bool(preview.is_error))
    source.leave_out("large output whose file is gone")
    return []


def summaries(source: Source) -> dict[str, str]:
    """The summaries in this log and those beside it, by the uuid of the line that each sums up to."""
    tree, folder = source.tree, source.path.parent

    def in_folder() -> dict[str, str]:
        found: dict[str, str] = {}
        for file in tree.files(folder):
            if file.suffix == ".jsonl":
                with suppress(OSError):
                    found |= tree.once((summaries, file), partial(_in_neighbour, source, file), tree.version(file))
        return found

    found = tree.once((summaries, folder), in_folder)
    return found if source.path.suffix == ".jsonl" and tree.has(source.path) else found | _in_log(source)


def _in_neighbour(source: Source, file: PurePath) -> dict[str, str]:
    found: dict[str, str] = {}
    for neighbour in source.neighbour(file):
        if _LOG_LINE.search(neighbour.head):
            found |= _in_log(neighbour)
    return found


def _in_log(source: Source) -> dict[str, str]:
    found = {}
    with suppress(*READ_ERRORS):
        while line := source.text.readline(_LINE_LENGTH):
            if '"leafUuid"' in line:
                with suppress(ValueError):
                    match from_json(line.encode(errors="replace")):
                        case {"type": "summary", "leafUuid": str(leaf), "summary": str(summary)}:
                            found[leaf] = summary
    source.text.seek(0)
    return found
