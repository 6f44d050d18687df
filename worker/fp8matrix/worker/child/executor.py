"""Checks the cells that it is sent, one at a time."""

import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from fp8matrix.core.errors import GpuLacksError, MachineError, UntestedError, UsageError
from fp8matrix.core.results.cases import LARGE, may_be_slow
from fp8matrix.core.results.result import Evidence, Result, Verdict
from fp8matrix.suites.check.checker import Check, reach
from fp8matrix.suites.check.computed import inputs_of
from fp8matrix.suites.check.subject import Callee
from fp8matrix.suites.declared.form import Form
from fp8matrix.suites.declared.op import exact_outputs
from fp8matrix.suites.op import Exchange, Op
from fp8matrix.suites.plan import Traits
from fp8matrix.suites.storage.packing import Case
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.kernels import LauncherBinding
from fp8matrix.worker.bindings.own_ops import catalog_with
from fp8matrix.worker.build.programs import TORCH
from fp8matrix.worker.child.arrays import NumpyArrays
from fp8matrix.worker.child.compilers import COMPILERS, Compiler
from fp8matrix.worker.child.function_callee import CompileOnlyCallee, FunctionCallee, library
from fp8matrix.worker.child.host_memory import HostMemory
from fp8matrix.worker.child.interop import check_interop
from fp8matrix.worker.child.launcher_callee import LauncherCallee
from fp8matrix.worker.child.loading import load_function
from fp8matrix.worker.child.messages import GPU_IS_FULL, Item, Reply, Setup
from fp8matrix.worker.child.raised import CalleeError, is_about_the_machine, is_gpu_fault

if TYPE_CHECKING:
    from fp8matrix.worker.child.gpu_memory import GpuMemory

REFERENCE = "its reference"  # In place of a case's id.
HEARTBEAT_S = 0.25
OWN_BYTES = 1 << 29  # More than this is borrowed, where children borrow.

# CUDA's status codes, which the driver and the runtime share.
NOT_FOUND = 500
KERNEL_FAULTS = {700, 702, 710, 714, 715, 716, 717, 718, 719}
ADVICE = {
    1: "Check the manifest's `block` and `threads` against the kernel's launch bounds.",
    2: GPU_IS_FULL,
    35: "The driver is older than CUDA 13 needs. Install driver 580 or newer.",
    46: "The GPU is busy or in exclusive mode. Stop what else runs on it.",
    222: "The driver is older than the compiler. Update the driver.",
    701: "The kernel needs too many registers for this block size. Lower the manifest's `block`.",
}


class _PausedError(Exception):
    """A check has stopped to ask for so many bytes."""


class _Announced:
    """Tells the worker which case is running: now and then, or each one when it is careful."""

    def __init__(
        self, callee: Callee, reply: Callable[[Reply], None], wait: Callable[[], None] | None
    ) -> None:
        self._callee, self._reply, self._wait = callee, reply, wait
        self.traits, self.refusal, self.footprint = callee.traits, callee.refusal, callee.footprint
        self.replayable = callee.replayable and not wait
        self._last, self._due = "", time.monotonic() + HEARTBEAT_S

    def __call__(self, case: Case) -> None:
        now, is_new = time.monotonic(), case.id != self._last
        if now > self._due or (is_new and (self._wait or may_be_slow(case.id))):
            self._reply(Reply(calling=case.id))
            self._last, self._due = case.id, now + HEARTBEAT_S
        self._callee(case)
        if self._wait:
            self._wait()


def _trouble(cell: Result, error: Exception) -> Result:
    """A failure that says nothing about the target."""
    if isinstance(error, MachineError | UsageError):
        return cell.as_error(str(error))
    status = 2 if type(error).__name__ == "OutOfMemoryError" else getattr(error, "status", None)
    if isinstance(status, int):
        message, details = (
            f"{str(error).rstrip('.')}. {ADVICE.get(status, 'Check that the GPU works.')}",
            str(error),
        )
    elif isinstance(error, MemoryError):
        message, details = "The host ran out of memory. Free some and run again.", ""
    else:
        message = f"fp8matrix itself failed, with {type(error).__name__}: {error}. Please report this."
        details = "".join(traceback.format_exception(error))
    return replace(cell, verdict=Verdict.ERROR, message=message, error=details or None)


class Executor:
    def __init__(self, setup: Setup, reply: Callable[[Reply], None]) -> None:
        self._setup, self._reply = setup, reply
        self._begun: dict[int, Check] = {}  # Those that have asked for memory, by their items' numbers.
        self._libraries: set[NumpyArrays] = set()
        self._catalog = catalog_with(setup.own_ops, self._reference)
        self.spoilt = False  # Its GPU context or its queued work can no longer be trusted.

    def _reference(self, file: str, name: str) -> Callable[..., object]:
        """Loaded for each call. The time that it takes is not the callee's, so the limit starts anew."""
        self._reply(Reply(calling=REFERENCE))
        function: Callable[..., object] = load_function(self._setup.root, file, name)
        return function

    @cached_property
    def _memory(self) -> "HostMemory | GpuMemory | Exception":
        """A failure is kept, since trying again would cost each cell a second."""
        setup = self._setup
        if setup.device is None:
            return HostMemory(setup.room)
        try:
            from fp8matrix.worker.child.gpu_memory import GpuMemory

            return GpuMemory(setup.device.harness, setup.room, setup.device.index, borrows=setup.borrows)
        except ImportError as error:
            return MachineError(f"CuPy cannot be imported ({error}). Install fp8matrix's `cuda13` extra.")
        except Exception as error:
            return error

    @cached_property
    def _compiler(self) -> Compiler:
        return COMPILERS.get(self._setup.stack, Compiler)(self._setup.arch, self._setup.evidence)

    def _look_up(self, item: Item) -> Result:
        from fp8matrix.worker.child.kernel_callee import get_function

        assert item.image
        try:
            get_function(item.image, item.symbol)
        except Exception as error:
            if getattr(error, "status", None) != NOT_FOUND:
                raise
            return replace(item.cell, error=str(error))
        raise MachineError(f"The driver finds `{item.symbol}`, and fp8matrix did not. Please report this.")

    def _judge(self, item: Item, op: Op, callee: Callee, memory: "HostMemory | GpuMemory") -> Result:
        options = replace(self._setup.options, careful=item.careful, without=item.without)
        if self._setup.borrows:
            options = replace(options, own_bytes=OWN_BYTES)
        announced = _Announced(callee, self._reply, memory.wait if item.careful else None)
        if item.cell.evidence is Evidence.COMPILED or item.probe:
            return reach(op, announced, memory, options.seed, item.cell, first_only=item.probe)
        if item.number in self._begun:
            self._reply(Reply(calling=LARGE))  # Filling gigabytes must not count as a quick case's time.
        check = self._begun.pop(item.number, None) or Check(op, announced, memory, options)
        if isinstance(outcome := check.run(item.cell), int):
            self._begun[item.number] = check
            raise _PausedError(outcome)
        return outcome

    def _try_reference(self, cell: Result) -> Result:
        """On every case, and before any callee could be blamed for it."""
        op, (own,) = self._catalog[cell.op], (each for each in self._setup.own_ops if each.id == cell.op)
        form = Form(own)
        try:
            batch = op.plan(Traits(), self._setup.options.seed).batch
            for case in batch.cases:
                exact_outputs(form, self._reference(*own.place), case, inputs_of(op, batch.buffer, case))
        except UsageError as error:
            if error.__cause__ and is_about_the_machine(error.__cause__):
                raise MachineError(str(error)) from None
            return replace(cell, verdict=Verdict.UNREACHABLE, message=str(error))
        return cell

    def _function(
        self, item: Item, op: Op, binding: FunctionBinding, memory: "HostMemory | GpuMemory"
    ) -> Result:
        cell, root, on_gpu = item.cell, self._setup.root, self._setup.device is not None
        if isinstance(op.rule, Exchange):
            result = check_interop(op, binding, root, cell, on_gpu=on_gpu)
            self.spoilt = is_gpu_fault(result.message)
            return result
        self._libraries.add(library(binding.arrays, on_gpu))
        try:
            if item.number not in self._begun:
                self._compiler.begin(cell)
        except ImportError as error:
            raise MachineError(
                f"`{error.name}` is not installed. Install it: pip install {error.name}"
            ) from None
        try:
            compile_only = cell.evidence is Evidence.COMPILED
            callee = (
                CompileOnlyCallee(op, binding, root)
                if compile_only
                else FunctionCallee(op, binding, root, memory)
            )
            result = self._judge(item, op, self._compiler.watched(op, callee), memory)
        except CalleeError as error:
            self.spoilt = is_gpu_fault(str(error))
            result = error.result(cell)
        return self._compiler.finish(result)

    def _launcher(self, item: Item, op: Op, binding: LauncherBinding, memory: "GpuMemory") -> Result:
        assert item.program
        if TORCH in item.program.providers:
            self._libraries.add(library(TORCH, self._setup.device is not None))
        callee = LauncherCallee(op, binding, item.program, memory)
        try:
            return self._judge(item, op, callee, memory)
        finally:
            self.spoilt = callee.has_exited

    def _check(self, item: Item) -> Result:
        if isinstance(memory := self._memory, Exception):
            return _trouble(item.cell, memory)
        if item.binding is None:
            return self._look_up(item) if item.image else self._try_reference(item.cell)
        op = self._catalog[item.cell.op].as_called(item.binding.needs.traits)
        if isinstance(item.binding, FunctionBinding):
            return self._function(item, op, item.binding, memory)
        if isinstance(item.binding, LauncherBinding):
            return self._launcher(item, op, item.binding, cast("GpuMemory", memory))
        from fp8matrix.worker.child.kernel_callee import KernelCallee, get_function

        assert item.image and not isinstance(memory, HostMemory)
        kernel, is_forwarded = get_function(item.image, item.symbol), item.cell.evidence is Evidence.FORWARDED
        callee = KernelCallee(op, item.binding, kernel, memory, item.cell.arch if is_forwarded else None)
        result = self._judge(item, op, callee, memory)
        if result.verdict is Verdict.REACHABLE and callee.needs:
            return item.cell.unforwarded(callee.needs)
        return result

    def free(self) -> None:
        """Gives its memory back to the device."""
        if not isinstance(memory := vars(self).get("_memory"), Exception | None):
            memory.free()
        for arrays in self._libraries:
            arrays.release()

    def run(self, item: Item) -> Reply:
        cell = item.cell
        try:
            return Reply(result=self._check(item))
        except _PausedError as paused:
            return Reply(needs=paused.args[0])
        except UntestedError as error:
            return Reply(untested=str(error))
        except GpuLacksError as needs:
            return Reply(result=replace(cell, configurations=()).unforwarded(str(needs)))
        except CalleeError as error:
            return Reply(result=error.result(cell))
        except Exception as error:
            self.spoilt = not isinstance(error, MachineError)
            if getattr(error, "status", None) not in KERNEL_FAULTS:
                return Reply(result=_trouble(cell, error))
            return Reply(gpu_fault=str(error))
