"""Reads the object file of a module's host code: what a launcher takes, and what it can lead to."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fp8matrix.worker.build.names import demangled
from fp8matrix.worker.build.ptx import Parameter

_KINDS = ("other", "pointer", "integer", "float", "struct", "tensor", "list")  # As in launcher.cuh.
_SYMBOL = re.compile(r"^[0-9a-f]+ (.).{5}(.) (\.\S+)\t[0-9a-f]+ +(?:\.hidden )?(\S+)$", re.MULTILINE)
_RELOCATION = re.compile(r"^[0-9a-f]+ R_\w+ +([^\s+-]+)", re.MULTILINE)
_MARK = "_ZN9fp8matrix9parameterI"
_DESCRIPTION = re.compile(r"fp8matrix::parameter<(\d+), (\d+), (\d+), (\d+), (true|false), (.*)>")
_OWN_TO_NVCC = re.compile(r"(_ZL?\d+)?__+(cuda[A-Z]|nv_|sti_)")


@dataclass(frozen=True)
class HostParameter(Parameter):
    """`declared` is its type alone. In a `std::optional`, the rest describes what that holds."""

    inner_size: int = 0  # Of what it points to or lists, where that has a size.
    optional: bool = False


@dataclass(frozen=True)
class Symbols:
    """Each function and variable has a section of its own, so the relocations are a call graph."""

    sections: dict[str, str] = field(default_factory=dict)  # Of each name that is defined.
    uses: dict[str, list[str]] = field(default_factory=dict)  # The names and sections that a section needs.
    shared: frozenset[str] = frozenset()  # The names that other objects can use.
    kernels: frozenset[str] = frozenset()  # As the host names them.


def read_symbols(dump: str) -> Symbols:
    """From the output of `objdump -rt`."""
    table, *relocations = dump.split("\nRELOCATION RECORDS FOR [")
    defined = _SYMBOL.findall(table)
    uses = {each.partition("]:")[0]: sorted({*_RELOCATION.findall(each)}) for each in relocations}
    registered = {name for names in uses.values() if "__cudaRegisterFunction" in names for name in names}
    kernels = (
        name
        for _, kind, section, name in defined
        if kind == "F" and registered & {name, section} and not _OWN_TO_NVCC.match(name)
    )
    shared = frozenset(name for scope, _, _, name in defined if scope != "l")
    return Symbols({name: section for _, _, section, name in defined}, uses, shared, frozenset(kernels))


def reached(objects: Sequence[Symbols], start: Iterable[tuple[int, str]]) -> set[tuple[int | None, str]]:
    """Each name that those of `start` lead to, with the position of the object that defines it, if any."""
    waiting, seen, outside = list(start), set[tuple[int, str]](), set[tuple[int | None, str]]()
    while waiting:
        position, name = waiting.pop()
        if name in (own := objects[position]).sections or name.startswith("."):
            if (node := (position, own.sections.get(name, name))) not in seen:
                seen.add(node)
                waiting += ((position, used) for used in own.uses.get(node[1], ()))
        elif holders := [(other, name) for other, each in enumerate(objects) if name in each.shared]:
            waiting.append(holders[0])
        else:
            outside.add((None, name))
    return outside | {
        (position, name)
        for position, own in enumerate(objects)
        for name, section in own.sections.items()
        if (position, section) in seen
    }


def parameters(names: Iterable[str]) -> list[HostParameter]:
    """What a launcher returns, and then what it takes, from the names that its entry point leads to."""
    texts = {demangled(name) for name in names if name.startswith(_MARK)}
    found = sorted(filter(None, map(_DESCRIPTION.fullmatch, texts)), key=lambda each: int(each[1]))
    return [
        HostParameter(int(each[3]), _KINDS[int(each[2])], each[6], int(each[4]), each[5] == "true")
        for each in found
    ]
