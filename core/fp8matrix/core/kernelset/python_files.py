"""A kernel set's own Python files, as far as their imports tell without running them."""

import ast
from collections.abc import Iterator
from pathlib import Path

from fp8matrix.core.kernelset.files import read_source


def in_package(path: Path) -> tuple[Path, str] | None:
    """The folder to import a file from and its dotted name, if it is part of a package."""
    top = path.parent
    while (top / "__init__.py").is_file():
        top = top.parent
    parts = path.with_suffix("").relative_to(top).parts
    return (top, ".".join(part for part in parts if part != "__init__")) if top != path.parent else None


def _imports(source: str) -> Iterator[tuple[int, str]]:
    """Each module that may be imported: the dots before it, and its name."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in ("", *(alias.name for alias in node.names)):
                yield node.level, ".".join(filter(None, (node.module, name)))


def imported(path: Path, root: Path, source: str | None = None) -> tuple[set[Path], set[str]]:
    """The own files that a file, or some of its source, leads to; and the packages that they import."""
    package = in_package(path := path.resolve())
    folders = (path.parent, root, *(package[:1] if package else ()))
    files, packages = {path}, set()
    waiting = [(path, read_source(path) if source is None else source)]
    while waiting:
        file, text = waiting.pop()
        for dots, name in _imports(text):
            packages.add(name.partition(".")[0] if not dots else "")
            for folder in file.parents[dots - 1 : dots] if dots else folders:
                stem = folder.joinpath(*name.split("."))
                for found in {stem.parent / f"{stem.name}.py", stem / "__init__.py"} - files:
                    if found.is_file():
                        files.add(found)
                        waiting.append((found, read_source(found)))
    return files, packages
