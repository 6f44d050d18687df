"""Keeps a kernel for other dtypes from being taken for a near miss, when its name does not say so."""

from fp8matrix.core.formats.dtypes import DType, Format
from fp8matrix.core.formats.symbols import is_mangled, mangled_dtypes, spelled_dtypes
from fp8matrix.core.results.variants import op_of
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.ptx import Kernel


class Purposes:
    def __init__(self, target: Target) -> None:
        self._dtypes: dict[tuple[str, str], set[tuple[DType, ...]]] = {}  # Of the ops behind each name.
        for row, binding in target.kernels.items():
            if (op := op_of(row)) in target.catalog and isinstance(binding, KernelBinding):
                name = (binding.module, binding.symbol)
                self._dtypes.setdefault(name, set()).add(tuple(target.catalog[op].parts.values()))

    def may_serve(self, binding: KernelBinding, module: str, symbol: str, kernel: Kernel) -> bool:
        """Whether a kernel with a like name can be the one that the host means."""
        wanted = self._dtypes.get((binding.module, binding.symbol))
        if wanted and wanted.isdisjoint(self._dtypes.get((module, symbol), wanted)):
            return False
        if is_mangled(binding.symbol) and is_mangled(symbol):
            return mangled_dtypes(binding.symbol) == mangled_dtypes(symbol)
        if not wanted or spelled_dtypes(symbol):
            return True
        held = mangled_dtypes(symbol) or [each.pointee for each in kernel.parameters if each.pointee]
        formats = {dtype for dtype in held if isinstance(dtype, Format)}
        return any(formats.issubset(dtypes) for dtypes in wanted)
