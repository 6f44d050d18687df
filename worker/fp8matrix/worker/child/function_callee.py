"""Calls a Python function on a case, with its library's arrays."""

import re
import sys
import traceback
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from fp8matrix.core.dtypes import FP8, U8, DType
from fp8matrix.core.errors import MachineError
from fp8matrix.core.results import Cause, Verdict
from fp8matrix.suites import oracle
from fp8matrix.suites.op import Op
from fp8matrix.suites.plan import Case, View
from fp8matrix.suites.subject import UnsupportedError
from fp8matrix.worker.child.arrays import LIBRARIES, Array, Arrays
from fp8matrix.worker.child.host_memory import HostMemory
from fp8matrix.worker.kernelset.target import FunctionBinding

if TYPE_CHECKING:
    from fp8matrix.worker.child.gpu_memory import GpuMemory

_ABOUT_THE_MACHINE = re.compile(
    r"out of memory|RESOURCE_EXHAUSTED|0 active drivers|no NVIDIA driver", re.IGNORECASE
)
_NOT_IMPLEMENTED = re.compile(r"not implemented|unimplemented", re.IGNORECASE)
_REFUSES = re.compile(
    r"not supported|unsupported|not support|cannot cast|only support|expected.*dtype|must (be|have)",
    re.IGNORECASE,
)
_NAMES_A_DTYPE = re.compile(
    r"dtype|float8|fp8|input types|int(8|16|32|64)|\b(Long|Int|Byte|Bool)\b", re.IGNORECASE
)


class CalleeError(Exception):
    """The function settled its own verdict, without giving bits to judge."""

    def __init__(
        self,
        verdict: Verdict,
        cause: Cause,
        message: str,
        error: str | None = None,
        location: str | None = None,
    ) -> None:
        super().__init__(message)
        self.verdict, self.cause, self.error, self.location = verdict, cause, error, location


def _whole(error: BaseException, root: Path) -> str:
    """The traceback from the user's code on, with paths that are the same on every machine."""
    trace = error.__traceback__.tb_next if error.__traceback__ else None
    text = "".join(traceback.format_exception(type(error), error, trace))
    return re.sub(r'File "[^"]*/(site|dist)-packages/', 'File "', text.replace(f"{root}/", "")).strip()


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"[:300].rstrip(": ")


@cache
def _library(name: str, on_gpu: bool) -> Arrays:
    try:
        return LIBRARIES[name](on_gpu)
    except ImportError as error:
        raise MachineError(f"`{name}` cannot be imported ({error}). Install it: pip install {name}") from None


@cache
def _load(root: Path, file: str) -> ModuleType:
    path = root / file
    sys.path[:0] = [str(path.parent), str(root)]
    spec = spec_from_file_location(f"fp8matrix_kernels_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        exec(
            compile(path.read_bytes(), path, "exec"), module.__dict__
        )  # No .pyc, which can outlive a quick edit.
    except ModuleNotFoundError as error:
        raise MachineError(
            f"`{file}` imports `{error.name}`, which is not installed here. Install it."
        ) from None
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        location = f"{file}:{frames[-1].lineno if frames else getattr(error, 'lineno', 1)}"
        message = f"`{file}` cannot be imported. {location}: {_summary(error)}"
        raise CalleeError(
            Verdict.UNREACHABLE, Cause.COMPILE_ERROR, message, _whole(error, root), location
        ) from None
    return module


class FunctionCallee:
    replayable = False

    def __init__(
        self, op: Op, binding: FunctionBinding, root: Path, memory: "HostMemory | GpuMemory"
    ) -> None:
        self._op, self._binding, self._root, self._memory = op, binding, root, memory
        self._arrays = _library(binding.arrays, not isinstance(memory, HostMemory))
        self._named = f"function `{binding.function}` in `{binding.file}`"
        self.traits = binding.needs.traits
        self._function: Any = getattr(_load(root, binding.file), binding.function, None)
        if not callable(self._function):
            message = f"there is no {self._named}. Write it, or mark the op `unsupported`."
            raise CalleeError(Verdict.UNREACHABLE, Cause.NOT_DECLARED, message)
        dtypes = {f"{{{field}}}": dtype for field, dtype in op.parts.items()}
        self._kwargs = {
            key: self._arrays.dtype(dtypes[value]) if isinstance(value, str) and value in dtypes else value
            for key, value in binding.kwargs.items()
        }

    def refusal(self, case: Case) -> str | None:
        return self._binding.needs.refusal(case)

    def _raw(self, view: View, dtype: DType) -> Array:
        buffer, strides = self._memory.buffer, tuple(stride * dtype.size for stride in view.strides)
        if isinstance(buffer, np.ndarray):
            return np.ndarray(view.shape, oracle.storage(dtype), buffer, view.offset, strides)
        return type(buffer)(view.shape, oracle.storage(dtype), buffer.data + view.offset, strides)

    def _scalar(self, bits: int) -> Any:
        code = np.array([bits], np.uint8)
        if not self._op.moves:
            return float(oracle.decode(self._op.format, code)[0])
        # A Python float would lose a NaN's payload.
        raw = code if isinstance(self._memory, HostMemory) else sys.modules["cupy"].asarray(code)
        return self._arrays.wrap(raw.reshape(()), self._op.format)

    def __call__(self, case: Case) -> None:
        op, arrays = self._op, self._arrays
        operands = [
            self._scalar(case.scalars[name])
            if name in case.scalars
            else arrays.wrap(self._raw(case.views[name], dtype), dtype)
            for name, dtype in op.operands.items()
            if name in case.scalars or name in case.views
        ]
        raw_out = self._raw(case.views["out"], op.out)
        given = {"out": arrays.wrap(raw_out, op.out)} if self._binding.out or op.given_out else {}
        try:
            with np.errstate(all="ignore"):
                result = self._function(
                    *operands, *(() if case.axis is None else (case.axis,)), **given, **self._kwargs
                )
        except (Exception, SystemExit) as error:
            raise self._classify(error, case) from None
        if not given or (result is not None and result is not given["out"]) or self._binding.arrays == "jax":
            self._check_returned(result, case)
            arrays.store(result, raw_out)

    def _check_returned(self, result: Any, case: Case) -> None:
        out, shape = self._op.out, case.views["out"].shape
        accepted = [
            self._arrays.dtype(out),
            *([self._arrays.dtype(U8)] if out in FP8 or out.name == "bool" else []),
        ]
        if not hasattr(result, "dtype"):
            returned = f"{type(result).__name__}, not an array"
        elif result.dtype not in accepted:
            returned = f"{result.dtype}, not {accepted[0]}"
        elif tuple(result.shape) != shape:
            message = (
                f"{self._named} returned the shape {tuple(result.shape)}, not {shape}, in case `{case.id}`."
            )
            raise CalleeError(Verdict.WRONG, Cause.LAYOUT, message)
        else:
            return
        raise CalleeError(Verdict.WRONG, Cause.VALUE, f"{self._named} returned {returned}.")

    def _classify(self, error: BaseException, case: Case) -> Exception:
        summary, whole = _summary(error), _whole(error, self._root)
        if isinstance(error, MemoryError | ImportError) or _ABOUT_THE_MACHINE.search(str(error)):
            return MachineError(f"{self._named} lacks something on this machine: {summary}")
        if isinstance(error, NotImplementedError) or _NOT_IMPLEMENTED.search(summary):
            return UnsupportedError(Cause.NOT_IMPLEMENTED, f"{self._named} raised {summary}", whole)
        if _REFUSES.search(str(error)) and _NAMES_A_DTYPE.search(str(error)):
            return UnsupportedError(Cause.DTYPE_REJECTED, f"{self._named} raised {summary}", whole)
        if isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
            return MachineError(
                f"{self._named} does not take this op's arguments: {summary}. Correct the manifest."
            )
        return CalleeError(
            Verdict.CRASHED, Cause.FAULT, f"{self._named} raised {summary} in case `{case.id}`.", whole
        )
