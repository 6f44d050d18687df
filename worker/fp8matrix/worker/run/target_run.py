"""One target's part of a run: plans its cells, and writes its report."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from fp8matrix.core.errors import MachineError, UntestedError, UsageError, at
from fp8matrix.core.manifest.stacks import STACKS
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.cells import grouped
from fp8matrix.core.results.result import FAILED, Cause, Evidence, Result, Verdict
from fp8matrix.core.results.runs import SUITE_VERSION, Environment, Report, Unreached, Untested
from fp8matrix.core.results.variants import op_of, parts_of
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.own_ops import described
from fp8matrix.worker.bindings.target import Unsupported
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.toolchain import Toolchain
from fp8matrix.worker.child.compilers import LAUNCHES_TRITON
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.machine import Gpu, Machine, package_versions
from fp8matrix.worker.run import triton_found
from fp8matrix.worker.run.function_cells import PROBING, FunctionCells
from fp8matrix.worker.run.kernel_cells import KernelCells
from fp8matrix.worker.run.pairs import with_misfits
from fp8matrix.worker.run.pending import PendingResult
from fp8matrix.worker.run.queues import Queues
from fp8matrix.worker.targets.selection import Binding, Selection, is_promised


class TargetRun:
    def __init__(
        self,
        selection: Selection,
        machine: Machine,
        builder: Callable[[Toolchain], Builder],
        harness: Callable[[Gpu], Path],
    ) -> None:
        self._selection, self._target, self._machine = selection, selection.target, machine
        self.queues = Queues(selection, machine, harness)
        self._functions = FunctionCells(selection, machine, self.queues)
        self._kernels = {
            toolchain: KernelCells(
                replace(selection, cells={arch: selection.cells[arch] for arch in archs}),
                machine,
                builder(toolchain),
                self.queues,
            )
            for toolchain, archs in grouped(selection.cells, machine.toolchain_for).items()
            if toolchain
        }
        self._cells: list[PendingResult] = []
        self._untested: dict[tuple[str, str], list[str]] = {}  # Rows, by architecture and reason.
        self._unreached: tuple[Unreached, ...] = ()
        self._stages = self._follow_up()
        self._references = {
            own.id: self.queues.add(Item(self._blank(own.id, CPU), None), STACKS["numpy"])
            for own in self._target.own_ops
            if any(own.id in map(op_of, bindings) for bindings in selection.cells.values())
        }

    def _blank(self, row: str, arch: str) -> Result:
        op, variant = parts_of(row)
        evidence = Evidence.NATIVE if arch == CPU else Evidence.COMPILED
        return Result(self._target.name, op, arch, evidence, Verdict.REACHABLE, variant=variant)

    def _cell(self, blank: Result, binding: Binding) -> PendingResult:
        usual, toolchain = self._machine.toolchain, self._machine.toolchain_for(blank.arch)
        if self._target.missing:
            raise UntestedError(self._target.missing)
        tried = self._references[blank.op].outcome if blank.op in self._references else None
        if isinstance(tried, Result) and tried.verdict is Verdict.ERROR:
            raise MachineError(tried.message)
        if isinstance(binding, FunctionBinding):
            return self._functions.cell(blank, binding)
        if blank.arch != CPU and usual and not toolchain:
            raise UntestedError(usual.cannot_target(blank.arch))
        if isinstance(binding, Unsupported):
            message, causes = f"The manifest marks it unsupported: {binding.reason}", (Cause.NOT_IMPLEMENTED,)
            return PendingResult(replace(blank, verdict=Verdict.UNREACHABLE, causes=causes, message=message))
        if toolchain is None:
            raise MachineError(self._machine.toolchain_problem)
        return self._kernels[toolchain].cell(blank, binding)

    def _plan(self, row: str, arch: str, binding: Binding) -> None:
        blank = self._blank(row, arch)
        try:
            self._cells.append(self._cell(blank, binding))
        except UntestedError as reason:
            self._untested.setdefault((arch, str(reason)), []).append(row)
        except MachineError as error:
            if isinstance(binding, KernelBinding):
                blank = replace(blank, module=binding.module, symbol=binding.symbol)
            self._cells.append(PendingResult(blank.as_error(str(error))))

    def plan(self) -> None:
        """Waits for the builds, and queues what must run."""
        with at(self._target.manifest):
            for tried in (ticket.outcome for ticket in self._references.values()):
                if isinstance(tried, Result) and tried.verdict in FAILED:
                    raise UsageError(f"`{tried.op}`: {tried.message}")
            self._unreached = tuple({one: None for each in self._kernels.values() for one in each.prepare()})
            for arch, bindings in self._selection.cells.items():
                for row, binding in bindings.items():
                    self._plan(row, arch, binding)
                if not bindings:
                    self._untested[arch, f"`{self._target.name}` has none of these ops on {arch}."] = []

    def _as_triton(self, row: str, binding: FunctionBinding) -> None:
        """Plans a row again. What it did on the host is kept if it worked there, or was asked for."""
        selection, cells = self._selection, self._selection.cells
        archs, on_host = triton_found.archs_for(selection, row), self._functions.outcomes(row).get(CPU)
        dropped = archs if selection.request.archs or triton_found.gave_values(on_host) else [*archs, CPU]
        self._cells = [
            each for each in self._cells if each.known.row != row or each.known.arch not in dropped
        ]
        for place in [place for place, rows in self._untested.items() if row in rows and place[0] in dropped]:
            self._untested[place].remove(row)
            if not self._untested[place]:
                del self._untested[place]
        if CPU in dropped:
            cells.get(CPU, {}).pop(row, None)
        self._functions.forget(row)
        self._target.functions[row] = binding
        for arch in archs:
            cells.setdefault(arch, {})[row] = binding
            self._plan(row, arch, binding)

    def _follow_up(self) -> Iterator[str]:
        selection, trials = self._selection, {}
        rows = dict(triton_found.candidates(selection))
        seen = {row for row in rows if LAUNCHES_TRITON in self._functions.outcomes(row).values()}
        for row, binding in rows.items():
            if row not in seen and triton_found.needs_a_trial(
                selection, row, binding, self._functions.outcomes(row)
            ):
                trials[row] = self._functions.trial(row, triton_found.TRIAL_ARCH, binding)
        yield PROBING
        for row, binding in rows.items():
            if row in seen or triton_found.has_launched(
                trial.outcome if (trial := trials.get(row)) else None
            ):
                self._as_triton(row, binding)
        yield PROBING
        yield from self._functions.follow_up()

    def follow_up(self) -> str | None:
        """Queues what the results so far call for, and names that stage if there was anything."""
        with at(self._target.manifest):
            groups = self.queues.groups.values()
            waiting = (stage for stage in self._stages for g in groups if len(g.outcomes) < len(g.items))
            return next(waiting, None)

    def _environment(self, results: Iterable[Result]) -> Environment:
        groups = self.queues.groups.values()
        installed = package_versions(name for group in groups for name in group.stack.packages)
        used = {arch: toolchain for toolchain, each in self._kernels.items() for arch in each.archs}
        compiler = " / ".join(dict.fromkeys(toolchain.version for toolchain in used.values())) or None
        cuda = {arch: toolchain.cuda for arch, toolchain in used.items()}
        seed, packages = self._selection.request.seed, installed | self._target.packages
        environment = Environment(SUITE_VERSION, seed, compiler=compiler, packages=packages, cuda=cuda)
        lacking = (self._machine.gpu_for(result.arch) for result in results if result.needs)
        if gpu := next(filter(None, chain((group.gpu for group in groups), lacking)), None):
            return replace(environment, gpu=gpu.name, gpu_arch=gpu.arch, gpu_uuid=gpu.uuid, driver=gpu.driver)
        return environment

    def _with_its_gpu(self, result: Result) -> Result:
        """Names the GPU that ran it, or says why that one could not."""
        if not (gpu := self._machine.gpu_for(result.arch)):
            return result
        if result.evidence is not Evidence.COMPILED:
            return replace(result, gpu=gpu.name, gpu_arch=gpu.arch)
        if not result.needs or result.verdict is not Verdict.REACHABLE:
            return replace(result, needs=None)
        said = f"It was built, and not forwarded to {gpu.name} ({gpu.arch}): it needs {result.needs}."
        if self._selection.request.min_evidence is not Evidence.COMPILED:
            return result.as_error(f"{said} Run it on a GPU of {result.arch}, or lower --min-evidence.")
        return replace(result, message=f"{said} {result.message}".strip())

    def report(self) -> Report:
        for group in self.queues.groups.values():
            self.queues.earlier.keep(group)
        results, target, cells = [], self._target, self._selection.cells
        promised = cache(partial(is_promised, target, self._machine))
        outcomes = [cell.outcome() for cell in self._cells]
        # An op at a time, since its reproducers on every architecture share their cases.
        for position, cell in sorted(enumerate(self._cells), key=lambda each: each[1].known.op):
            binding = cells[cell.known.arch][cell.known.row]
            if isinstance(outcome := outcomes[position], Result) and isinstance(binding, FunctionBinding):
                outcomes[position] = self._functions.complete(outcome, binding)
        for cell, outcome in zip(self._cells, outcomes, strict=True):
            if isinstance(outcome, Result):
                is_owed = Cause.NO_IMAGE in outcome.causes and promised(outcome.arch)
                results.append(self._with_its_gpu(replace(outcome, promised=True) if is_owed else outcome))
            else:
                self._untested.setdefault((cell.known.arch, outcome), []).append(cell.known.row)
        untested = tuple(
            Untested(arch, reason, () if len(ops) == len(cells[arch]) else tuple(ops))
            for (arch, reason), ops in self._untested.items()
        )
        warned = (
            r.message
            for r in results
            if r.verdict is Verdict.REACHABLE and r.evidence is Evidence.COMPILED and not r.needs
        )
        notes = (
            tuple(dict.fromkeys(filter(None, warned)))
            if cells
            else (f"`{target.name}` has none of these ops.",)
        )
        if reused := sorted(self.queues.earlier.reused):
            names = ", ".join(f"`{module}`" for module in reused)
            notes += (f"Kernels of {names} that passed on this GPU with the same code were not run again.",)
        results = list(with_misfits(target, results))
        found = (tuple(results), untested, self._unreached, notes, target.agrees_with, not target.missing)
        own_ops = {own.id: described(own) for own in target.own_ops}
        return Report(target.name, target.version, self._environment(results), *found, own_ops)
