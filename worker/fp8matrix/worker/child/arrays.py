"""Each array library's view of the suites' memory.

A raw array is a strided NumPy or CuPy array of unsigned integers that holds an operand's bits.
"""

from importlib import import_module
from typing import Any

import numpy as np

from fp8matrix.core.dtypes import BF16, FP8, DType
from fp8matrix.suites import oracle

Array = Any


class NumpyArrays:
    def __init__(self, on_gpu: bool) -> None:
        import_module("ml_dtypes")  # It gives NumPy the names of its types.

    def dtype(self, dtype: DType) -> Any:
        return np.dtype(dtype.array_name)

    def wrap(self, raw: Array, dtype: DType) -> Array:
        """The operand as this library's users hold it. Where it can, it shares the memory."""
        return raw.view(self.dtype(dtype))

    def store(self, result: Array, raw: Array) -> None:
        raw[...] = result.view(raw.dtype)


class CupyArrays(NumpyArrays):
    def dtype(self, dtype: DType) -> Any:
        """CuPy has no FP8 type, so its users hold the bits."""
        return oracle.storage(dtype) if dtype in (*FP8, BF16) else np.dtype(dtype.array_name)


class TorchArrays:
    def __init__(self, on_gpu: bool) -> None:
        self._torch = import_module("torch")
        self._device = "cuda" if on_gpu else "cpu"

    def dtype(self, dtype: DType) -> Any:
        return getattr(self._torch, dtype.array_name)

    def _signed(self, raw: Array) -> Array:
        """torch's own kernels take signed integers of every width."""
        signed = raw.view(f"i{raw.itemsize}")
        if not raw.size:
            return self._torch.empty(
                raw.shape, dtype=getattr(self._torch, signed.dtype.name), device=self._device
            )
        return self._torch.from_dlpack(signed)

    def wrap(self, raw: Array, dtype: DType) -> Array:
        return self._signed(raw).view(self.dtype(dtype))

    def store(self, result: Array, raw: Array) -> None:
        out = self._signed(raw)
        out.copy_(result.view(out.dtype))


class JaxArrays:
    """JAX owns its arrays, so operands are copied in and results are copied out."""

    def __init__(self, on_gpu: bool) -> None:
        self._jax = import_module("jax")
        self._jax.config.update("jax_enable_x64", True)
        self._on_gpu = on_gpu
        self._device = self._jax.devices("gpu" if on_gpu else "cpu")[0]

    def dtype(self, dtype: DType) -> Any:
        return np.dtype(dtype.array_name)

    def wrap(self, raw: Array, dtype: DType) -> Array:
        host = raw.get() if self._on_gpu else raw
        return self._jax.device_put(np.array(host).view(self.dtype(dtype)), self._device)

    def store(self, result: Array, raw: Array) -> None:
        host = np.asarray(result).view(raw.dtype)
        raw[...] = import_module("cupy").asarray(host) if self._on_gpu else host


Arrays = NumpyArrays | TorchArrays | JaxArrays
LIBRARIES: dict[str, type[Arrays]] = {
    "numpy": NumpyArrays,
    "cupy": CupyArrays,
    "torch": TorchArrays,
    "jax": JaxArrays,
}
