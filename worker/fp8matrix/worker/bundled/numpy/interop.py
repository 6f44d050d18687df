"""NumPy's side of DLPack, on arrays of ml_dtypes' types."""

from typing import Any

import ml_dtypes
import numpy as np


def devices() -> set[str]:
    return {"cpu"}


def upload(codes: list[int], device: str) -> Any:
    spare = np.zeros(len(codes) + 64, np.uint8)
    start = -spare.ctypes.data % 64  # JAX rightly copies host memory that is less aligned.
    array = spare[start : start + len(codes)]
    array[:] = codes
    return array


def reinterpret(array: Any, dtype: str) -> Any:
    return array.view(getattr(ml_dtypes, dtype, dtype))


def take(tensor: Any) -> Any:
    return np.from_dlpack(tensor)


def describe(array: Any) -> tuple[Any, ...]:
    return array.dtype.name, array.shape, [s // array.itemsize for s in array.strides], array.ctypes.data


def decode(array: Any) -> Any:
    return array.astype(np.float32).tolist()
