"""Launches a CUDA kernel on a case, with the arguments that its manifest lists."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from fp8matrix.core.formats.dtypes import Format, Integer
from fp8matrix.suites import oracle
from fp8matrix.suites.op import Op
from fp8matrix.suites.storage.packing import Case
from fp8matrix.suites.storage.sizes import Expression, NoSuchSizeError, Sizes
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.needs import Needs
from fp8matrix.worker.bindings.signature import Argument, Array, Constant, Pointer, Scalar, Signature, Size
from fp8matrix.worker.child.gpu_memory import GpuMemory

DEFAULT_BLOCK = 256
MAX_BLOCKS = (2**31 - 1, 65535, 65535)
USUAL_SHARED_BYTES = 48 << 10  # A kernel has to ask for more.
NULL = np.uint64(0)


@cache
def _module(image: Path) -> Any:
    return cupy.RawModule(path=str(image))


def get_function(image: Path, symbol: str) -> Any:
    return _module(image).get_function(symbol)


@cache
def _device_array(values: tuple[int, ...], dtype: str) -> Any:
    return cupy.asarray(np.array(values, dtype))


@dataclass(frozen=True)
class _Launch:
    threads: int
    grid: tuple[int, ...]  # Empty where it follows from `threads`.
    shared_bytes: int
    arguments: tuple[Any, ...]
    pointers: tuple[tuple[int, int], ...]  # A position among the arguments, and an offset in memory.


@lru_cache(maxsize=4)
def _launches(signature: Signature, needs: Needs, scalars_of: Format | None) -> dict[Case, _Launch | str]:
    """Ops that share their cases and their arguments work each launch out once."""
    return {}


def _whole(expression: Expression, value: int, dtype: Integer) -> int:
    if not dtype.lowest <= value <= dtype.highest:
        raise NoSuchSizeError(f"`{expression.text}` does not fit its type, {dtype}")
    return value


class KernelCallee:
    replayable = True

    def __init__(self, op: Op, binding: KernelBinding, kernel: Any, memory: GpuMemory) -> None:
        assert binding.signature
        self._op, self._signature, self._needs = op, binding.signature, binding.needs
        self._kernel, self._memory = kernel, memory
        self.traits = binding.needs.traits
        self._block = self._signature.block or (min(DEFAULT_BLOCK, kernel.max_threads_per_block),)
        widens = any(isinstance(argument, Scalar) and argument.wide for argument in self._signature.arguments)
        self._launches = _launches(self._signature, self._needs, op.format if widens else None)

    def _value(self, argument: Argument, case: Case, sizes: Sizes) -> Any:
        match argument:
            case Size(expression, dtype):
                return np.dtype(dtype.array_name).type(_whole(expression, expression.count(sizes), dtype))
            case Array(items, dtype, null_if_contiguous):
                if null_if_contiguous and all(view.contiguous for view in case.views.values()):
                    return NULL
                lists = ((item, item(sizes)) for item in items)
                flat = (
                    (item, v)
                    for item, value in lists
                    for v in ((value,) if isinstance(value, int) else value)
                )
                return _device_array(
                    tuple(_whole(item, value, dtype) for item, value in flat), dtype.array_name
                )
            case Scalar(operand, wide):
                held = self._op.operands[operand]
                code = np.array([case.scalars[operand]], oracle.storage(held))
                return (oracle.encode(wide, oracle.decode(held, code)) if wide else code)[0]
            case Constant(number, fmt):
                return oracle.encode(fmt, np.array([number]))[0]
            case Pointer():
                return NULL

    def _sees_a_zero(self, sizes: Sizes) -> bool:
        return any(not np.all(expression(sizes)) for expression in self._signature.sizes)

    def _work_out(self, case: Case) -> _Launch | str:
        signature = self._signature
        if reason := self._needs.refusal(self._op, case):
            return reason
        if self._needs.strided(case) - signature.strided:
            return "its `args` describe no strides for these operands"
        sizes = Sizes(case, signature.rank, self._op.sizes)
        try:
            arguments = tuple(self._value(argument, case, sizes) for argument in signature.arguments)
            threads = signature.threads.count(sizes)
            shared_bytes = signature.shared_bytes.count(sizes) if signature.shared_bytes else 0
            grid = tuple(blocks.count(sizes) for blocks in signature.grid)
        except NoSuchSizeError as error:
            return str(error)
        # A host would launch nothing. One block is tried where the kernel can tell that it has no work.
        if 0 in grid or not (grid or threads or self._sees_a_zero(sizes)):
            return "it would be launched with no blocks"
        if shared_bytes > max(USUAL_SHARED_BYTES, self._memory.most_shared_bytes):
            return "it would need more shared memory than this GPU has"
        pointers = tuple(
            (position, case.views[argument.operand].offset)
            for position, argument in enumerate(signature.arguments)
            if isinstance(argument, Pointer) and argument.operand
        )
        return _Launch(threads, grid, shared_bytes, arguments, pointers)

    def _launch(self, case: Case) -> _Launch | str:
        if (launch := self._launches.get(case)) is None:
            launch = self._launches[case] = self._work_out(case)
        return launch

    def refusal(self, case: Case) -> str | None:
        if isinstance(launch := self._launch(case), str):
            return launch
        too_many = any(blocks > most for blocks, most in zip(self._grid(launch), MAX_BLOCKS, strict=False))
        return "it would need more blocks than a grid has" if too_many else None

    def footprint(self, case: Case, size: int) -> int:
        return size

    def _grid(self, launch: _Launch) -> tuple[int, ...]:
        return launch.grid or (max(-(-launch.threads // math.prod(self._block)), 1),)

    def __call__(self, case: Case) -> None:
        launch = self._launch(case)
        assert not isinstance(launch, str)
        arguments = list(launch.arguments)
        for position, offset in launch.pointers:
            arguments[position] = self._memory.at(offset)
        if launch.shared_bytes > USUAL_SHARED_BYTES:
            self._kernel.max_dynamic_shared_size_bytes = launch.shared_bytes
        self._kernel(self._grid(launch), self._block, tuple(arguments), shared_mem=launch.shared_bytes)
