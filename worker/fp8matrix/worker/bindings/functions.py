"""The Python function behind an op, and how it is called."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fp8matrix.core.errors import UsageError, at
from fp8matrix.core.kernelset.python_files import imported
from fp8matrix.core.manifest.functions import Function
from fp8matrix.core.manifest.stacks import STACKS, Stack
from fp8matrix.suites.op import Exchange, Op
from fp8matrix.worker.bindings.bind import Binder
from fp8matrix.worker.bindings.definitions import definitions
from fp8matrix.worker.bindings.needs import Needs, needs_of

_DTYPE_FIELDS = ("{src}", "{dst}", "{dtype}", "{index}")


@dataclass(frozen=True)
class FunctionBinding:
    file: str  # From the target's folder.
    function: str
    arrays: str
    needs: Needs
    out: bool
    kwargs: dict[str, Any]
    compiler: str | None = None
    wrap: str | None = None
    native_only: str | None = None  # The vendor library that does its work.

    @property
    def stack(self) -> Stack:
        return STACKS[self.compiler or self.arrays]

    def keywords(self, op: Op) -> dict[str, Any]:
        """The extra arguments, with a dtype for each field such as `{dst}`."""
        dtypes: dict[str, object] = {f"{{{name}}}": dtype for name, dtype in op.parts.items()}
        dtypes |= {f"{{{name}.name}}": dtype.array_name for name, dtype in op.parts.items()}
        dtypes |= {"{granularity}": op.granularity} if op.granularity else {}
        return {
            key: dtypes.get(value, value) if isinstance(value, str) else value
            for key, value in self.kwargs.items()
        }


def _uses_triton(path: Path, root: Path, function: str) -> bool:
    needed = "\n".join(statement for part in definitions(path, [function]) for statement in part)
    return "triton" in imported(path, root, needed)[1]


def bind_function(binder: Binder, op: Op, entry: Function, place: str) -> FunctionBinding:
    file, _, template = (entry.call or "").rpartition(":")
    with at(f"`{place}`"):
        if not file.endswith(".py") or not template:
            raise UsageError('it needs `call = "file.py:function"`, or else `unsupported`.')
        if not (binder.root / file).is_file():
            raise UsageError(f"there is no `{file}` in {binder.root}. Correct `call`.")
        if entry.out and entry.arrays == "jax":
            raise UsageError("JAX arrays cannot be written to. Remove `out`, and return the result.")
        if entry.compiler and entry.arrays != "torch":
            raise UsageError(f'`compiler = "{entry.compiler}"` needs `arrays = "torch"`.')
        if entry.arrays == "any" and not isinstance(op.rule, Exchange):
            raise UsageError(f"`{op.id}` needs arrays of one library, not `any`.")
        for field in (each for each in entry.kwargs.values() if not op.parts and each in _DTYPE_FIELDS):
            raise UsageError(f"`{op.id}` has no `{field}`. Name the dtype in the function.")
        needs = needs_of(entry, op)
    name = binder.spell(template, op, entry, place)[0]
    uses_triton = (
        entry.arrays == "torch"
        and not isinstance(op.rule, Exchange)
        and _uses_triton(binder.root / file, binder.root, name)
    )
    compiler = entry.compiler or ("triton" if uses_triton else None)
    out = entry.out or entry.in_place
    return FunctionBinding(
        file, name, entry.arrays, needs, out, entry.kwargs, compiler, entry.wrap, entry.native_only
    )
