"""Which ops a bundled target has.

Its patterns also match the ops and formats that the suites gain later. In a user's kernel set a missing
name is a fault. In ours it is only a gap, which must be untested and not an accusation of the library.
"""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from fp8matrix.core.formats.dtypes import FP8
from fp8matrix.core.results.variants import op_of
from fp8matrix.suites.catalog import OPS
from fp8matrix.worker.bindings.definitions import definitions
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.target import Unsupported

Kernels = dict[str, KernelBinding | Unsupported]
Functions = dict[str, FunctionBinding | Unsupported]


def with_tokens(kernels: Kernels, tokens: Collection[str]) -> Kernels:
    """A bundled kernel set has the FP8 formats that its `tokens` list."""
    absent = [fmt for fmt in FP8 if fmt.name not in tokens]
    gaps = {op.id for fmt in absent for op in OPS.values() if fmt in op.parts.values()}
    return {op: binding for op, binding in kernels.items() if op_of(op) not in gaps}


def written(functions: Functions, root: Path) -> Functions:
    @cache
    def is_defined(file: str, name: str) -> bool:
        return any(definitions(root / file, [name]))

    return {
        op: binding
        for op, binding in functions.items()
        if isinstance(binding, Unsupported)
        or not binding.is_file
        or is_defined(binding.file, binding.function)
    }
