"""CuTe DSL's side of DLPack. It produces no tensors, and decodes values only inside a kernel."""

from typing import Any

import cutlass
from cutlass.cute.runtime import from_dlpack


def take(tensor: Any) -> Any:
    return from_dlpack(tensor)


def describe(tensor: Any) -> tuple[Any, ...]:
    # `from_dlpack` takes any dtype. It is looked up only when `element_type` is read.
    return tensor.element_type.__name__, tensor.shape, tensor.stride, tensor.data_ptr


def reinterpret(tensor: Any, dtype: str) -> Any:
    tensor.element_type = getattr(cutlass, "Float8" + dtype.removeprefix("float8_").upper())
    return tensor
