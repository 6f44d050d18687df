"""Turns a request into the cells to test, and refuses one that selects nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fp8matrix.core.archs import CPU, in_order, parse_arch
from fp8matrix.core.errors import MachineError, NothingSelectedError, UsageError, suggestion
from fp8matrix.core.runs import Request
from fp8matrix.suites import catalog
from fp8matrix.worker.kernelset.target import RESOLVE, FunctionBinding, KernelBinding, Target, Unsupported
from fp8matrix.worker.machine import Machine

Binding = KernelBinding | FunctionBinding | Unsupported


@dataclass(frozen=True)
class Selection:
    request: Request
    target: Target
    cells: dict[str, dict[str, Binding]]  # By architecture, then by op.
    whole: bool  # No op was filtered out.


def op_filter(request: Request) -> Callable[[str], bool]:
    """Whether a request asks for an op id. A name with no op is picked only by a `resolve.` pattern."""
    if not request.ops and not request.suites:
        return lambda op: True
    names = [pattern for pattern in request.ops if pattern.startswith(RESOLVE)]
    patterns = [pattern for pattern in request.ops if pattern not in names]
    ops = {op.id for op in catalog.select(patterns, request.suites)} if patterns or not names else set()
    return lambda op: op in ops or any(op == name or fnmatchcase(op, name) for name in names)


def _op_ids(request: Request, target: Target) -> list[str]:
    names = [op for op in target.kernels if op not in catalog.OPS]
    for pattern in request.ops:
        if pattern.startswith(RESOLVE) and not any(fnmatchcase(name, pattern) for name in names):
            raise UsageError(f"`{pattern}` matches no name of `{target.name}`. {suggestion(pattern, names)}")
    return list(filter(op_filter(request), (*catalog.OPS, *names)))


def _binding(target: Target, op: str, arch: str) -> Binding | None:
    function = target.functions.get(op)
    library = function.arrays if isinstance(function, FunctionBinding) else None
    if arch == CPU:
        return None if library == "cupy" else function
    return target.kernels.get(op) or (None if library == "numpy" else function)


def select(request: Request, target: Target, machine: Machine) -> Selection:
    archs = [parse_arch(arch) for arch in request.archs] or [*target.archs]
    if not request.archs and not target.pinned_archs:
        archs += (gpu.arch for gpu in machine.gpus)
    ops = _op_ids(request, target)
    cells = {
        arch: {op: found for op in ops if (found := _binding(target, op, arch))} for arch in in_order(archs)
    }
    if not request.archs:
        cells = {arch: bindings for arch, bindings in cells.items() if bindings}
    return Selection(request, target, cells, whole=not request.ops and not request.suites)


def refuse_nothing(selections: list[Selection]) -> None:
    if any(bindings for selection in selections for bindings in selection.cells.values()):
        return
    request, target = selections[0].request, selections[0].target
    listed = [*target.kernels, *target.functions]
    if not set(listed) & set(_op_ids(request, target)):
        asked = ", ".join((*request.suites, *request.ops))
        raise NothingSelectedError(
            f"`{target.name}` has no op that matches {asked}. {suggestion(asked, listed)}"
        )
    if not selections[0].cells:
        raise MachineError(f"`{target.name}` runs only on a GPU, and this machine has none.")
    has = f" It has {', '.join(target.archs)}." if target.archs else ""
    raise NothingSelectedError(
        f"`{target.name}` has nothing to run on {', '.join(selections[0].cells)}.{has}"
    )
