"""CuPy's side of DLPack. It can view bytes as a type of ml_dtypes, but has no kernel that decodes them."""

from typing import Any

import cupy
import ml_dtypes


def devices() -> set[str]:
    try:
        return {"cuda"} if cupy.cuda.runtime.getDeviceCount() else set()
    except cupy.cuda.runtime.CUDARuntimeError:
        return set()


def upload(codes: list[int], device: str) -> Any:
    return cupy.array(codes, cupy.uint8)


def reinterpret(array: Any, dtype: str) -> Any:
    return array.view(getattr(ml_dtypes, dtype, dtype))


def take(tensor: Any) -> Any:
    return cupy.from_dlpack(tensor)


def describe(array: Any) -> tuple[Any, ...]:
    return array.dtype.name, array.shape, [s // array.itemsize for s in array.strides], array.data.ptr
