"""Works out what a kernel or a launcher is given in a case."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from fp8matrix.core.formats.dtypes import Integer
from fp8matrix.suites import oracle
from fp8matrix.suites.op import Op
from fp8matrix.suites.storage.packing import Case
from fp8matrix.suites.storage.sizes import Expression, NoSuchSizeError, Sizes
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.signature import (
    Argument,
    Array,
    Constant,
    Pointer,
    Scalar,
    Size,
    Stream,
    String,
    Struct,
)

NULL = np.uint64(0)  # Also the default stream, which is the checker's.


class Addresses(Protocol):
    def at(self, offset: int) -> np.uint64: ...


# A NumPy scalar, or what makes one once the operands have their addresses.
Value = np.generic | Callable[[Addresses], Any]


def placed(value: Value, memory: Addresses) -> Any:
    return value(memory) if callable(value) else value


@cache
def _held(values: tuple[int, ...], dtype: str, on_host: bool) -> tuple[np.uint64, Any]:
    """An array's address, and the array, which lasts as long as the process."""
    array = np.array(values, dtype)
    if on_host:
        return np.uint64(array.ctypes.data), array
    on_gpu = import_module("cupy").asarray(array)
    return np.uint64(on_gpu.data.ptr), on_gpu


def _whole(expression: Expression, value: int, dtype: Integer) -> int:
    if not dtype.lowest <= value <= dtype.highest:
        raise NoSuchSizeError(f"`{expression.text}` does not fit its type, {dtype}")
    return value


def items(array: Array, sizes: Sizes) -> tuple[int, ...]:
    lists = ((item, item(sizes)) for item in array.items)
    flat = ((item, each) for item, value in lists for each in ((value,) if isinstance(value, int) else value))
    return tuple(_whole(item, value, array.dtype) for item, value in flat)


def _packed(struct: Struct, fields: list[Value], memory: Addresses) -> Any:
    """CuPy passes an array of one element by value."""
    data = np.zeros(struct.offsets[-1], np.uint8)
    for offset, field in zip(struct.offsets, fields, strict=False):
        held = np.frombuffer(placed(field, memory).tobytes(), np.uint8)
        data[offset : offset + len(held)] = held
    return data.view([("bytes", np.uint8, data.shape)])


def _value(argument: Argument, op: Op, case: Case, sizes: Sizes) -> Value:
    value: Value
    match argument:
        # An empty input is null, as allocators make it. An empty output keeps its fences.
        case Pointer(str(operand)) if case.views[operand].numel or operand in op.outputs:
            offset = case.views[operand].offset
            return lambda memory: memory.at(offset)
        case Pointer() | Stream():
            return NULL
        case Size(expression, dtype):
            value = np.dtype(dtype.array_name).type(_whole(expression, expression.count(sizes), dtype))
        case Array(_, dtype, null_if_contiguous, on_host):
            if null_if_contiguous and all(view.contiguous for view in case.views.values()):
                return NULL
            value = _held(items(argument, sizes), dtype.array_name, on_host)[0]
        case String(text):
            return _held((*text.encode(), 0), "uint8", True)[0]
        case Scalar(operand, wide):
            code = np.array([case.scalars[operand]], oracle.storage(held := op.operands[operand]))
            value = (oracle.encode(wide, oracle.decode(held, code)) if wide else code)[0]
        case Constant(number, fmt):
            value = oracle.encode(fmt, np.array([number]))[0]
        case Struct(fields):
            values = [_value(field, op, case, sizes) for field in fields]
            value = partial(_packed, argument, values)
    return value


@dataclass(frozen=True)
class Given:
    sizes: Sizes
    values: tuple[Value, ...]


def work_out(op: Op, binding: KernelBinding, case: Case, tensors: Collection[str] = ()) -> Given | str:
    """Or why the case is not for this callee. `tensors` are the operands that bring their own strides."""
    signature = binding.signature
    assert signature
    if reason := binding.needs.refusal(op, case):
        return reason
    if binding.needs.strided(case) - signature.strided.union(tensors):
        return "its `args` describe no strides for these operands"
    sizes = Sizes(case, signature.rank, op.sizes)
    try:
        return Given(sizes, tuple(_value(argument, op, case, sizes) for argument in signature.arguments))
    except NoSuchSizeError as error:
        return str(error)
