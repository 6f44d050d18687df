"""A kernel set's own Python files, as far as their imports tell without running them.

The text is scanned, not parsed: that takes linear time on any input, and works for a newer Python's syntax.
"""

import re
import stat
from collections.abc import Iterator
from os.path import relpath
from pathlib import Path

from fp8matrix.core.kernelset.files import SUFFIXES, read_source
from fp8matrix.core.kernelset.headers import HEADERS
from fp8matrix.core.kernelset.stand_ins import INDEX
from fp8matrix.core.kernelset.tree import OutsideError, Tree
from fp8matrix.core.manifest.bundled import is_bundled
from fp8matrix.core.manifest.functions import Function
from fp8matrix.core.manifest.model import FILE_NAME

_INIT = "__init__.py"
_NOT_CODE = re.compile(
    r"#[^\n]*+|\\\n|"
    + "|".join(
        rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+(?:{q * 3})?|{q}(?:[^{q}\\\n]++|\\.)*+{q}?" for q in "\"'"
    ),
    re.DOTALL,
)
_IMPORT = re.compile(
    r"\b(?:from\b([ \t.]*+)((?!import\b)[\w.]{1,400}+)?[ \t]*+)?import\b[ \t]*+(\([^()]*+|[^\n;]*+)"
)
_ALIAS = re.compile(r"([\w.]++)(?:\s++as\s++\w++)?")
_BY_NAME = re.compile(r"""\b(?:import_module|__import__)\(\s*+["'](\.*+)([\w.]++)["']""")
_FILE_NAME = re.compile(r"""["']([\w./+\-]++)(?=["'])""")
_DOTTED = re.compile(r"(?<![\w.{])[A-Za-z_]\w*+(?:\.\w++)++")
_BYTES_PER_STEP = 16


def in_package(path: Path, tree: Tree | None = None) -> tuple[Path, str] | None:
    """The folder to import a file from and its dotted name, if it is part of a package."""
    tree, top = tree or Tree(), path.parent
    while top != top.parent and tree.holds(top) and tree.find(top, _INIT):
        top = top.parent
    parts = path.with_suffix("").relative_to(top).parts
    return (top, ".".join(part for part in parts if part != "__init__")) if top != path.parent else None


def _project(root: Path, tree: Tree) -> Path | None:
    """The nearest folder, from the manifest's up, that pip could install."""
    for folder in (root, *root.parents):
        if not tree.holds(folder) or folder.stat().st_mode & stat.S_ISVTX:  # Anyone may write to /tmp.
            break
        if any(tree.take(folder, name) for name in ("pyproject.toml", "setup.py")):
            return folder
        if (folder / ".git").exists() or (folder / INDEX).exists():
            return folder
    return None


def search_path(path: Path, root: Path, tree: Tree | None = None) -> list[Path]:
    """The folders in which a function file's imports are looked for, ahead of what is installed."""
    tree = tree or Tree()
    package = in_package(path, tree)
    folders = [package[0] if package else path.parent]
    if not is_bundled(root):
        for top in filter(None, (root, _project(root, tree))):
            inner = (tree.find(top, name, is_folder=True, keep=True) for name in ("src", "python"))
            folders += filter(None, (top, *inner))
    return list(filter(tree.holds, dict.fromkeys(folders)))


def _imports(source: str) -> Iterator[tuple[int, str]]:
    """Each module that may be imported: the dots before it, and its name."""
    for call in _BY_NAME.finditer(source):
        yield len(call[1]), call[2]
    for statement in _IMPORT.finditer(_NOT_CODE.sub(" ", source)):
        level, module = (statement[1] or "").count("."), statement[2]
        if level or module:
            yield level, module or ""
        for alias in _ALIAS.finditer(statement[3]):
            yield level, ".".join(filter(None, (module, alias[1])))


def _on_the_way(tree: Tree, folder: Path, name: str) -> Iterator[tuple[Path, str]]:
    """The files that importing a dotted name may run."""
    for part in filter(None, name.split(".")):
        yield folder, f"{part}.py"
        if not (inner := tree.find(folder, part, is_folder=True)):
            return
        yield folder, f"{part}/{_INIT}"
        tree.find(folder, part, is_folder=True, keep=True)
        folder = inner


def _named(tree: Tree, folders: tuple[Path, ...], text: str) -> Iterator[tuple[Path, str]]:
    """Code that a string names, such as the source of a CuPy kernel."""
    for match in _FILE_NAME.finditer(text):
        for folder in folders if match[1].endswith((*SUFFIXES, *HEADERS, ".py")) else ():
            try:
                if tree.find(folder, match[1]):
                    yield folder, match[1]
            except OutsideError:
                continue  # It may be no path at all.


def imported(
    path: Path, root: Path, source: str | None = None, tree: Tree | None = None
) -> tuple[set[Path], set[str]]:
    """The own files that a file, or some of its source, leads to; and the packages that they import."""
    tree, path = tree or Tree(), path.resolve()
    package = in_package(path, tree)
    folders = list(dict.fromkeys((path.parent, root, *search_path(path, root, tree))))
    files, packages = {path}, set()

    def read(file: Path) -> str:
        tree.spend(file.stat().st_size // _BYTES_PER_STEP)
        return read_source(file)

    waiting = [(path, read(path) if source is None else source)]

    def add(folder: Path, name: str) -> None:
        if (found := tree.take(folder, name)) and found not in files:
            files.add(found)
            if name.endswith(".py"):
                waiting.append(((folder / name).parent.resolve() / Path(name).name, read(found)))

    if package and source is None:
        tree.folders.update(map(str, folders))  # A package is imported by its folder's name.
        for folder in path.parents[: len(path.parent.parts) - len(package[0].parts)]:
            add(folder, _INIT)
    while waiting:
        file, text = waiting.pop()
        for dots, name in _imports(text):
            tree.spend(1 + dots)
            packages.add(name.partition(".")[0] if not dots else "")
            above = tree.find(file.parent, "../" * (dots - 1) or ".", is_folder=True) if dots else None
            for folder in [above] if above else folders:
                for step in (*([(folder, _INIT)] if dots else ()), *_on_the_way(tree, folder, name)):
                    add(*step)
        for step in _named(tree, (file.parent, root), text) if source is None else ():
            add(*step)
    return files, packages


def module_file(root: Path, module: str, tree: Tree | None = None) -> Path | None:
    """The own file of a module, or of the last package on the way to it."""
    tree = tree or Tree()
    if not all(map(str.isidentifier, module.split("."))):
        return None
    for folder in search_path(root / FILE_NAME, root, tree):
        if found := [at / name for at, name in _on_the_way(tree, folder, module) if tree.find(at, name)]:
            return found[-1]
    return None


def own_files(entry: Function, root: Path, tree: Tree | None = None) -> list[str]:
    """The own Python files that an entry names, from the manifest's folder. It takes its libraries too."""
    tree, files = tree or Tree(), []
    for name in (entry.place[0], *entry.loads, *_DOTTED.findall(f"{entry.args} {entry.wrap}")):
        if name.endswith(".py"):
            files.append(name)
        elif name.endswith(".so") and ":" not in name:
            for library in tree.glob(root, name, ("",)):
                tree.take(root, library)
        elif found := module_file(root, name, tree):
            files.append(relpath(found, root))
    return files
