"""The files around the one being read, on disk or in a zip. Agents spread a conversation over several."""

import os
import zipfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

Value = TypeVar("Value")


class Tree(ABC):
    def __init__(self) -> None:
        self._memo: dict[Hashable, tuple[Hashable, Any]] = {}
        self.round = 0
        """Counts the rounds of watching."""

    @abstractmethod
    def files(self, folder: PurePath, *, deep: bool = False) -> list[PurePath]:
        """The regular files in a folder, sorted. A folder that is absent has none."""

    @abstractmethod
    def has(self, file: PurePath) -> bool: ...

    @abstractmethod
    def open(self, file: PurePath) -> IO[bytes]: ...

    def version(self, file: PurePath) -> Hashable:
        """What changes whenever the file does."""
        return None

    def modified_at(self, file: PurePath) -> int | None:
        return None

    def once(self, key: Hashable, compute: Callable[[], Value], version: Hashable = None) -> Value:
        """Compute a value once for each `version` or, if none is given, for each import or round of watching."""
        version = version or self.round
        if key not in self._memo or self._memo[key][0] != version:
            self._memo[key] = version, compute()
        value: Value = self._memo[key][1]
        return value


class Disk(Tree):
    """Links are not followed: a folder from elsewhere must not pull in this machine's other files."""

    def files(self, folder: PurePath, *, deep: bool = False) -> list[PurePath]:
        found: list[PurePath] = []
        for parent, _, names in os.walk(folder):
            found += filter(self.has, (Path(parent, name) for name in names))
            if not deep:
                break
        return sorted(found)

    def has(self, file: PurePath) -> bool:
        return os.path.isfile(file) and os.path.realpath(file) == str(file)  # noqa: PTH113 (it raises nothing)

    def open(self, file: PurePath) -> IO[bytes]:
        return Path(file).open("rb")

    def version(self, file: PurePath) -> Hashable:
        status = Path(file).stat()
        return status.st_size, status.st_mtime_ns

    def modified_at(self, file: PurePath) -> int | None:
        return Path(file).stat().st_mtime_ns // 10**6


class Archive(Tree):
    """A zip's members. Without a zip it is empty, as what surrounds standard input is."""

    def __init__(self, archive: zipfile.ZipFile | None = None) -> None:
        super().__init__()
        self._archive = archive
        members = archive.infolist() if archive else []
        self._members = {PurePath(member.filename): member for member in members if not member.is_dir()}
        self._folders: defaultdict[PurePath, list[PurePath]] = defaultdict(list)
        for file in sorted(self._members):
            self._folders[file.parent].append(file)

    def files(self, folder: PurePath, *, deep: bool = False) -> list[PurePath]:
        if deep:
            return sorted(file for file in self._members if file.is_relative_to(folder))
        return self._folders.get(folder, [])

    def has(self, file: PurePath) -> bool:
        return file in self._members

    def open(self, file: PurePath) -> IO[bytes]:
        assert self._archive, "an empty tree has no file to open"
        try:
            return self._archive.open(self._members[file])
        except RuntimeError as error:  # A password, or an unknown compression.
            raise OSError(str(error)) from None


def walk(path: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """A folder's files, in a fixed order. Links to folders are not followed."""
    for folder, folders, names in os.walk(path, onerror=on_error):
        folders.sort()
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
