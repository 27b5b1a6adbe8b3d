"""Turns paths into sessions, whatever their formats."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backscroll.importers import formats, sources
from backscroll.importers.ledger import Ledger
from backscroll.importers.model import Broken, Session
from backscroll.importers.options import Options
from backscroll.importers.report import Report

# A smaller import is quick anyway, and only the server can tell an unchanged session from a deleted one.
_LEDGER_BYTES = 1024 * 1024


def read_paths(
    paths: Iterable[Path], options: Options, report: Report, *, named: bool = True, ledger: Ledger | None = None
) -> Iterator[Session]:
    """The sessions of files and folders. A file that is `named`, and not found in a folder, must hold some."""
    files: list[tuple[Path, bool]] = []
    for path in paths:
        if path != sources.STANDARD_INPUT and path.is_dir():
            files += [(file, False) for file in sources.files_under(path, report)]
        else:
            files.append((path, named))
    report.bytes_total += sum(_size(file) for file, _ in files)
    for file, was_named in files:
        if sources.is_private(file.name) and not was_named:
            report.passed_over += 1
        elif ledger and report.bytes_total >= _LEDGER_BYTES and file != sources.STANDARD_INPUT and file.is_file():
            yield from _unless_unchanged(file, _read_file(file, options, report, was_named), ledger, report)
        else:
            yield from _read_file(file, options, report, was_named)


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
    found_before, errors_before, recreates = report.found, report.errors, False
    for session in sessions:
        recreates = recreates or bool(session.head.recreate)
        yield session
    if report.found > found_before and report.errors == errors_before and not recreates:
        ledger.note(file, stamp, report.found - found_before)


def _read_file(file: Path, options: Options, report: Report, named: bool) -> Iterator[Session]:
    name = "standard input" if file == sources.STANDARD_INPUT else str(file)
    bytes_before, known_before, errors_before = report.bytes_read, report.files.total(), report.errors
    try:
        with sources.open_file(file) as stream:
            for source in sources.sources_in(stream, name, options, report, named=named):
                for session in _read_source(source):
                    report.bytes_read = bytes_before + stream.tell()
                    yield session
    except OSError as error:
        report.error(name, error.strerror or error)
    report.bytes_read = bytes_before + _size(file)
    if named and (report.files.total(), report.errors) == (known_before, errors_before):
        report.error(name, f"is in no known format. These are known: {formats.listed()}")


def _read_source(source: sources.Source) -> Iterator[Session]:
    format = formats.recognise(source)
    if format is None:
        if not source.named:
            source.report.passed_over += 1
        elif not source.head.strip():
            source.report.error(source.name, "is empty")
        return
    source.report.files[format.NAME] += 1
    try:
        yield from format.read(source)
    except Broken as error:
        source.report.error(source.name, error)
    except sources.READ_ERRORS as error:
        source.report.error(source.name, f"the rest of the file cannot be read: {error}")
