"""A worker's check of itself on `builtin`, whose kernels are right."""

from collections.abc import Callable
from dataclasses import dataclass

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.fleet.protocol import LONGEST_MESSAGE
from fp8matrix.core.results.archs import suffix
from fp8matrix.core.results.cells import EVERYDAY_OPS, counted
from fp8matrix.core.results.forwarding import distance
from fp8matrix.core.results.result import Verdict
from fp8matrix.core.results.runs import Report, Request
from fp8matrix.worker.machine import Machine


@dataclass(frozen=True)
class Trouble:
    reason: str
    may_pass: bool  # It could not check, as when the GPU is full. Wrong bits or a crash are for good.


def self_check(
    machine: Machine,
    run: Callable[[Request], Report],
    done: Report | None = None,
    *,
    has_passed: bool = False,
) -> Trouble | None:
    """On a GPU, every op of the nearest architecture. With none, that the compiler builds a kernel.

    It need not run if `done`, the report of a whole target on this machine, has just shown that. A GPU that
    `has_passed` need only show that it still works, on every input of two casts.
    """
    if machine.toolchain is None:
        return None  # It then runs nothing on a GPU, and builds no CUDA.
    plain = [arch for toolchain in machine.toolchains for arch in toolchain.archs if not suffix(arch)]
    runnable = {arch: distance(gpu.arch, arch) for arch in plain if (gpu := machine.gpu_for(arch))}
    arch = min(reversed(runnable), key=runnable.__getitem__, default=plain[0])
    expected = Verdict.PASS if runnable else Verdict.REACHABLE
    if done and {r.verdict for r in done.results if (r.target, r.arch) == ("builtin", arch)} == {expected}:
        return None
    ops = EVERYDAY_OPS[:1] if not runnable else EVERYDAY_OPS if has_passed else ()
    try:
        report = run(Request("builtin", (arch,), ops, large=False))
    except (MachineError, UsageError) as error:
        return Trouble(f"`builtin` could not be run: {error}"[:LONGEST_MESSAGE], may_pass=True)
    failed = [result for result in report.results if result.verdict is not expected]
    if not failed:
        return None if report.results else Trouble(f"`builtin` gave no results on {arch}.", may_pass=True)
    worst = max(failed, key=lambda result: result.is_fault)
    reason = (
        f"{counted(len(failed), 'op')} of `builtin` failed on {arch}. "
        f"`{worst.op}` is {worst.verdict}: {worst.message}"
    )
    return Trouble(reason[:LONGEST_MESSAGE], may_pass=not worst.is_fault)
