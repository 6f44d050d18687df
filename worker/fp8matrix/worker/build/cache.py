"""A content-addressed store of build outputs.

An entry is found by a key, and holds only while the files that its build read are unchanged and no
new file hides one of them.
"""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import MachineError
from fp8matrix.core.settings import data_dir

FORMAT = 3
_LISTING = "listing.json"
_LEFTOVER_AGE_S = 24 * 3600

# Fills a folder, and returns the files that it read; None when the outcome must not be reused.
Make = Callable[[Path], Iterable[str] | None]


def cache_dir() -> Path:
    return data_dir() / "cache"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _sizes(entry: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in entry.iterdir() if path.name != _LISTING}


def _files_read(entry: Path) -> list[str] | None:
    """None unless the entry is whole."""
    with suppress(OSError, ValueError):
        files, sizes = json.loads((entry / _LISTING).read_bytes())
        if sizes == _sizes(entry):
            return list(files)
    return None


def _remove_leftovers(home: Path) -> None:
    """Of runs that were killed, and of outcomes that were good for one use."""
    for leftover in home.glob("*-*"):
        with suppress(OSError):
            if leftover.stat().st_mtime < time.time() - _LEFTOVER_AGE_S:
                shutil.rmtree(leftover)


class Cache:
    """For one run: it reads each file once. Relative paths start at `root`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.hash = cache(self._hash)
        self._rivals = cache(self._same_name)

    def _hash(self, file: str) -> str | None:
        try:
            return hashlib.sha256((self._root / file).read_bytes()).hexdigest()[:32]
        except OSError:
            return None

    def _same_name(self, file: str, folder: str) -> list[str]:
        """Files in `folder` that an #include of `file` could find instead."""
        parts = PurePosixPath(file).parts[-3:]
        tails = ("/".join((folder, *parts[start:])) for start in range(len(parts)))
        return [tail for tail in tails if (self._root / tail).is_file()]

    def _state(self, files: Sequence[str], folders: Sequence[str]) -> str:
        own = (file for file in files if file[0] != "/" or file.startswith(tuple(folders)))
        own_folders = sorted({*folders, *(file.rpartition("/")[0] or "." for file in own)})
        rivals = [rival for file in files for folder in own_folders for rival in self._rivals(file, folder)]
        return digest([self.hash(file) for file in files], rivals)

    def get(self, key: str, make: Make, folders: Sequence[str] = ()) -> Path:
        """The folder of the entry, made first if need be. `folders` are searched for headers."""
        home = cache_dir() / "builds" / digest(FORMAT, key)
        try:
            for entry in home.glob("[0-9a-f]*"):
                if (files := _files_read(entry)) is not None and self._state(files, folders) == entry.name:
                    return entry
            return self._make(home, make, folders)
        except OSError as error:
            raise MachineError(f"The build cache cannot be used: {error}. Set FP8MATRIX_DATA_DIR.") from None

    def _make(self, home: Path, make: Make, folders: Sequence[str]) -> Path:
        home.mkdir(parents=True, exist_ok=True)
        _remove_leftovers(home)
        # It is renamed within its folder, since the first Landlock lets nothing move to another.
        with tempfile.TemporaryDirectory(prefix="making-", dir=home) as work:
            made = Path(work)
            started = time.time()
            read = make(made)
            files = sorted(read or ())
            state = self._state(files, folders)
            # A file that changed since it was hashed, or during the build, leaves the entry good for one use.
            changed = any(self._hash(f) != self.hash(f) or self._changed_since(f, started) for f in files)
            if read is None or changed:
                entry = home / made.name.replace("making", "once")
            else:
                entry = home / state
                (made / _LISTING).write_text(json.dumps([files, _sizes(made)]))
                if entry.exists() and _files_read(entry) is None:
                    shutil.rmtree(entry, ignore_errors=True)
            try:
                made.rename(entry)
            except OSError:
                if not entry.is_dir():  # Otherwise another run made the same entry first.
                    raise
            return entry

    def _changed_since(self, file: str, moment: float) -> bool:
        path = self._root / file
        return path.exists() and moment < path.stat().st_mtime <= time.time()
