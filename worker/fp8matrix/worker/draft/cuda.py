"""Reads the routines of CUDA sources: kernels from their builds, and host functions from the text."""

import re
from collections.abc import Iterator
from itertools import product

from fp8matrix.core.formats.dtypes import BOOL, Format, Integer
from fp8matrix.core.formats.symbols import source_name
from fp8matrix.worker.bindings.signature import POINTER_BYTES, find_c_type
from fp8matrix.worker.build.lines import LITERAL
from fp8matrix.worker.build.ptx import Kernel, Parameter
from fp8matrix.worker.draft.routines import Kind, Routine, Slot, Takes

_NOT_CODE = re.compile(rf"{LITERAL}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_SCOPE = re.compile(r"(?:\bnamespace\b([\w\s:]*)|\bextern\s*)$")
_HEAD = re.compile(r"(?:\btemplate\s*<([^()]*?)>)?[^()]*?[\s*&](\w+)\s*\(([^()]*)\)\s*(?:noexcept\s*)?$")
_ON_THE_DEVICE = re.compile(r"__global__|__device__")
_COMMA = re.compile(r",(?![^<>]*>)")
# The types that a template is tried with, each if the source can be seen to know it.
_TYPES = {"float": "", "__half": "half|fp16|fp8", "__nv_bfloat16": "bf16|bfloat16|fp8"}
_TYPES |= {"__nv_fp8_e4m3": "fp8", "__nv_fp8_e5m2": "fp8"}
MOST_TYPE_PARAMETERS = 2


def _slot(parameter: Parameter) -> Slot:
    text, name, c_type = parameter.declared, parameter.name, parameter.c_type
    is_optional, dtype = "optional" in text, find_c_type(c_type)
    if re.search(r"\b(cudaStream_t|CUstream)\b", text) or (c_type == "void" and "stream" in name.lower()):
        return Slot(name, Takes.STREAM)
    if re.search(r"\bTensor\b", text):
        writable = False if re.search(r"\bconst\b", text) else "&" in text or None
        return Slot(name, Takes.TENSOR, writable=writable, nullable=is_optional)
    if is_optional:
        return Slot(name, Takes.OTHER, nullable=True)
    if re.search(r"\bstring(_view)?\b", text):
        return Slot(name, Takes.TEXT)
    if "*" in text or parameter.kind == "pointer":
        return Slot(name, Takes.POINTER, dtype, c_type, writable=not parameter.is_read_only if text else None)
    if dtype is None and parameter.size in (1, 2, 4, 8):
        dtype = find_c_type(f"{'f' if parameter.kind == 'float' else 'u'}{8 * parameter.size}")
    by_type = (
        Takes.FLOAT if isinstance(dtype, Format) else Takes.INTEGER if isinstance(dtype, Integer) else None
    )
    return Slot(name, Takes.FLAG if dtype is BOOL else by_type or Takes.OTHER, dtype)


def kernel_routine(module: str, name: str, kernel: Kernel, code: str) -> Routine:
    real = kernel.parameters
    slots = list(map(_slot, real))
    if not any(each.declared or each.kind == "pointer" for each in real):
        # A cubin shows only sizes. The last parameter is taken for a count, and the wide ones for pointers.
        pointers = (position for position, each in enumerate(real[:-1]) if each.size == POINTER_BYTES)
        for position in pointers:
            slots[position] = Slot("", Takes.POINTER)
    listed = ", ".join(each.declared or f"{each.size} bytes" for each in real)
    return Routine(Kind.KERNEL, module, name, tuple(slots), f"{source_name(name)}({listed})", code)


def _blanked(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _blocks(code: str) -> Iterator[tuple[str, str, slice]]:
    """The scope, the head and the place of each block that lies directly in a namespace."""
    scopes: list[str] = []
    start, depth, head, opened = 0, 0, "", 0
    for mark in re.finditer("[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                yield "".join(scopes), head, slice(opened, mark.end())
        elif mark[0] == "{" and (scope := _SCOPE.search(code[start : mark.start()].strip())):
            scopes.append(f"{name}::" if (name := "".join((scope[1] or "").split())) else "")
        elif mark[0] == "{":
            depth, head, opened = 1, " ".join(code[start : mark.start()].split()), mark.start()
        elif mark[0] == "}":
            del scopes[-1:]
        start = mark.end()


def _instances(template: str | None, source: str) -> Iterator[dict[str, str]]:
    """The types to put for a template's parameters. There are none if it needs a value."""
    needed = [each.split() for each in _COMMA.split(template or "") if each.strip() and "=" not in each]
    if len(needed) <= MOST_TYPE_PARAMETERS and all(each[0] in ("typename", "class") for each in needed):
        known = [name for name, sign in _TYPES.items() if re.search(sign, source)]
        for types in product(known, repeat=len(needed)):
            yield dict(zip((each[-1] for each in needed), types, strict=True))


def launchers(module: str, source: str) -> Iterator[Routine]:
    text = _NOT_CODE.sub(_blanked, source)
    for scope, head, body in _blocks(_DIRECTIVE.sub(_blanked, text)):
        if _ON_THE_DEVICE.search(head) or not (found := _HEAD.match(head)):
            continue
        declared = [each.partition("=")[0].strip() for each in _COMMA.split(found[3])]
        for types in _instances(found[1], source):
            real = ["".join(types.get(word, word) for word in re.split(r"(\W)", each)) for each in declared]
            name = f"{scope}{found[2]}" + f"<{', '.join(types.values())}>" * bool(types)
            slots = tuple(_slot(Parameter(0, None, each)) for each in real)
            yield Routine(Kind.LAUNCHER, module, name, slots, f"{name}({', '.join(real)})", text[body])
