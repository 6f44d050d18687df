"""Calls a Python function on a case, with its library's arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fp8matrix.core.errors import MachineError, UntestedError
from fp8matrix.core.formats.dtypes import BOOL, FP8, U8, DType
from fp8matrix.core.results.cases import EMPTY, is_extreme, is_long, kind
from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.suites import oracle
from fp8matrix.suites.check.subject import NoRoomError, Refusal, UnsupportedError
from fp8matrix.suites.inputs.extents import RACES
from fp8matrix.suites.op import Computed, Op
from fp8matrix.suites.storage.packing import Case
from fp8matrix.suites.storage.views import View, long_axes
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.child import raised
from fp8matrix.worker.child.arrays import LIBRARIES, Array, NumpyArrays
from fp8matrix.worker.child.host_memory import HostMemory
from fp8matrix.worker.child.loading import load_function
from fp8matrix.worker.child.origin import steps
from fp8matrix.worker.child.raised import CalleeError
from fp8matrix.worker.child.refusals import refusal

if TYPE_CHECKING:
    from fp8matrix.worker.child.gpu_memory import GpuMemory

WATCHED_BYTES = 1 << 20  # Of each output, to see whether a refusal left it alone.
USUAL_TEMPORARIES = 12  # Bytes for each element: three copies in f32.


@cache
def library(name: str, on_gpu: bool) -> NumpyArrays:
    try:
        return LIBRARIES[name](on_gpu)
    except ImportError as error:
        raise MachineError(f"`{name}` cannot be imported ({error}). Install it: pip install {name}") from None


def _elements(case: Case) -> int:
    return max(view.numel for view in case.views.values())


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
        self._accepted = False  # Whether it has taken a case that is not empty.
        self._temporaries: float = USUAL_TEMPORARIES * isinstance(op.rule, Computed)
        self._function = load_function(root, binding.file, binding.function)
        if binding.wrap:
            self._function = load_function(root, binding.file, binding.wrap)(self._function)
        self._kwargs = {
            key: self._arrays.dtype(value) if isinstance(value, DType) else value
            for key, value in binding.keywords(op).items()
        }

    def refusal(self, case: Case) -> str | None:
        return self._binding.needs.refusal(self._op, case)

    def footprint(self, case: Case, size: int) -> int:
        """Memory is shared out with the stack's usual temporaries already allowed for."""
        peak = size + self._temporaries * _elements(case)
        return max(size, int(peak / self._binding.stack.memory_factor))

    def _raw(self, view: View, dtype: DType) -> Array:
        return self._memory.array(view, oracle.storage(dtype))

    def _tensor(self, view: View, dtype: DType) -> Array:
        return self._arrays.wrap(self._raw(view, dtype), dtype)

    def _byte(self, code: int) -> Array:
        """As an array with no axes, since a Python float would lose a NaN's payload."""
        raw = np.array(code, np.uint8)
        on_host = isinstance(self._memory, HostMemory)
        return self._arrays.wrap(raw if on_host else import_module("cupy").asarray(raw), self._op.format)

    def _operand(self, name: str, case: Case) -> Any:
        if view := case.views.get(name):
            if name in self._op.lone_scales:
                view = View(view.offset, shape := self.traits.lone_scale, (1,) * len(shape))
            return self._tensor(view, self._op.dtypes[name])
        code, dtype = case.scalars[name], self._op.operands[name]
        if self._op.moves:
            return self._byte(code)
        return float(oracle.decode(dtype, np.array([code], oracle.storage(dtype)))[0])

    def _finish(self, result: Any, out: Array | None, case: Case) -> None:
        """With `out = true` only the outputs count. Where the op gives one, a new array may stand for it."""
        replaces_out = hasattr(result, "dtype") and result is not out
        if self._binding.out or (out is not None and not replaces_out and self._binding.arrays != "jax"):
            return
        names = list(self._op.outputs)
        if result is None and all(map(self._is_updated, names)):
            return
        if names[1:] and not (isinstance(result, tuple | list) and len(result) == len(names)):
            raise MachineError(
                f"{self._named} must return ({', '.join(names)}). Correct it, or the manifest."
            )
        for name, array in zip(names, result if names[1:] else [result], strict=True):
            self._keep(array, name, case)

    def _is_updated(self, name: str) -> bool:
        return name in self._op.operands and self._binding.arrays != "jax"  # JAX's arrays cannot change.

    def _keep(self, result: Any, name: str, case: Case) -> None:
        view, dtype = case.views[name], self._op.dtypes[name]
        is_watched = self._is_updated(name) and not is_long(case.id)
        left = self._memory.read(view.offset, view.span * dtype.size) if is_watched else None
        self._arrays.store(self._checked(result, name, case), self._raw(view, dtype))
        if left is not None and not np.array_equal(left, self._memory.read(view.offset, len(left))):
            raise MachineError(
                f"{self._named} returned a `{name}` that it did not leave in that input. "
                "Update it in place, or give the output another name in `[[op]]`."
            )

    def _outputs(self) -> list[str]:
        """Those that it is given, and so can write to."""
        op = self._op
        return [name for name in op.outputs if self._binding.out or op.given_out or name in op.operands]

    def _try(self, case: Case) -> BaseException | None:
        """What the function raised, if anything."""
        names = [name for name in self._op.operands if name in case.scalars or name in case.views]
        operands = [self._operand(name, case) for name in names]
        axis = () if case.axis is None else (case.axis,)
        given = {name: self._operand(name, case) for name in self._outputs() if name not in names}
        try:
            with np.errstate(all="ignore"):
                result = self._function(*operands, *axis, **given, **self._kwargs)
        except (Exception, SystemExit) as error:
            self._arrays.unchecked_error()
            return error
        if left := self._arrays.unchecked_error():
            said = f"{self._named} left `{left}` in case `{case.id}`, which torch's next op would raise."
            raise CalleeError(Verdict.CRASHED, Cause.FAULT, said + self._advice(case), case=case.id)
        try:
            self._finish(result, given.get(self._op.output), case)
        except (CalleeError, MachineError):
            raise
        except Exception as error:  # Queued work may fail only now.
            raise self._failure(error, case) from None
        return None

    def __call__(self, case: Case) -> None:
        if is_rehearsal := kind(case.id) == RACES:
            self._arrays.peak()
        if (error := self._try(case)) is not None:
            raise self._classify(error, case) from None
        if is_rehearsal and (peak := self._arrays.peak()) is not None:
            self._temporaries = peak / _elements(case)
        self._accepted |= case.numel > 0

    def _checked(self, result: Any, name: str, case: Case) -> Array:
        dtype, shape = self._op.dtypes[name], case.views[name].shape
        accepted = [self._arrays.dtype(dtype), *([self._arrays.dtype(U8)] if dtype in (*FP8, BOOL) else [])]
        cause = Cause.VALUE
        if not hasattr(result, "dtype"):
            returned = f"{type(result).__name__}, not an array"
        elif result.dtype not in accepted and getattr(result.dtype, "name", None) != dtype.array_name:
            returned = f"{result.dtype}, not {accepted[0]}"
            if "result" in self._op.keys:  # Its id does not fix the type.
                raise MachineError(f"{self._named} returned {returned}. Set `result` in the manifest.")
        elif tuple(result.shape) == shape:
            return result
        elif name != self._op.output and (
            long_axes(result.shape) == long_axes(shape) or (0 in result.shape and 0 in shape)
        ):
            return result.reshape(shape)
        else:
            cause, returned = (
                Cause.LAYOUT,
                f"the shape {tuple(result.shape)}, not {shape}, in case `{case.id}`",
            )
        as_what = f", as `{name}`," if (has_several := len(self._op.outputs) > 1) else ""
        said = f"{self._named} returned{as_what} {returned}."
        # Libraries differ in the order of the two results, and in how they arrange their scales.
        if has_several and (cause is Cause.VALUE or math.prod(result.shape) == math.prod(shape)):
            raise MachineError(f"{said} Bind a function that converts what it returns.")
        raise CalleeError(Verdict.WRONG, cause, said, case=case.id)

    def _said(self, error: BaseException) -> str:
        return f"{self._named} raised {raised.summary(error)}"

    def _failure(self, error: BaseException, case: Case, why: str = "") -> Exception:
        said, whole = self._said(error), raised.whole(error, self._root)
        if is_long(case.id) and raised.is_out_of_memory(error):
            return NoRoomError()
        if raised.is_about_the_machine(error):
            return MachineError(f"{said}. That is this machine's lack.\n{whole}")
        if raised.from_a_compiler(error) and not raised.is_failed_cuda_call(said) and not is_extreme(case.id):
            return CalleeError(Verdict.UNREACHABLE, Cause.COMPILE_ERROR, said, error=whole, case=case.id)
        said += f" in case `{case.id}`.{why}{self._advice(case)}"
        return CalleeError(Verdict.CRASHED, Cause.FAULT, said, error=whole, case=case.id)

    def _advice(self, case: Case) -> str:
        if "requires.multiple_of" in self._op.keys and case.id.startswith("shape/"):
            return " If it takes only some shapes, say so with `requires.multiple_of`."
        if kind(case.id) == EMPTY:
            return " If it is never given an empty tensor, say so with `requires.not_empty`."
        return ""

    @contextmanager
    def _watching(self, case: Case) -> Iterator[list[str]]:
        """Gives a list, which afterwards holds the outputs that were written to. They are then put back."""
        views, touched = {name: case.views[name] for name in self._outputs()}, list[str]()
        sizes = {name: view.span * self._op.dtypes[name].size for name, view in views.items()}
        held = {
            name: self._memory.read(views[name].offset, min(sizes[name], WATCHED_BYTES)) for name in views
        }
        for name, data in held.items():
            self._memory.write(views[name].offset, ~data)  # They may already hold what it writes.
        yield touched
        for name, data in held.items():
            if (self._memory.read(views[name].offset, len(data)) != ~data).any():
                touched.append(name)
            self._memory.write(views[name].offset, data)

    def _flaw(self, error: BaseException, case: Case) -> str | None:
        """Why a deliberate exception is no clean refusal. One from a compiler came before any work."""
        self._memory.wait()  # This raises if the GPU's context is lost.
        if raised.from_a_compiler(error):
            return None
        with self._watching(case) as touched:
            again = self._try(case)
        if again is None:
            return " It took the same call when that was repeated."
        return f" It had written to `{touched[0]}` by then." if touched else None

    def _classify(self, error: BaseException, case: Case) -> Exception:
        if isinstance(error, TypeError) and len(steps(error)) == 1:  # It was never entered.
            return MachineError(
                f"{self._named} does not take this op's arguments ({error}). Correct the manifest."
            )
        if raised.is_about_the_machine(error):
            return self._failure(error, case)
        limit = refusal(error, self._root, self._op.parts.values(), has_run=self._accepted)
        has_no_answer = not case.numel and any(case.views[name].numel for name in self._op.outputs)
        if has_no_answer and not raised.is_failed_cuda_call(self._said(error)):  # As the maximum of nothing.
            limit = Refusal(Cause.NOT_IMPLEMENTED, tries=math.inf)
        if isinstance(limit, str):
            return MachineError(
                f"{self._said(error)} in case `{case.id}`. {limit}, so this may be a refusal or a fault. "
                "If it is a refusal, say what it takes with `requires`, or mark the op `unsupported`.\n"
                + raised.whole(error, self._root)
            )
        if limit is None:
            return self._failure(error, case)
        if flaw := self._flaw(error, case):
            return self._failure(error, case, flaw)
        return UnsupportedError(limit, self._said(error), raised.whole(error, self._root))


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

    def _keep(self, result: Any, name: str, case: Case) -> None:
        """There are no values, and with none nothing is called wrong."""
        try:
            self._checked(result, name, case)
        except CalleeError as error:
            raise MachineError(f"With no GPU, {error}") from None

    def _try(self, case: Case) -> BaseException | None:
        with self._mode:
            return super()._try(case)

    def _flaw(self, error: BaseException, case: Case) -> None:
        """Nothing can have run."""

    def _classify(self, error: BaseException, case: Case) -> Exception:
        classified = super()._classify(error, case)
        # These are how torch, and our stand-in for Triton's driver, ask for real data or a real device.
        wants_more = isinstance(error, RuntimeError | AssertionError) or "SimpleNamespace" in str(error)
        if isinstance(classified, UnsupportedError) or raised.from_a_compiler(error) or not wants_more:
            return classified
        return UntestedError(f"{self._named} cannot be called without a GPU: {raised.summary(error)}")
