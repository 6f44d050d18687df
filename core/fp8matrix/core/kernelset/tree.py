"""Looks files up as the system would, without leaving a boundary and within a budget."""

import math
import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from glob import has_magic
from pathlib import Path

from fp8matrix.core.errors import TooLargeError, UsageError

MOST_LINKS = 40  # In one path, as on Linux.
LONGEST_PATH = 4096
_STEP_CHARACTERS = 128  # A look-up of a longer path costs more.


def work_tree(folder: Path) -> Path:
    """The top of the repository that holds a folder, or else the folder."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


class OutsideError(UsageError):
    """A path leaves the boundary."""


class Tree:
    """Every `Path` that it takes or gives is absolute and holds no link. Names may hold anything."""

    def __init__(
        self,
        boundary: Path | None = None,
        most_steps: float = math.inf,
        most_bytes: float = math.inf,
        *,
        is_commit: bool = False,
    ) -> None:
        self.boundary, self.is_commit = boundary, is_commit  # Git ignores none of a commit's files.
        self._top = str(boundary or "").rstrip("/")
        self._steps_left, self._most_bytes, self._bytes = most_steps, most_bytes, 0
        self.files: set[Path] = set()
        self.rewritten: dict[Path, bytes] = {}  # What stands for some of them in a bundle and a version.
        self.folders: set[str] = set()  # Those on the way to what was kept, as are the links.
        self.links: dict[str, str] = {}
        self.left_out: set[Path] = set()  # What a function could see in those folders, and was not taken.
        self._status, self._listing = cache(self._lstat), cache(self._listdir)

    def spend(self, steps: int = 1) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooLargeError(
                "its `sources`, includes and imports take too many look-ups to follow. "
                "Name folders in place of `**`, and list fewer `includes`."
            )

    def _lstat(self, path: str) -> os.stat_result | None:
        self.spend(3)
        try:
            return os.lstat(path or "/")
        except (OSError, ValueError):
            return None

    def _listdir(self, folder: Path) -> list[str]:
        try:
            return sorted(os.listdir(folder))  # noqa: PTH208 - Only names are wanted.
        except OSError:
            return []

    def _mode(self, path: Path | str) -> int:
        return status.st_mode if (status := self._status(str(path))) else 0

    def _leaves(self, folder: Path, name: str, how: str) -> OutsideError:
        start = folder.relative_to(self.boundary or "/")
        return OutsideError(
            f"`{name}`{f' in `{start}`' if start.parts else ''} leaves the repository {how}, "
            "and a bundle cannot. Move what it names into the repository, and use a relative path."
        )

    def _walk(self, folder: Path, name: str, keep: bool) -> str | None:
        hops = 0

        def follow(at: str, path: str, how: str) -> str | None:
            nonlocal hops
            if path.startswith("/"):
                if self.boundary and not (hops and f"{path}/".startswith(f"{self._top}/")):
                    raise self._leaves(folder, name, how or "as an absolute path")
                at, path = self._top, path.removeprefix(self._top)
            for part in filter(None, path.split("/")):
                self.spend(1 + len(at) // _STEP_CHARACTERS)
                if not stat.S_ISDIR(self._mode(at)):
                    return None
                if keep:
                    self.folders.add(at)
                if self.boundary and part.lower() == ".git":  # It can hold credentials.
                    raise self._leaves(folder, name, "for `.git`")
                if self.boundary and part == ".." and at == self._top:
                    raise self._leaves(folder, name, how or "by `..`")
                at = {".": at, "..": at.rpartition("/")[0]}.get(part, f"{at}/{part}")
                if stat.S_ISLNK(self._mode(link := at)):
                    if (hops := hops + 1) > MOST_LINKS:
                        return None
                    target = os.readlink(link)  # noqa: PTH115 - A Path would tidy it.
                    if (end := follow(link.rpartition("/")[0], target, "by a symbolic link")) is None:
                        return None
                    if keep:
                        self.links[link] = end
                    at = end
                if keep and stat.S_ISDIR(self._mode(at)):
                    self.folders.add(at)
            return at if self._mode(at) else None

        return follow(str(folder).rstrip("/"), name, "") if len(name) < LONGEST_PATH else None

    def find(self, folder: Path, name: str, *, is_folder: bool = False, keep: bool = False) -> Path | None:
        """The file or folder that a name leads to. `keep` notes the way there."""
        found = self._walk(folder, name, keep=False)
        if found is None or not (stat.S_ISDIR if is_folder else stat.S_ISREG)(self._mode(found)):
            return None
        if keep:
            self._walk(folder, name, keep=True)
        return Path(found or "/")

    def take(self, folder: Path, name: str) -> Path | None:
        """Finds a file, and counts it among `files`."""
        if (file := self.find(folder, name, keep=True)) and file not in self.files:
            try:
                file.open("rb").close()
            except OSError as error:
                raise UsageError(f"cannot read `{name}`: {error.strerror}. Correct its mode.") from None
            self.files.add(file)
            self._bytes += file.stat().st_size
            if self._bytes > self._most_bytes:
                raise TooLargeError(
                    f"with `{name}` its files pass {self._most_bytes:,} bytes. Exclude what is not tested."
                )
        return file

    def holds(self, folder: Path) -> bool:
        return self.boundary is None or folder.is_relative_to(self.boundary)

    def _matching(self, folder: Path, pattern: str) -> Iterator[str]:
        self.spend(len(names := self._listing(folder)) * (1 + len(pattern) // _STEP_CHARACTERS) + 1)
        return (
            name for name in names if fnmatchcase(name, pattern) and (name[0] != "." or pattern[0] == ".")
        )

    def glob(self, root: Path, pattern: str, suffixes: tuple[str, ...], *, strict: bool = True) -> list[str]:
        """As `glob.glob`, but `**` goes round no loop. Unless `strict`, links that leave are passed over."""

        def reach(folder: Path, name: str, is_folder: bool) -> Path | None:
            try:
                return self.find(folder, name, is_folder=is_folder)
            except OutsideError:
                if strict:
                    raise
                return None

        start = "/" * pattern.startswith("/")
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        if not parts or len(pattern) >= LONGEST_PATH:
            return []
        if start and self.boundary:
            raise self._leaves(root, pattern, "as an absolute path")
        parts += ["*"] * (parts[-1] == "**")
        found, waiting = set(), [(Path(start) if start else root, start, 0, frozenset[Path]())]
        while waiting:
            folder, spelt, position, above = waiting.pop()
            self.spend(2 + len(above) // 16)
            deep = (part := parts[position]) == "**"
            if deep:
                waiting.append((folder, spelt, position + 1, frozenset()))
            above |= {folder} if deep else set()
            for name in self._matching(folder, part) if has_magic(part) else (part,):
                if position == len(parts) - 1:
                    if name.endswith(suffixes) and reach(folder, name, is_folder=False):
                        found.add(spelt + name)
                elif (inner := reach(folder, name, is_folder=True)) and inner not in above:
                    waiting.append((inner, f"{spelt}{name}/", position + (not deep), above))
        return sorted(found)
