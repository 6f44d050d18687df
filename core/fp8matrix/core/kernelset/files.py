"""The files that a manifest names: its sources, and the host's source."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.images import ArchRange, Command, Image
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.core.manifest.entries import Lookup

BUILT = (".ptx", ".cubin", ".fatbin")
SUFFIXES = (".cu", *BUILT)
_PIECE, _MOST_CONTINUED = 1 << 20, 1024
_ARCH_IN_STEM = re.compile(r"\.(sm|compute)_\d+[af]?$")


@dataclass(frozen=True)
class Module:
    """One CUDA source, or the built images that share a stem. Paths start at the target's folder."""

    name: str
    files: tuple[str, ...]
    commands: tuple[Command, ...] = ()
    swaps: tuple[tuple[ArchRange, str], ...] = ()  # The file that takes its place on those architectures.
    kernels: tuple[str, ...] = ()  # The C++ names that the manifest asks it for.
    launchers: tuple[str, ...] = ()  # Host functions, whose templates may instantiate kernels.
    installed: tuple[str, ...] = ()  # Folders of headers from installed packages.
    # What `on` chooses:
    flags: tuple[str, ...] = ()
    arch: str = ""  # What it is compiled for, if the real build says.

    @property
    def is_source(self) -> bool:
        return bool(self.files) and not self.files[0].endswith(BUILT)

    @property
    def all_files(self) -> list[str]:
        return [*self.files, *(file for _, file in self.swaps)]

    @property
    def built_for(self) -> set[str]:
        return {image.arch for command in self.commands for image, _ in command.images}

    def on(self, arch: str) -> "Module":
        """What a GPU of that architecture gets. It has no files if no image of the real build fits."""
        if not self.commands and not self.swaps:
            return self
        plain = replace(self, commands=(), swaps=())
        if swapped := next((file for archs, file in self.swaps if arch in archs), None):
            plain = replace(plain, files=(swapped,))
        if not self.commands:
            return plain
        anywhere = ((Image(arch, is_ptx=True), ""),)
        fitting = [
            (image.preference, command, compiled_for)
            for command in self.commands
            for image, compiled_for in (not swapped and command.images) or anywhere
            if image.fits(arch)
        ]
        if not fitting:
            return replace(plain, files=())
        _, command, compiled_for = max(fitting, key=lambda each: each[0])
        installed = (*command.installed, *self.installed)
        return replace(plain, flags=command.flags, installed=installed, arch=compiled_for)


def read_source(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def read_pieces(path: Path) -> Iterator[str]:
    """A source of any size in bounded memory: whole lines, with those that a backslash continues joined."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while piece := file.read(_PIECE):
            lines = [piece]
            while len(lines) <= _MOST_CONTINUED and (line := file.readline(_PIECE // _MOST_CONTINUED)):
                lines.append(line)
                if line.endswith("\n") and not line.endswith("\\\n"):
                    break
            yield "".join(lines).replace("\\\n", "")


def module_name(file: str) -> str:
    return _ARCH_IN_STEM.sub("", PurePosixPath(file).stem)


def _is_excluded(file: PurePosixPath, pattern: PurePosixPath) -> bool:
    """A pattern matches a whole path or its end, or names a folder."""
    return bool(pattern.parts) and (
        file.is_relative_to(pattern) or fnmatchcase(str(file), str(pattern)) or file.match(str(pattern))
    )


def find_sources(tree: Tree, root: Path, patterns: Iterable[str]) -> list[str]:
    files: dict[str, None] = {}
    for pattern in patterns:
        # A file's own name may hold brackets.
        found = next(
            filter(None, (tree.glob(root, each, SUFFIXES) for each in (escape(pattern), pattern))), []
        )
        if not found:
            raise UsageError(
                f"`sources`: `{pattern}` matches no {', '.join(SUFFIXES)} file in {root}. "
                "Paths start at the manifest's folder and use `/`."
            )
        files |= dict.fromkeys(found)
    return list(files)


def without(tree: Tree, everything: list[str], exclude: Iterable[str]) -> list[str]:
    files = everything
    for pattern in exclude:
        tree.spend((len(everything) + len(pattern)) * (4 + len(pattern) // 32))
        gone = {file for file in everything if _is_excluded(PurePosixPath(file), PurePosixPath(pattern))}
        if not gone:
            raise UsageError(f"`exclude`: `{pattern}` matches none of the sources. Correct it or remove it.")
        files = [file for file in files if file not in gone]
    return files


def as_modules(files: Iterable[str], name: Callable[[str], str] = module_name) -> dict[str, Module]:
    by_stem: dict[str, list[str]] = {}
    for file in files:
        by_stem.setdefault(name(file), []).append(file)
    for stem, group in by_stem.items():
        if len(group) > 1 and not all(file.endswith(BUILT) for file in group):
            raise UsageError(
                f"`sources`: {' and '.join(group)} would all be module `{stem}`. Exclude all but one."
            )
    return {stem: Module(stem, tuple(group)) for stem, group in by_stem.items()}


def content_hash(tree: Tree, root: Path | None = None) -> str:
    """Of its files' names and bytes; with `root`, of their paths from there."""
    names = {file: os.fsencode(os.path.relpath(file, root or file.parent)) for file in tree.files}
    digests = sorted(
        hashlib.sha256(name + b"\0" + (tree.rewritten.get(file) or file.read_bytes())).digest()
        for file, name in names.items()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


class HostSource:
    """Reads names out of the host program, and remembers the files that it read."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.read: dict[Path, str] = {}

    def contents(self, file: str) -> str:
        path = self._root / file
        if path not in self.read:
            try:
                self.read[path] = read_source(path)
            except OSError as error:
                raise UsageError(
                    f"cannot read `{file}` in {self._root}: {error.strerror}. Correct the path."
                ) from None
        return self.read[path]

    def text(self, text: str | Lookup) -> str:
        if isinstance(text, str):
            return text
        try:
            pattern = re.compile(text.pattern, re.MULTILINE)
        except re.error as error:
            raise UsageError(f"the pattern `{text.pattern}` is not a regular expression: {error}.") from None
        if pattern.groups != 1:
            raise UsageError(
                f"the pattern `{text.pattern}` has {pattern.groups} groups. Put one around the name."
            )
        source = self.contents(text.file)
        found = {
            match[1]: source.count("\n", 0, match.start()) + 1
            for match in pattern.finditer(source)
            if match[1]
        }
        if not found:
            raise UsageError(
                f"the pattern `{text.pattern}` matches nothing in `{text.file}`. Update it to fit the file."
            )
        if len(found) > 1:
            matches = ", ".join(f"`{name}` (line {line})" for name, line in list(found.items())[:4])
            raise UsageError(
                f"the pattern `{text.pattern}` is ambiguous in `{text.file}`: it finds {matches}. Narrow it."
            )
        return next(iter(found))
