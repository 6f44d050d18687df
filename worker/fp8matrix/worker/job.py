"""One target's cells: what builds can say of each, what must run, and the two put together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from fp8matrix.core.archs import CPU, number
from fp8matrix.core.errors import MachineError
from fp8matrix.core.results import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.runs import SUITE_VERSION, Environment, Report, Unreached, Untested
from fp8matrix.suites.check import Options
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.diagnosis.lookup import Diagnosis, Lookup
from fp8matrix.worker.kernelset.bind import at
from fp8matrix.worker.kernelset.target import FunctionBinding, KernelBinding, Unsupported
from fp8matrix.worker.machine import Gpu, Machine
from fp8matrix.worker.pool import Group
from fp8matrix.worker.selection import Binding, Selection

Ticket = tuple[Group, int]


@dataclass
class _Cell:
    known: Result  # Before anything runs.
    run: Ticket | None = None
    look_up: Ticket | None = None

    def result(self) -> Result:
        ran, looked = (
            ticket[0].results[ticket[1]] if ticket else None for ticket in (self.run, self.look_up)
        )
        known = self.known
        if known.verdict is Verdict.REACHABLE:
            return ran or known
        if looked and looked.verdict is not Verdict.ERROR:
            known = replace(known, evidence=looked.evidence, error=looked.error)
        if ran is None:
            return known
        if ran.verdict is Verdict.ERROR:
            return replace(known, message=f"{known.message} The near miss could not be run: {ran.message}")
        outcome = {Verdict.PASS: "it passes.", Verdict.REACHABLE: "it resolves."}.get(ran.verdict)
        return replace(
            ran,
            verdict=known.verdict,
            causes=known.causes,
            message=f"{known.message} Once it is reached, {outcome or f'it fails: {ran.message}'}",
            error="\n".join(filter(None, (known.error, ran.error))),
            near_miss=known.near_miss,
            if_renamed=ran.verdict,
            if_renamed_causes=ran.causes,
        )


class Job:
    def __init__(
        self, selection: Selection, machine: Machine, builder: Builder | None, harness: Callable[[Gpu], Path]
    ) -> None:
        self._selection, self._machine, self._builder, self._harness = selection, machine, builder, harness
        self._request, self._target = selection.request, selection.target
        self._cells: list[_Cell] = []
        self._untested: dict[str, str] = {}
        self._unreached: tuple[Unreached, ...] = ()
        self._notes: list[str] = []
        self.groups: dict[tuple[str, str | None], Group] = {}
        targetable = builder.toolchain.archs if builder else ()
        self._built = [
            arch
            for arch, cells in selection.cells.items()
            if arch in targetable and any(isinstance(b, KernelBinding) for b in cells.values())
        ]
        self._lookup = Lookup(self._target, builder, self._built) if builder else None
        if builder:
            named = {
                b.module
                for arch in self._built
                for b in selection.cells[arch].values()
                if isinstance(b, KernelBinding)
            }
            builder.start(
                (m for m in self._target.modules.values() if selection.whole or m.name in named), self._built
            )

    def _queue(self, item: Item, gpu: Gpu | None, library: str | None = None) -> Ticket:
        request, arch = self._request, item.cell.arch
        if (arch, library) not in self.groups:
            depth = request.depth or (Depth.FULL if gpu else Depth.QUICK)
            options = Options(depth, request.seed, request.large, self._target.declared)
            harness = self._harness(gpu) if gpu else None
            self.groups[arch, library] = Group(
                self._target.root, arch, gpu, harness, options, request.timeout_s, library
            )
        group = self.groups[arch, library]
        group.items.append(item)
        return group, len(group.items) - 1

    def _too_weak(self, cell: Result) -> MachineError:
        least = self._request.min_evidence
        needed = f"a GPU of {cell.arch}" + (
            "" if least is Evidence.NATIVE else ", or a newer one that its code forwards to"
        )
        return MachineError(
            f"`{least}` evidence needs {needed}, with its driver. Run there, or lower --min-evidence."
        )

    def _kernel(self, diagnosis: Diagnosis, binding: KernelBinding) -> _Cell:
        assert self._builder and self._lookup
        known, found = diagnosis.result, diagnosis.runnable
        cell, gpu = _Cell(known), self._machine.gpu_for(known.arch)
        evidence = self._machine.evidence_for(known.arch) or Evidence.COMPILED
        blank = Result(
            known.target,
            known.op,
            known.arch,
            evidence,
            Verdict.REACHABLE,
            module=known.module,
            symbol=known.symbol,
        )

        def queue(module: str, symbol: str, to_run: KernelBinding | None) -> Ticket | None:
            assert self._builder and self._lookup
            build = self._lookup.build(module, known.arch)
            if gpu is None or not (build.has_ptx or evidence is Evidence.NATIVE):
                return None
            return self._queue(
                Item(blank, to_run, self._builder.image(build, known.arch, gpu.arch), symbol), gpu
            )

        runs = found is not None and binding.signature is not None
        if runs and known.verdict is Verdict.REACHABLE:
            if self._machine.driver_problem:
                raise MachineError(self._machine.driver_problem)
            forwards = self._lookup.build(binding.module, known.arch).has_ptx or evidence is Evidence.NATIVE
            if (evidence if forwards else Evidence.COMPILED).strength < self._request.min_evidence.strength:
                raise self._too_weak(known)
        if found and runs:
            cell.run = queue(found.module, found.symbol, binding)
        if diagnosis.absent:
            cell.look_up = queue(binding.module, binding.symbol, None)
        return cell

    def _function(self, blank: Result, binding: FunctionBinding) -> _Cell | None:
        gpu = self._machine.gpu_for(blank.arch)
        if blank.arch != CPU and (gpu is None or number(gpu.arch) != number(blank.arch)):
            self._untested[blank.arch] = (
                f"Python functions run only on a GPU of {blank.arch}, and this machine has none."
            )
            return None
        blank = replace(blank, evidence=Evidence.NATIVE, module=binding.file, symbol=binding.function)
        return _Cell(blank, self._queue(Item(blank, binding), gpu, binding.arrays))

    def _cell(self, op: str, arch: str, binding: Binding) -> _Cell | None:
        evidence = Evidence.NATIVE if arch == CPU else Evidence.COMPILED
        blank = Result(self._target.name, op, arch, evidence, Verdict.REACHABLE)
        try:
            if isinstance(binding, FunctionBinding):
                return self._function(blank, binding)
            if arch != CPU and self._builder and arch not in self._builder.toolchain.archs:
                self._untested[arch] = self._builder.toolchain.cannot_target(arch)
                return None
            if isinstance(binding, Unsupported):
                message = f"The manifest marks it unsupported: {binding.reason}"
                return _Cell(
                    replace(
                        blank, verdict=Verdict.UNREACHABLE, causes=(Cause.NOT_IMPLEMENTED,), message=message
                    )
                )
            if self._lookup is None:
                raise MachineError(self._machine.toolchain_problem)
            return self._kernel(self._lookup.diagnose(op, binding, arch), binding)
        except MachineError as error:
            summary, _, rest = str(error).partition("\n")
            return _Cell(replace(blank, verdict=Verdict.ERROR, message=summary, error=rest or None))

    def plan(self) -> None:
        """Waits for the builds, and fills `groups` with what must run."""
        selection = self._selection
        with at(self._target.root / "fp8matrix.toml"):
            self._prepare()
            for arch, bindings in selection.cells.items():
                self._cells += filter(
                    None, (self._cell(op, arch, binding) for op, binding in bindings.items())
                )
                if not bindings:
                    self._untested[arch] = f"`{self._target.name}` has none of these ops on {arch}."
        if not selection.cells:
            self._notes.append(f"`{self._target.name}` has none of these ops.")

    def _prepare(self) -> None:
        if not self._lookup or not self._builder:
            return
        cells = self._selection.cells
        wanted = [
            (b, arch) for arch in self._built for b in cells[arch].values() if isinstance(b, KernelBinding)
        ]
        try:
            for module, arch in dict.fromkeys((binding.module, arch) for binding, arch in wanted):
                if gpu := self._machine.gpu_for(arch):
                    self._builder.start_image(self._lookup.build(module, arch), arch, gpu.arch)
            self._lookup.prepare(wanted)
            if self._selection.whole:
                self._unreached = self._lookup.unreached(self._built)
                self._note_unused_failures({binding.module for binding, _ in wanted})
        except MachineError:
            pass  # Each cell that it touches meets it again, and reports it.

    def _note_unused_failures(self, used: set[str]) -> None:
        assert self._lookup
        failing: dict[str, list[str]] = {}
        for module in sorted(self._target.modules.keys() - used):
            for arch in self._built:
                if self._lookup.build(module, arch).error:
                    failing.setdefault(arch, []).append(module)
        for arch, modules in failing.items():
            self._notes.append(
                f"Modules that no op uses, and that do not compile for {arch}: {', '.join(modules)}."
            )

    def report(self) -> Report:
        gpu = next((group.gpu for group in self.groups.values() if group.gpu), None)
        libraries = {group.library for group in self.groups.values()} - {None, "cupy"}
        names = {"fp8matrix", *filter(None, libraries), *(["ml_dtypes"] if "numpy" in libraries else [])}
        installed = {
            name: found.version for name in sorted(names) for found in metadata.distributions(name=name)
        }
        environment = Environment(
            SUITE_VERSION,
            self._request.seed,
            compiler=self._builder.toolchain.version if self._builder and self._built else None,
            packages=installed | self._target.packages,
        )
        if gpu:
            environment = replace(
                environment, gpu=gpu.name, gpu_arch=gpu.arch, gpu_uuid=gpu.uuid, driver=gpu.driver
            )
        return Report(
            self._target.name,
            self._target.version,
            environment,
            tuple(cell.result() for cell in self._cells),
            tuple(Untested(arch, reason) for arch, reason in self._untested.items()),
            self._unreached,
            tuple(self._notes),
        )
