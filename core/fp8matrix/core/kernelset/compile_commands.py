"""Reads `compile_commands.json`, in which CMake, Ninja and Bear record how each file is compiled."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import dropwhile, takewhile
from os.path import commonpath, normpath, relpath
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, TypeAdapter, ValidationError

from fp8matrix.core.errors import UsageError, at
from fp8matrix.core.kernelset.images import Command
from fp8matrix.core.kernelset.nvcc_line import command_words, read_command
from fp8matrix.core.kernelset.tree import OutsideError, Tree

_NVCC = re.compile(r"(.*[/\\])?nvcc(_wrapper|\.exe)?")
_ENDS_A_COMMAND = ("&&", "||", ";", "|", ">", "2>&1")
_FILES_COMPARED = 50


class _Entry(BaseModel):
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str = ""


_ENTRIES = TypeAdapter(list[_Entry])


class Database:
    """Its paths are those of the machine that wrote it. They are given from `root`, wherever that is now."""

    def __init__(self, tree: Tree, root: Path, name: str) -> None:
        self._tree, self._root = tree, root
        if not (path := tree.take(root, name) or tree.take(root, f"{name}/compile_commands.json")):
            raise UsageError(
                f"there is no `{name}` in {root}. CMake writes it with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
            )
        self._path = path
        listed = ((entry, self._nvcc_words(entry)) for entry in self._entries())
        entries = [(entry, words) for entry, words in listed if words or entry.file.endswith(".cu")]
        self._old, self._new = self._move([entry for entry, _ in entries])
        files = (self._absolute(entry.directory, entry.file) for entry, _ in entries)
        self._top = tree.boundary or commonpath([root, path.parent, *files])
        self.commands: dict[str, list[Command]] = {}  # A .cu file has none if another compiler takes it.
        for entry, words in entries:
            place, read = partial(self._place, entry.directory), partial(self._response, entry.directory)
            with at(f"the command for `{entry.file[:200]}`"):
                if not words:
                    self.commands.setdefault(place(entry.file), [])
                elif command := read_command(place(entry.file), words, place, read):
                    self.commands.setdefault(command.file, []).append(command)
        if not any(self.commands.values()):
            raise UsageError(f"no command in `{name}` has nvcc compile CUDA. Use `sources` and `flags`.")

    def _read(self, path: Path) -> str:
        self._tree.spend(1 + path.stat().st_size // 256)
        return path.read_text(encoding="utf-8-sig", errors="replace")

    def _entries(self) -> list[_Entry]:
        try:
            return _ENTRIES.validate_json(self._read(self._path))
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"entry {p + 1}: " if isinstance(p, int) else f"`{p}`: " for p in first["loc"])
            raise UsageError(
                f"{where}{first['msg']}. It must list commands, in UTF-8. Have the build write it again."
            ) from None

    def _split(self, text: str) -> list[str]:
        self._tree.spend(len(text) // 16)
        try:
            return shlex.split(text)
        except ValueError as error:
            raise UsageError(f"`{text[:80]}` cannot be split into words: {error}.") from None

    def _nvcc_words(self, entry: _Entry) -> list[str]:
        """From nvcc on, which leaves out ccache and other wrappers."""
        words = entry.arguments or (self._split(entry.command) if "nvcc" in entry.command else [])
        self._tree.spend(len(words))
        if any("\0" in word for word in (*words, entry.file, entry.directory)):
            raise UsageError("a command has a NUL character. Have the build write it again.")
        from_nvcc = dropwhile(lambda word: "=" in word or not _NVCC.fullmatch(word), words)
        return list(takewhile(lambda word: word not in _ENDS_A_COMMAND, from_nvcc))

    def _move(self, entries: Sequence[_Entry]) -> tuple[Path, Path]:
        """Where the checkout was, and where it is. A copy must not be judged by its original's sources."""
        here = self._path.parent
        if any((here / entry.directory).is_relative_to(here) for entry in entries):
            return here, here
        files = [Path(normpath(Path(entry.directory, entry.file))) for entry in entries[:_FILES_COMPARED]]
        for new in filter(self._tree.holds, (here, *here.parents)):
            found = Counter[Path]()
            for file, old in ((each, above) for each in files for above in reversed(each.parents)):
                with suppress(OutsideError):
                    found[old] += bool(self._tree.find(new, str(file.relative_to(old))))
            for old, count in found.most_common(1):
                if 2 * count > len(files):
                    while old.name == new.name != "":
                        old, new = old.parent, new.parent
                    return old, new
        return here, here

    def _absolute(self, directory: str, path: str) -> Path:
        self._tree.spend(1 + (len(directory) + len(path)) // 64)
        full = Path(normpath(self._path.parent / directory / path))
        return self._new / full.relative_to(self._old) if full.is_relative_to(self._old) else full

    def _place(self, directory: str, path: str) -> str:
        full = self._absolute(directory, path)
        is_near = full.is_relative_to(self._top) or not PurePosixPath(directory, path).is_absolute()
        return relpath(full, self._root) if is_near else str(full)

    def _response(self, directory: str, name: str) -> list[str]:
        if not (file := self._tree.find(self._root, self._place(directory, name))):
            raise UsageError(f"its response file `{name[:200]}` is not there. Configure the build again.")
        return self._split(self._read(file))

    def keep(self, commands: Iterable[Command]) -> None:
        """A bundle and a version hold only these commands, in words that are the same on any machine."""
        directory = relpath(self._root, self._path.parent)
        entries = [{"directory": directory, "file": c.file, "arguments": command_words(c)} for c in commands]
        self._tree.rewritten[self._path] = json.dumps(entries, indent=1).encode()
