"""Finds the files behind a module's name without importing it, and tells which functions run Triton."""

import ast
import re
from collections.abc import Iterable
from importlib.util import find_spec, resolve_name
from pathlib import Path

from fp8matrix.core.kernelset.files import read_source
from fp8matrix.core.kernelset.python_files import imported, in_package, search_path
from fp8matrix.core.manifest.model import FILE_NAME
from fp8matrix.worker.bindings.definitions import definitions

CUSTOM_OP = re.compile(r"\bops\.(?!aten\.|prims\.)(\w+)\.(\w+)")
_JIT = re.compile(r"\btriton\.jit\b|\bwrap_triton\b")
MOST_HOPS = 4


def _places(root: Path, top: str) -> list[Path]:
    """Where a top-level module may lie, less its suffix. The kernel set's own come first."""
    own = [folder / top for folder in search_path(root / FILE_NAME, root)]
    if top == "__main__" or (spec := find_spec(top)) is None:
        return own
    installed = [Path(folder) for folder in spec.submodule_search_locations or ()]
    return own + (installed or [Path(str(spec.origin)).with_name(top)])


def is_module(root: Path, top: str) -> bool:
    if not top.isidentifier() or top == "__main__":
        return False
    return bool(find_spec(top)) or any(
        place.with_suffix(".py").is_file() or any(place.glob("*.py")) for place in _places(root, top)
    )


def source_of(root: Path, where: str) -> Path | None:
    """The Python file that a file's name or a module's stands for."""
    if where.endswith(".py"):
        return root / where
    top, *rest = where.split(".")
    places = (place.joinpath(*rest) for place in _places(root, top)) if top.isidentifier() else ()
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def libraries_of(root: Path, name: str) -> list[Path]:
    """The shared libraries that a name or a glob stands for: `ext.so`, or `package:ext.so`."""
    package, _, pattern = name.rpartition(":")
    folders = _places(root, package) if package else [root]
    return next(filter(None, (sorted(folder.glob(pattern)) for folder in folders)), [])


def _needed(path: Path, name: str) -> str:
    return "\n".join(statement for part in definitions(path, [name]) for statement in part)


def _launches(root: Path, path: Path, name: str, hops: int = MOST_HOPS) -> bool:
    """Whether it needs a Triton kernel of its own file. A name that is only handed on is followed."""
    imports, blocks = definitions(path, [name])
    if blocks or not imports or not hops:
        return any(map(_JIT.search, blocks))
    node, package = ast.parse(imports[-1]).body[0], in_package(path)
    if not isinstance(node, ast.ImportFrom) or not package:
        return False
    above = package[1] if path.stem == "__init__" else package[1].rpartition(".")[0]
    source = source_of(root, resolve_name("." * node.level + (node.module or ""), above))
    name = next(each.name for each in node.names if (each.asname or each.name) == name.partition(".")[0])
    return source is not None and _launches(root, source, name, hops - 1)


def uses_triton(root: Path, where: str, name: str, own: Iterable[str]) -> bool:
    """`own` are the kernel set's files that its entry names."""
    path, files = source_of(root, where), [(root / file).resolve() for file in own]
    needed = _needed(path, name) if path else ""
    if path and _launches(root, path, name):
        return True
    if path and path.resolve() in files and "triton" in imported(path, root, needed)[1]:
        return True
    # An op is found by its name, and by no import.
    ops = "|".join(f"{space}::{op}" for space, op in CUSTOM_OP.findall(f"{name} {needed}"))
    sources = (read_source(each) for file in files for each in imported(file, root)[0])
    return bool(ops) and any(re.search(rf"""triton_op\(\s*["']({ops})["']""", text) for text in sources)


def is_own_name(root: Path, where: str, name: str) -> bool:
    """Whether a name in an entry is one of its function's module. Otherwise it starts with a module's."""
    path = source_of(root, where)
    return bool(path and any(definitions(path, [name]))) or not is_module(root, name.partition(".")[0])
