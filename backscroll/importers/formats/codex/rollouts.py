"""Finds what Codex keeps of a thread in other files: its title, and its other rollouts."""

from collections import defaultdict
from pathlib import PurePath
from typing import Any

from backscroll.importers.logs import UUID
from backscroll.importers.model import as_text
from backscroll.importers.records import records, samples
from backscroll.importers.sources import Source

_FOLDERS = ("sessions", "archived_sessions")
# The deepest that a rollout lies below Codex's home: sessions/2026/09/03.
_DEPTH = 5


def title(source: Source, thread: str | None) -> str | None:
    """The last name that `session_index.jsonl` gives the thread."""
    indexes = (folder / "session_index.jsonl" for folder in source.path.parents[:_DEPTH])
    if (index := next(filter(source.tree.has, indexes), None)) is None:
        return None

    def names() -> dict[Any, str]:
        lines = (line for each in source.neighbour(index) for _, line in records(each, dict[str, Any], live=True))
        return {as_text(line.get("id")): as_text(line.get("thread_name")) for line in lines}

    return source.tree.once((title, index), names).get(thread)


def of_thread(source: Source, thread: str) -> list[PurePath]:
    """A thread's rollouts, oldest first. Each revert starts another."""
    parents = source.path.parents[:_DEPTH]
    home = next((folder.parent for folder in parents if folder.name in _FOLDERS), None)
    folders = (home / _FOLDERS[0], home / _FOLDERS[1]) if home else (source.path.parent,)

    def by_thread() -> dict[str, list[PurePath]]:
        found = defaultdict(list)
        for file in (file for folder in folders for file in source.tree.files(folder, deep=home is not None)):
            if ".jsonl" in file.suffixes:
                named = UUID.search(file.name)
                found[named[0] if named else as_text(_meta(source, file).get("id"))].append(file)
        return found

    def age(file: PurePath) -> tuple[bool, str]:
        return bool(_meta(source, file).get("history_base")), file.name

    files = source.tree.once((of_thread, folders), by_thread).get(thread, [])
    # A rollout is there twice while it is being compressed.
    return sorted({rollout_name(file): file for file in reversed(files)}.values(), key=age)


def rollout_name(file: PurePath) -> str:
    return file.name.removesuffix(".zst")


def _meta(source: Source, file: PurePath) -> dict[str, Any]:
    for neighbour in source.neighbour(file):
        match samples(neighbour.head.partition("\n")[0]):
            case [{"type": "session_meta", "payload": dict(meta)}]:
                return meta
    return {}
