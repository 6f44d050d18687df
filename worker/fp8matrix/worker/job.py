"""One target's cells: what builds can say of each, what must run, and the two put together."""

from collections.abc import Callable
from contextlib import suppress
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
from fp8matrix.worker.diagnosis.diagnose import diagnose
from fp8matrix.worker.diagnosis.search import Search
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
            message=f"{known.message} Once it is reached, {outcome or f'it fails. {ran.message}'}",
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
        self.groups: dict[tuple[str, str | None], Group] = {}
        self._kernels = [
            (binding, arch)
            for arch, bindings in selection.cells.items()
            for binding in bindings.values()
            if isinstance(binding, KernelBinding) and builder and arch in builder.toolchain.archs
        ]
        self._modules = list(dict.fromkeys((binding.module, arch) for binding, arch in self._kernels))
        self._built = list(dict.fromkeys(arch for _, arch in self._modules))
        self._search = Search(self._target, builder, self._built) if builder else None
        if self._search:
            self._search.start({module for module, _ in self._modules}, self._built)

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

    def _evidence(self, search: Search, module: str, arch: str) -> Evidence:
        evidence = self._machine.evidence_for(arch) or Evidence.COMPILED
        return (
            evidence
            if evidence is Evidence.NATIVE or search.build(module, arch).has_ptx
            else Evidence.COMPILED
        )

    def _demand(self, evidence: Evidence, arch: str) -> None:
        """A cell that could have been run, or had to be, is not passed off as merely built."""
        if self._machine.driver_problem:
            raise MachineError(self._machine.driver_problem)
        if evidence.strength < (least := self._request.min_evidence).strength:
            newer = "" if least is Evidence.NATIVE else " or a newer one that its PTX forwards to"
            raise MachineError(
                f"{least.capitalize()} evidence needs a GPU of {arch}{newer}, and its driver. "
                "Run there, or lower --min-evidence."
            )

    def _kernel(self, blank: Result, binding: KernelBinding, builder: Builder, search: Search) -> _Cell:
        diagnosis, arch = diagnose(blank, binding, search), blank.arch
        cell, gpu = _Cell(diagnosis.result), self._machine.gpu_for(arch)

        def queue(module: str, symbol: str, to_run: KernelBinding | None) -> Ticket | None:
            if gpu is None or (evidence := self._evidence(search, module, arch)) is Evidence.COMPILED:
                return None
            image = builder.image(search.build(module, arch), arch, gpu.arch).result()
            named = replace(blank, evidence=evidence, module=binding.module, symbol=binding.symbol)
            return self._queue(Item(named, to_run, image, symbol), gpu)

        if (found := diagnosis.runnable) and binding.signature:
            if cell.known.verdict is Verdict.REACHABLE:
                self._demand(self._evidence(search, found.module, arch), arch)
            cell.run = queue(found.module, found.symbol, binding)
        if diagnosis.absent:
            cell.look_up = queue(binding.module, binding.symbol, None)
        return cell

    def _function(self, blank: Result, binding: FunctionBinding) -> _Cell | None:
        gpu = self._machine.gpu_for(blank.arch)
        if blank.arch != CPU and (gpu is None or number(gpu.arch) != number(blank.arch)):
            self._untested[blank.arch] = (
                f"Python functions need a GPU of {blank.arch}, and this machine has none."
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
                message, causes = (
                    f"The manifest marks it unsupported: {binding.reason}",
                    (Cause.NOT_IMPLEMENTED,),
                )
                return _Cell(replace(blank, verdict=Verdict.UNREACHABLE, causes=causes, message=message))
            if self._builder is None or self._search is None:
                raise MachineError(self._machine.toolchain_problem)
            return self._kernel(blank, binding, self._builder, self._search)
        except MachineError as error:
            summary, _, rest = str(error).partition("\n")
            return _Cell(replace(blank, verdict=Verdict.ERROR, message=summary, error=rest or None))

    def _prepare(self, builder: Builder, search: Search) -> None:
        for module, arch in self._modules:
            if gpu := self._machine.gpu_for(arch):
                builder.image(search.build(module, arch), arch, gpu.arch)
        search.prepare(self._kernels)
        if self._selection.whole:
            self._unreached = search.unreached(self._built)

    def plan(self) -> None:
        """Waits for the builds, and fills `groups` with what must run."""
        with at(self._target.manifest):
            if self._builder and self._search:
                with suppress(MachineError):  # Each cell that it touches meets it again, and reports it.
                    self._prepare(self._builder, self._search)
            for arch, bindings in self._selection.cells.items():
                self._cells += filter(
                    None, (self._cell(op, arch, binding) for op, binding in bindings.items())
                )
                if not bindings:
                    self._untested[arch] = f"`{self._target.name}` has none of these ops on {arch}."

    def _environment(self) -> Environment:
        libraries = {group.library for group in self.groups.values()} - {None, "cupy"}
        names = {"fp8matrix", *filter(None, libraries), *(["ml_dtypes"] if "numpy" in libraries else [])}
        installed = {
            name: found.version for name in sorted(names) for found in metadata.distributions(name=name)
        }
        compiler = self._builder.toolchain.version if self._builder and self._built else None
        environment = Environment(
            SUITE_VERSION, self._request.seed, compiler=compiler, packages=installed | self._target.packages
        )
        if gpu := next((group.gpu for group in self.groups.values() if group.gpu), None):
            return replace(environment, gpu=gpu.name, gpu_arch=gpu.arch, gpu_uuid=gpu.uuid, driver=gpu.driver)
        return environment

    def report(self) -> Report:
        return Report(
            self._target.name,
            self._target.version,
            self._environment(),
            tuple(cell.result() for cell in self._cells),
            tuple(Untested(arch, reason) for arch, reason in self._untested.items()),
            self._unreached,
            () if self._selection.cells else (f"`{self._target.name}` has none of these ops.",),
        )
