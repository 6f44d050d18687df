"""The part of a Python file that some of its names need."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fp8matrix.core.kernelset.files import read_source

_TRITON = {"triton": "triton", "tl": "triton.language"}


@dataclass(frozen=True)
class _Statement:
    node: ast.stmt
    source: str
    is_import: bool
    binds: frozenset[str]
    uses: frozenset[str]


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    }


def _binds(node: ast.AST) -> set[str]:
    match node:
        case ast.Import() | ast.ImportFrom():
            return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        case ast.FunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
            return {name}
        case ast.Attribute(ast.Name(name), _, ast.Store()) | ast.Expr(
            ast.Call(ast.Attribute(ast.Name(name)))
        ):
            return {name}
        case _:
            return {name for child in ast.iter_child_nodes(node) for name in _binds(child)}


def _uses(node: ast.stmt) -> set[str]:
    local = _names(node, ast.Store) if isinstance(node, ast.FunctionDef) else set()
    return _names(node, ast.Load) - local - {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}


@lru_cache(maxsize=16)
def _statements(text: str) -> list[_Statement]:
    lines = text.splitlines()
    return [
        _Statement(
            node,
            "\n".join(
                lines[
                    min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                    - 1 : node.end_lineno
                ]
            ),
            isinstance(node, ast.Import | ast.ImportFrom),
            frozenset(_binds(node)),
            frozenset(_uses(node)),
        )
        for node in ast.parse(text).body
    ]


@lru_cache(maxsize=256)
def _needed(text: str, names: frozenset[str]) -> list[_Statement]:
    statements, wanted, needed = _statements(text), set(names), set[_Statement]()
    while more := {each for each in statements if each.binds & wanted} - needed:
        needed |= more
        wanted.update(*(each.uses for each in more))
    return [each for each in statements if each in needed]


def definitions(path: Path, names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The import lines and the other top-level statements, in order. Empty if the file does not parse."""
    try:
        kept = _needed(read_source(path), frozenset(name.partition(".")[0] for name in names))
    except (SyntaxError, ValueError):
        return [], []
    imports = [each.source for each in kept if each.is_import]
    return imports, [each.source for each in kept if not each.is_import]


def _direct(node: ast.stmt) -> list[ast.stmt]:
    """Libraries hand Triton on through a module of their own, whose import would load all the rest."""
    if isinstance(node, ast.ImportFrom) and any(each.name in _TRITON for each in node.names):
        others = [each for each in node.names if each.name not in _TRITON]
        own = [ast.alias(_TRITON[e.name], e.asname or e.name) for e in node.names if e not in others]
        rest = [ast.ImportFrom(node.module, others, node.level)] * bool(others)
        return [ast.fix_missing_locations(ast.copy_location(each, node)) for each in (ast.Import(own), *rest)]
    return [node]


def alone(path: Path, names: Iterable[str]) -> ast.Module:
    """The statements that some names need, on their own lines, where Triton looks for a kernel's source."""
    kept = _needed(read_source(path), frozenset(name.partition(".")[0] for name in names))
    used = {name for each in kept for name in each.uses}.union(names)
    body: list[ast.stmt] = []
    for each in _statements(read_source(path)):
        if isinstance(node := each.node, ast.ImportFrom) and node.module == "__future__":
            body.append(node)
        elif isinstance(node, ast.ImportFrom) and each in kept:
            wanted = [alias for alias in node.names if (alias.asname or alias.name) in used]
            body += _direct(ast.copy_location(ast.ImportFrom(node.module, wanted, node.level), node))
        elif each in kept:
            body.append(node)
    return ast.Module(body, [])
