"""Runs candidates through the ordinary checker, and reads from each result whether the binding fits."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from fp8matrix.core.errors import MachineError, UntestedError, UsageError
from fp8matrix.core.manifest.model import FILE_NAME, Manifest
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.cases import VALUES
from fp8matrix.core.results.result import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.core.results.variants import parts_of, row_of
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.target import Target, Unsupported
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.toolchain import compilers
from fp8matrix.worker.child.compilers import LAUNCHES_TRITON
from fp8matrix.worker.draft.candidates import Candidate
from fp8matrix.worker.draft.routines import Kind, Routine, words_of
from fp8matrix.worker.machine import Gpu, Machine
from fp8matrix.worker.processes.spawner import Spawners
from fp8matrix.worker.run.function_cells import FunctionCells
from fp8matrix.worker.run.kernel_cells import KernelCells
from fp8matrix.worker.run.pending import PendingResult
from fp8matrix.worker.run.queues import Queues
from fp8matrix.worker.run.runner import OnProgress, check_queued, harness_image
from fp8matrix.worker.targets.load import target_of
from fp8matrix.worker.targets.selection import Binding, Selection

Outcome = Result | str  # Or why it gave none.
NO_GPU = "It runs only on a GPU, and this machine has none."
TIMEOUT_S = 10.0
_SHARE_OF_A_START = 0.1  # Of a child, which a try is taken to cost.

# With only these, every ordinary output is right or next to it, which no wrong binding brings about.
OWN_FAULTS = {Cause.ROUNDING, Cause.DOUBLE_ROUNDING, Cause.OVERFLOW, Cause.NAN, Cause.INF}
OWN_FAULTS |= {Cause.SIGNED_ZERO, Cause.SUBNORMAL}
_ROUNDS_OTHERWISE = re.compile(r"stochastic|sr|r[zud]|rtz|trunc\w*|toward\w*|approx\w*|fast")


def fits(candidate: Candidate, outcome: Outcome) -> bool:
    if not isinstance(outcome, Result) or outcome.verdict is not Verdict.WRONG:
        return isinstance(outcome, Result) and outcome.verdict is Verdict.PASS
    may_be_meant = any(map(_ROUNDS_OTHERWISE.fullmatch, words_of(candidate.routine.name)))
    return outcome.checked > 0 and OWN_FAULTS.issuperset(outcome.causes) and not may_be_meant


class Trials:
    def __init__(
        self,
        root: Path,
        head: Manifest,
        machine: Machine,
        check: Callable[[Queues], None],
        builder: Callable[[Target], Builder | None],
        harness: Callable[[Gpu], Path],
    ) -> None:
        self._root, self._head, self._machine = root, head, machine
        self._check, self._builder, self._harness = check, builder, harness
        self._gpu = machine.gpus[0].arch if machine.gpus and machine.toolchain else None
        self._launchers: dict[str, Candidate] = {}  # One for each that was asked for so far.
        self._of_triton: set[Routine] = set()  # Functions that were seen to launch it.

    def _target(self, rows: dict[str, Candidate]) -> Target:
        """A module's host code is built for all of its launchers at once, so earlier ones stay in."""
        for each in (each for each in rows.values() if each.routine.kind is Kind.LAUNCHER):
            self._launchers.setdefault(f"{each.routine.where} {each.routine.name}", each)
        kept = {row_of(each.op.id, f"kept {n}"): each for n, each in enumerate(self._launchers.values())}
        tables: dict[str, list[object]] = {}
        for row, each in (rows | kept).items():
            keys = {
                "variant": parts_of(row)[1],
                "compiler": "triton" if each.routine in self._of_triton else None,
            }
            tables.setdefault(each.routine.kind.value, []).append(
                each.entry | {k: v for k, v in keys.items() if v}
            )
        manifest = Manifest.model_validate(self._head.model_dump(exclude_defaults=True) | tables)
        return target_of(self._root / FILE_NAME, manifest)

    def _arch(self, binding: Binding) -> str | None:
        if not isinstance(binding, FunctionBinding):
            return self._gpu
        return (binding.stack.on_gpu and self._gpu) or (CPU if binding.stack.on_host else None)

    def _queue(self, selection: Selection, queues: Queues) -> Iterator[tuple[str, PendingResult | str]]:
        target, machine = selection.target, self._machine
        functions, kernels = FunctionCells(selection, machine, queues), None
        if self._gpu and target.kernels and (builder := self._builder(target)):
            (kernels := KernelCells(selection, machine, builder, queues)).prepare()
        for arch, bindings in selection.cells.items():
            for row, binding in bindings.items():
                op, variant = parts_of(row)
                evidence = Evidence.NATIVE if arch == CPU else Evidence.COMPILED
                blank = Result(target.name, op, arch, evidence, Verdict.REACHABLE, variant=variant)
                try:
                    if isinstance(binding, FunctionBinding):
                        yield row, functions.cell(blank, binding)
                    elif kernels and not isinstance(binding, Unsupported):
                        yield row, kernels.cell(blank, binding)
                except (MachineError, UntestedError, UsageError) as error:
                    yield row, str(error)

    def run(self, candidates: Sequence[Candidate], *, values_only: bool = False) -> dict[Candidate, Outcome]:
        """On the small cases, or only on those of them that check values."""
        runnable = [each for each in candidates if self._gpu or not each.routine.is_cuda]
        rows = {row_of(each.op.id, str(number)): each for number, each in enumerate(runnable)}
        outcomes: dict[Candidate, Outcome] = dict.fromkeys(candidates, NO_GPU)
        if not rows:
            return outcomes
        target, cells = self._target(rows), dict[str, dict[str, Binding]]()
        for row in rows:
            binding = target.kernels.get(row) or target.functions[row]
            if (arch := self._arch(binding)) and not isinstance(binding, Unsupported):
                needs = replace(binding.needs, small_only=True, only=(f"{VALUES}*",) if values_only else None)
                cells.setdefault(arch, {})[row] = replace(binding, needs=replace(needs, why_only="not tried"))
        request = Request(str(self._root), depth=Depth.QUICK, timeout_s=TIMEOUT_S)
        selection = Selection(request, target, cells, whole=False)
        pending = dict(self._queue(selection, queues := Queues(selection, self._machine, self._harness)))
        for group in queues.groups.values():
            # A try takes longer than a usual cell: it may crash, or compile for each of its shapes.
            share = 1 if group.stack.builds and not values_only else _SHARE_OF_A_START
            group.stack = replace(group.stack, cell_s=max(group.stack.cell_s, share * group.stack.start_s))
        self._check(queues)
        outcomes |= {rows[row]: c if isinstance(c, str) else c.outcome() for row, c in pending.items()}
        if hidden := [each for each in runnable if outcomes[each] == LAUNCHES_TRITON]:
            self._of_triton |= {each.routine for each in hidden}
            outcomes |= self.run(hidden, values_only=values_only)
        return outcomes


@contextmanager
def trials(root: Path, head: Manifest, machine: Machine, progress: OnProgress | None) -> Iterator[Trials]:
    """`head` is the manifest without its entries. Frameworks are imported once for all the runs."""
    toolchain = machine.toolchain
    with compilers() as threads, closing(Spawners()) as spawners:

        def builder(target: Target) -> Builder | None:
            return (
                Builder(toolchain, root, target.flags, target.includes, pool=threads) if toolchain else None
            )

        @cache
        def harness(gpu: Gpu) -> Path:
            assert toolchain
            return harness_image(toolchain, gpu, threads)

        yield Trials(
            root, head, machine, lambda q: check_queued("trying", [q], spawners, progress), builder, harness
        )
