"""Calls a Python function on a case, with its library's arrays."""

import math
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fp8matrix.core.dtypes import BOOL, FP8, U8, DType
from fp8matrix.core.errors import MachineError, UntestedError
from fp8matrix.core.results import LARGE, Cause, Verdict
from fp8matrix.suites import oracle
from fp8matrix.suites.op import Op
from fp8matrix.suites.plan import Case, Shape, View
from fp8matrix.suites.subject import NoRoomError, UnsupportedError
from fp8matrix.worker.child import raised
from fp8matrix.worker.child.arrays import LIBRARIES, Array, NumpyArrays
from fp8matrix.worker.child.host_memory import HostMemory
from fp8matrix.worker.child.loading import load_function
from fp8matrix.worker.child.raised import CalleeError
from fp8matrix.worker.kernelset.target import FunctionBinding

if TYPE_CHECKING:
    from fp8matrix.worker.child.gpu_memory import GpuMemory


@cache
def library(name: str, on_gpu: bool) -> NumpyArrays:
    try:
        return LIBRARIES[name](on_gpu)
    except ImportError as error:
        raise MachineError(f"`{name}` cannot be imported ({error}). Install it: pip install {name}") from None


def _long_axes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


class FunctionCallee:
    replayable = False

    def __init__(
        self, op: Op, binding: FunctionBinding, root: Path, memory: "HostMemory | GpuMemory"
    ) -> None:
        self._op, self._binding, self._root, self._memory = op, binding, root, memory
        self._arrays = library(binding.arrays, not isinstance(memory, HostMemory))
        for dtype in op.dtypes.values():
            self._arrays.dtype(dtype)  # One that the library lacks must not pass for the function's fault.
        self._named = f"function `{binding.function}`"
        self.traits = binding.needs.traits
        self._function = load_function(root, binding.file, binding.function)
        if binding.wrap:
            self._function = load_function(root, binding.file, binding.wrap)(self._function)
        self._kwargs = {
            key: self._arrays.dtype(value) if isinstance(value, DType) else value
            for key, value in binding.keywords(op).items()
        }

    def refusal(self, case: Case) -> str | None:
        return self._binding.needs.refusal(case)

    def _raw(self, view: View, dtype: DType) -> Array:
        buffer, strides = self._memory.buffer, tuple(stride * dtype.size for stride in view.strides)
        if isinstance(buffer, np.ndarray):
            return np.ndarray(view.shape, oracle.storage(dtype), buffer, view.offset, strides)
        return type(buffer)(view.shape, oracle.storage(dtype), buffer.data + view.offset, strides)

    def _tensor(self, view: View, dtype: DType) -> Array:
        return self._arrays.wrap(self._raw(view, dtype), dtype)

    def _byte(self, code: int) -> Array:
        """As an array with no axes, since a Python float would lose a NaN's payload."""
        raw = np.array(code, np.uint8)
        on_host = isinstance(self._memory, HostMemory)
        return self._arrays.wrap(raw if on_host else import_module("cupy").asarray(raw), self._op.format)

    def _operand(self, name: str, case: Case) -> Any:
        if name in case.views:
            return self._tensor(case.views[name], self._op.dtypes[name])
        code = case.scalars[name]
        return (
            self._byte(code)
            if self._op.moves
            else float(oracle.decode(self._op.format, np.array([code], np.uint8))[0])
        )

    def _finish(self, result: Any, out: Array | None, case: Case) -> None:
        """With `out = true` only the outputs count. Where the op gives one, a new array may stand for it."""
        replaces_out = not self._binding.out and hasattr(result, "dtype") and result is not out
        if out is not None and not replaces_out and self._binding.arrays != "jax":
            return
        names = self._op.outputs
        if names[1:] and not (isinstance(result, tuple | list) and len(result) == len(names)):
            raise MachineError(
                f"{self._named} must return ({', '.join(names)}). Correct it, or the manifest."
            )
        for name, array in zip(names, result if names[1:] else [result], strict=True):
            self._arrays.store(
                self._checked(array, name, case), self._raw(case.views[name], self._op.dtypes[name])
            )

    def __call__(self, case: Case) -> None:
        op = self._op
        operands = [
            self._operand(name, case) for name in op.operands if name in case.scalars or name in case.views
        ]
        axis = () if case.axis is None else (case.axis,)
        given = {name: self._operand(name, case) for name in op.outputs if self._binding.out or op.given_out}
        try:
            with np.errstate(all="ignore"):
                result = self._function(*operands, *axis, **given, **self._kwargs)
            self._finish(result, given.get("out"), case)  # Queued work may fail only now.
        except (CalleeError, MachineError):
            raise
        except (Exception, SystemExit) as error:
            raise self._classify(error, case) from None

    def _checked(self, result: Any, name: str, case: Case) -> Array:
        dtype, shape = self._op.dtypes[name], case.views[name].shape
        accepted = [self._arrays.dtype(dtype), *([self._arrays.dtype(U8)] if dtype in (*FP8, BOOL) else [])]
        cause = Cause.VALUE
        if not hasattr(result, "dtype"):
            returned = f"{type(result).__name__}, not an array"
        elif result.dtype not in accepted and getattr(result.dtype, "name", None) != dtype.array_name:
            returned = f"{result.dtype}, not {accepted[0]}"
            if self._op.name == "matmul":  # Its id does not fix the type.
                raise MachineError(f"{self._named} returned {returned}. Set `result` in the manifest.")
        elif tuple(result.shape) == shape:
            return result
        elif name in self._op.results and _long_axes(result.shape) == _long_axes(shape):
            return result.reshape(shape)
        else:
            cause, returned = (
                Cause.LAYOUT,
                f"the shape {tuple(result.shape)}, not {shape}, in case `{case.id}`",
            )
        as_what = f", as `{name}`," if self._op.results else ""
        said = f"{self._named} returned{as_what} {returned}."
        # Libraries differ in the order of the two results, and in how they arrange their scales.
        if self._op.results and (cause is Cause.VALUE or math.prod(result.shape) == math.prod(shape)):
            raise MachineError(f"{said} Bind a function that converts what it returns.")
        raise CalleeError(Verdict.WRONG, cause, said, case=case.id)

    def _classify(self, error: BaseException, case: Case) -> Exception:
        said, whole = f"{self._named} raised {raised.summary(error)}", raised.whole(error, self._root)
        if raised.is_about_the_machine(error):
            large = case.id == LARGE
            return NoRoomError() if large else MachineError(f"{said}. That is this machine's lack.\n{whole}")
        if (
            isinstance(error, TypeError)
            and error.__traceback__
            and not error.__traceback__.tb_next
            and "argument" in said
        ):
            return MachineError(
                f"{self._named} does not take this op's arguments ({error}). Correct the manifest."
            )
        limit = raised.limit_of(error) if self._op.granularity else None
        if (cause := limit or raised.cause_of(error)) is Cause.FAULT:
            said += f" in case `{case.id}`."
            if self._op.granularity and case.id.startswith("shape/"):
                said += " If it takes only some shapes, say so with `requires.multiple_of`."
            return CalleeError(Verdict.CRASHED, cause, said, error=whole, case=case.id)
        if cause is Cause.COMPILE_ERROR:
            return CalleeError(Verdict.UNREACHABLE, cause, said, error=whole, case=case.id)
        return UnsupportedError(cause, said, whole)


class CompileOnlyCallee(FunctionCallee):
    """Calls the function on tensors that have no data and say that they are on a GPU."""

    def __init__(self, op: Op, binding: FunctionBinding, root: Path) -> None:
        self._torch = import_module("torch")
        self._mode = import_module("torch._subclasses").FakeTensorMode(allow_non_fake_inputs=True)
        super().__init__(op, binding, root, HostMemory(0))

    def _tensor(self, view: View, dtype: DType) -> Array:
        return self._torch.empty_strided(
            view.shape, view.strides, dtype=self._arrays.dtype(dtype), device="cuda"
        )

    def _byte(self, code: int) -> Array:
        return self._tensor(View(0, (), ()), self._op.format)

    def _finish(self, result: Any, out: Array | None, case: Case) -> None:
        """There are no values to keep."""

    def __call__(self, case: Case) -> None:
        with self._mode:
            super().__call__(case)

    def _classify(self, error: BaseException, case: Case) -> Exception:
        classified = super()._classify(error, case)
        # These are how torch, and our stand-in for Triton's driver, ask for real data or a real device.
        wants_more = isinstance(error, RuntimeError | AssertionError) or "SimpleNamespace" in str(error)
        if isinstance(classified, UnsupportedError) or raised.from_a_compiler(error) or not wants_more:
            return classified
        return UntestedError(f"{self._named} cannot be called without a GPU: {raised.summary(error)}")
