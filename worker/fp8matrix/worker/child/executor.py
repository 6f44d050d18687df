"""Checks the cells that it is sent, one at a time."""

import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from fp8matrix.core.errors import MachineError
from fp8matrix.core.results import Cause, Result, Verdict
from fp8matrix.suites.catalog import OPS
from fp8matrix.suites.check import Check
from fp8matrix.suites.plan import Case
from fp8matrix.suites.subject import Callee
from fp8matrix.worker.child.function_callee import CalleeError, FunctionCallee
from fp8matrix.worker.child.host_memory import HostMemory
from fp8matrix.worker.child.messages import LONG_CASES, Item, Reply, Setup
from fp8matrix.worker.kernelset.target import FunctionBinding

if TYPE_CHECKING:
    from fp8matrix.worker.child.gpu_memory import GpuMemory

HEARTBEAT_S = 0.25

# CUDA's status codes, which the driver and the runtime share.
NOT_FOUND = 500
KERNEL_FAULTS = {700, 702, 710, 714, 715, 716, 717, 718, 719}
ADVICE = {
    1: "Check the manifest's `block` and `threads` against the kernel's launch bounds.",
    2: "The GPU is full. Stop what else runs on it, or choose another with --device.",
    35: "The driver is older than CUDA 13 needs. Install driver 580 or newer.",
    46: "The GPU is busy or in exclusive mode. Stop what else runs on it.",
    222: "The driver is older than the compiler. Update the driver.",
    701: "The kernel needs too many registers for this block size. Lower the manifest's `block`.",
}


class _Announced:
    """Tells the worker which case is running: now and then, or each one when it is careful."""

    def __init__(
        self, callee: Callee, reply: Callable[[Reply], None], wait: Callable[[], None] | None
    ) -> None:
        self._callee, self._reply, self._wait = callee, reply, wait
        self.traits, self.refusal = callee.traits, callee.refusal
        self.replayable = callee.replayable and not wait
        self._last, self._due = "", time.monotonic() + HEARTBEAT_S

    def __call__(self, case: Case) -> None:
        if (now := time.monotonic()) > self._due or (
            case.id != self._last and (self._wait or case.id in LONG_CASES)
        ):
            self._reply(Reply(calling=case.id))
            self._last, self._due = case.id, now + HEARTBEAT_S
        self._callee(case)
        if self._wait:
            self._wait()


def _memory(setup: Setup) -> "HostMemory | GpuMemory":
    if setup.device is None:
        return HostMemory(setup.room)
    import cupy

    from fp8matrix.worker.child.gpu_memory import GpuMemory

    cupy.cuda.Device(setup.device.index).use()
    return GpuMemory(setup.device.harness, setup.room)


def _trouble(cell: Result, error: Exception) -> Result:
    """A failure that says nothing about the target."""
    status = 2 if type(error).__name__ == "OutOfMemoryError" else getattr(error, "status", None)
    if isinstance(error, MachineError):
        return replace(cell, verdict=Verdict.ERROR, message=str(error))
    if isinstance(error, MemoryError):
        return replace(
            cell, verdict=Verdict.ERROR, message="The host ran out of memory. Free some and run again."
        )
    if isinstance(status, int):
        advice = ADVICE.get(status, "Check that the GPU works.")
        return replace(
            cell, verdict=Verdict.ERROR, message=f"{str(error).rstrip('.')}. {advice}", error=str(error)
        )
    message = f"fp8matrix itself failed, with {type(error).__name__}: {error}. Please report this."
    return replace(cell, verdict=Verdict.ERROR, message=message, error=traceback.format_exc())


class Executor:
    def __init__(self, setup: Setup, reply: Callable[[Reply], None]) -> None:
        self._setup, self._reply = setup, reply
        self._memory: HostMemory | GpuMemory | Exception
        try:
            self._memory = _memory(setup)
        except Exception as error:
            self._memory = error
        self.spoilt = False  # Its GPU context or its queued work can no longer be trusted.

    def _look_up(self, item: Item) -> Result:
        from fp8matrix.worker.child.kernel_callee import get_function

        assert item.image
        try:
            get_function(item.image, item.symbol)
        except Exception as error:
            if getattr(error, "status", None) != NOT_FOUND:
                raise
            return replace(item.cell, error=str(error))
        raise MachineError(
            f"The driver finds `{item.symbol}`, which fp8matrix did not see in the build. Please report this."
        )

    def _check(self, item: Item, memory: "HostMemory | GpuMemory") -> Result:
        if item.binding is None:
            return self._look_up(item)
        op = OPS[item.cell.op]
        callee: Callee
        if isinstance(item.binding, FunctionBinding):
            callee = FunctionCallee(op, item.binding, self._setup.root, memory)
        else:
            from fp8matrix.worker.child.kernel_callee import KernelCallee, get_function

            assert item.image and not isinstance(memory, HostMemory)
            callee = KernelCallee(op, item.binding, get_function(item.image, item.symbol), memory)
        announced = _Announced(callee, self._reply, memory.wait if item.careful else None)
        return Check(op, announced, memory, self._setup.options).run(item.cell)

    def run(self, item: Item) -> Result:
        cell = item.cell
        if isinstance(self._memory, Exception):
            return _trouble(cell, self._memory)
        try:
            return self._check(item, self._memory)
        except CalleeError as error:
            self.spoilt = error.verdict is Verdict.CRASHED
            details = {"message": str(error), "error": error.error, "location": error.location}
            return replace(cell, verdict=error.verdict, causes=(error.cause,), **details)  # type: ignore[arg-type]
        except Exception as error:
            self.spoilt = not isinstance(error, MachineError)
            if getattr(error, "status", None) not in KERNEL_FAULTS:
                return _trouble(cell, error)
            message = f"It took the GPU context down with {str(error).partition(':')[0]}"
            return replace(
                cell, verdict=Verdict.CRASHED, causes=(Cause.FAULT,), message=message, error=str(error)
            )
