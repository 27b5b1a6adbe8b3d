"""Turns paths into sessions, whatever their formats."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from backscroll.importers import companions, formats, sources
from backscroll.importers.ledger import Ledger
from backscroll.importers.model import Broken, Session, fill_times
from backscroll.importers.options import Options
from backscroll.importers.report import Report
from backscroll.importers.sources import STANDARD_INPUT, Input
from backscroll.importers.trees import Archive, Disk, walk

# A smaller import is quick anyway, and only the server can tell an unchanged session from a deleted one.
_LEDGER_BYTES = 1024 * 1024


def read_paths(
    paths: Iterable[Path],
    options: Options,
    report: Report,
    *,
    named: bool = True,
    ledger: Ledger | None = None,
    disk: Disk | None = None,
) -> Iterator[Session]:
    """The sessions of files and folders. A file that is `named`, and not found in a folder, must hold some."""
    disk = disk or Disk()
    files = [found for path in paths for found in _files(path, named, disk, report)]
    report.bytes_total += sum(_size(file) for file, _ in files)
    for file, was_named in files:
        if file == STANDARD_INPUT:
            yield from _read_file(file, Input("standard input", PurePath(), Archive(), was_named, options, report))
            continue
        sessions = _read_file(file, Input(str(file), file.resolve(), disk, was_named, options, report))
        if ledger and report.bytes_total >= _LEDGER_BYTES and file.is_file():
            sessions = _unless_unchanged(file, sessions, ledger, report)
        yield from sessions


def _files(path: Path, named: bool, disk: Disk, report: Report) -> list[tuple[Path, bool]]:
    """The files to read for a path, each with whether the user named it."""
    if path != STANDARD_INPUT and path.is_dir():
        found = list(walk(path, lambda error: report.error(error.filename, error.strerror)))
    elif named:
        return [(path, True)]
    else:
        found = [path]
    uploads = companions.uploads(found, disk)
    wanted = [file for file in found if file not in uploads and not companions.is_companion(file.absolute())]
    report.passed_over += len(found) - len(wanted)
    return [(file, False) for file in wanted]


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _unless_unchanged(file: Path, sessions: Iterator[Session], ledger: Ledger, report: Report) -> Iterator[Session]:
    stamp = ledger.stamp(file)
    if (known := ledger.recall(file, stamp)) is not None:
        report.unchanged_files += 1
        report.unchanged += known
        report.found += known
        report.bytes_read += _size(file)
        return
    found_before, errors_before, always_read = report.found, report.errors, False
    for session in sessions:
        always_read = always_read or session.changes_elsewhere or bool(session.head.recreate)
        yield session
    if report.found > found_before and report.errors == errors_before and not always_read:
        ledger.note(file, stamp, report.found - found_before)


def _read_file(file: Path, input: Input) -> Iterator[Session]:
    report = input.report
    bytes_before, known_before, errors_before = report.bytes_read, report.files.total(), report.errors
    try:
        with sources.open_file(file) as stream:
            for source in sources.sources_in(stream, input):
                for session in _read_source(source):
                    report.bytes_read = bytes_before + stream.tell()
                    yield session
    except OSError as error:
        report.error(input.name, error.strerror or error)
    report.bytes_read = bytes_before + _size(file)
    if input.named and (report.files.total(), report.errors) == (known_before, errors_before):
        report.error(input.name, f"is in no known format. These are known: {formats.listed()}")


def _read_source(source: sources.Source) -> Iterator[Session]:
    report, format = source.report, formats.recognise(source)
    if format is None:
        if not source.named:
            report.passed_over += 1
        elif not source.head.strip():
            report.error(source.name, "is empty")
        return
    report.files[format.NAME] += 1
    errors_before, has_messages = report.errors, False
    try:
        for session in format.read(source):
            has_messages = has_messages or next(iter(session.messages), None) is not None
            fill_times(session)
            yield session
    except Broken as error:
        report.error(source.name, error)
    except sources.READ_ERRORS as error:
        report.error(source.name, f"the rest of the file cannot be read: {error}")
    if not has_messages and report.errors == errors_before and (source.named or not source.may_be_empty):
        report.error(source.name, f"was read as {format.NAME}, and no message was found in it. See --format")
