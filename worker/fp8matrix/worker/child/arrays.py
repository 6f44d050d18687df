"""Each array library's view of the suites' memory.

A raw array is a strided NumPy or CuPy array of unsigned integers that holds an operand's bits.
"""

import ctypes
import os
from importlib import import_module
from typing import Any

import numpy as np

from fp8matrix.core.errors import UntestedError
from fp8matrix.core.formats.dtypes import BF16, FP8, DType, Format
from fp8matrix.suites import oracle
from fp8matrix.worker.child import dlpack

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

    def release(self) -> None:
        """Gives back the GPU memory that the library keeps for later."""

    def unchecked_error(self) -> str | None:
        """What a failed launch has left for the library's next op to raise. Asking clears it."""

    def peak(self) -> int | None:
        """The most GPU memory that it has held since it was last asked, where it can tell."""


class CupyArrays(NumpyArrays):
    def dtype(self, dtype: DType) -> Any:
        """CuPy's kernels have no FP8 type, so its users hold the bits."""
        return oracle.storage(dtype) if dtype in (*FP8, BF16) else np.dtype(dtype.array_name)


class TorchArrays(NumpyArrays):
    def __init__(self, on_gpu: bool) -> None:
        self._torch = import_module("torch")
        self._device = "cuda" if on_gpu else "cpu"
        if on_gpu:
            if not self._torch.cuda.is_available():
                raise UntestedError("This build of torch cannot use the GPU. Install its CUDA build.")
            self._torch.cuda.set_device(import_module("cupy").cuda.Device().id)
            # Extensions share torch's copy of the runtime, which remembers their last error.
            self._runtime = ctypes.CDLL(
                f"libcudart.so.{self._torch.version.cuda.split('.')[0]}", os.RTLD_NOLOAD
            )
            self._runtime.cudaGetErrorString.restype = ctypes.c_char_p

    def dtype(self, dtype: DType) -> Any:
        if not hasattr(self._torch, dtype.array_name):
            raise UntestedError(f"The installed torch has no `{dtype.array_name}` to make the operands with.")
        return getattr(self._torch, dtype.array_name)

    def _signed(self, raw: Array) -> Array:
        """torch's own kernels take signed integers of every width."""
        signed = raw.view(f"i{raw.itemsize}")
        if not raw.size:
            return self._torch.empty(
                raw.shape, dtype=getattr(self._torch, signed.dtype.name), device=self._device
            )
        return self._torch.from_dlpack(signed.__dlpack__())  # Both work on the default stream.

    def wrap(self, raw: Array, dtype: DType) -> Array:
        return self._signed(raw).view(self.dtype(dtype))

    def store(self, result: Array, raw: Array) -> None:
        out = self._signed(raw)
        out.copy_(result.view(out.dtype))

    def release(self) -> None:
        self._torch.cuda.empty_cache()

    def unchecked_error(self) -> str | None:
        if self._device == "cpu" or not (status := self._runtime.cudaGetLastError()):
            return None
        return f"CUDA error: {self._runtime.cudaGetErrorString(status).decode()}"

    def peak(self) -> int | None:
        if self._device == "cpu":
            return None
        held: int = self._torch.cuda.max_memory_allocated()
        self._torch.cuda.reset_peak_memory_stats()
        return held


class _Relabelled:
    """A CuPy array of bits, exported through DLPack as the float type that it holds."""

    def __init__(self, raw: Array, code: int) -> None:
        self._raw, self._code = raw, code
        self.__dlpack_device__ = raw.__dlpack_device__

    def __dlpack__(self, stream: object = None, **newer_options: object) -> object:
        capsule = self._raw.__dlpack__(stream=stream)
        dlpack.set_type_code(capsule, self._code)
        return capsule


class JaxArrays(NumpyArrays):
    """JAX's arrays are dense and cannot be written to, so results are copied out."""

    def __init__(self, on_gpu: bool) -> None:
        self._jax = import_module("jax")
        self._jax.config.update("jax_enable_x64", True)
        self._cupy = import_module("cupy") if on_gpu else None
        if on_gpu and self._jax.default_backend() != "gpu":
            raise UntestedError("This JAX cannot use the GPU. Install its plugin: pip install 'jax[cuda13]'")

    def wrap(self, raw: Array, dtype: DType) -> Array:
        if self._cupy is None or not raw.size:
            host = np.array(raw.get() if self._cupy else raw)
            return self._jax.device_put(host.view(self.dtype(dtype)))
        if not raw.flags.c_contiguous or raw.data.ptr % 256:
            raw = raw.copy()
        typed = (
            _Relabelled(raw, dtype.dlpack_code) if isinstance(dtype, Format) else raw.view(self.dtype(dtype))
        )
        return self._jax.dlpack.from_dlpack(typed)

    def store(self, result: Array, raw: Array) -> None:
        if self._cupy is None:
            raw[...] = np.asarray(result).view(raw.dtype)
        elif raw.size:
            cuda = self._cupy.cuda
            memory = cuda.UnownedMemory(
                result.block_until_ready().unsafe_buffer_pointer(), result.nbytes, result
            )
            raw[...] = self._cupy.ndarray(raw.shape, raw.dtype, cuda.MemoryPointer(memory, 0))
            cuda.Stream.null.synchronize()  # JAX frees the result once it is dropped.


LIBRARIES: dict[str, type[NumpyArrays]] = {
    "numpy": NumpyArrays,
    "cupy": CupyArrays,
    "torch": TorchArrays,
    "jax": JaxArrays,
}
