"""The cells of a target's CUDA kernels and launchers: what the builds say of each, and what must run."""

from contextlib import suppress
from dataclasses import replace

from fp8matrix.core.errors import MachineError
from fp8matrix.core.manifest.stacks import CUDA
from fp8matrix.core.results.forwarding import shared_bytes
from fp8matrix.core.results.result import Evidence, Result, Verdict
from fp8matrix.core.results.runs import Unreached
from fp8matrix.worker.bindings.kernels import KernelBinding, LauncherBinding
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.record import Runnable
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.diagnosis.diagnose import diagnose
from fp8matrix.worker.diagnosis.search import Search
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.run.launcher_cells import LauncherCells
from fp8matrix.worker.run.pending import PendingResult, Ticket
from fp8matrix.worker.run.queues import Queues
from fp8matrix.worker.targets.selection import Selection


class KernelCells:
    def __init__(self, selection: Selection, machine: Machine, builder: Builder, queues: Queues) -> None:
        """Starts the builds."""
        self._whole, self._machine, self._builder, self._queues = selection.whole, machine, builder, queues
        self._catalog = selection.target.catalog
        self._forwarded: dict[tuple[object, ...], Ticket] = {}
        wanted = [
            (binding, arch)
            for arch, bindings in selection.cells.items()
            for binding in bindings.values()
            if isinstance(binding, KernelBinding) and arch in builder.toolchain.archs
        ]
        self._modules = list(dict.fromkeys((binding.module, arch) for binding, arch in wanted))
        self._wanted = [each for each in wanted if not isinstance(each[0], LauncherBinding)]
        self.archs = list(dict.fromkeys(arch for _, arch in self._modules))
        self._search = Search(selection.target, builder, self.archs)
        self._search.start({module for module, _ in self._modules}, self.archs)
        launchers = [(binding, arch) for binding, arch in wanted if isinstance(binding, LauncherBinding)]
        self._launchers = LauncherCells(selection.target, launchers, machine, builder, self._search, queues)

    def prepare(self) -> tuple[Unreached, ...]:
        """Waits for the builds, and starts those that follow from them."""
        with suppress(MachineError):  # Each cell that it touches meets it again, and reports it.
            self._launchers.prepare()
            for module, arch in dict.fromkeys((binding.module, arch) for binding, arch in self._wanted):
                if gpu := self._machine.gpu_for(arch):
                    self._builder.image(self._search.build(module, arch), arch, gpu.arch)
            self._search.prepare(self._wanted)
            if self._whole:
                return self._search.unreached(self.archs, self._launchers.launched())
        return ()

    def _evidence(self, module: str, arch: str) -> Evidence:
        evidence = self._machine.evidence_for(arch) or Evidence.COMPILED
        runs = evidence is Evidence.NATIVE or self._search.build(module, arch).has_ptx
        return evidence if runs else Evidence.COMPILED

    def _image(self, module: str, arch: str) -> Runnable:
        gpu = self._machine.gpu_for(arch)
        if gpu is None or self._evidence(module, arch) is Evidence.COMPILED:
            return Runnable(None)
        return self._builder.image(self._search.build(module, arch), arch, gpu.arch).result()

    def _queue(self, blank: Result, module: str, symbol: str, to_run: KernelBinding | None) -> Ticket | None:
        image, evidence = self._image(module, blank.arch), self._evidence(module, blank.arch)
        if image.file is None or symbol in image.needs:
            return None
        item = Item(replace(blank, evidence=evidence), to_run, image.file, symbol)
        if not (image.code and to_run and to_run.signature and evidence is Evidence.FORWARDED):
            return self._queues.add(item, CUDA)
        # Architectures that were given the very same code, and would launch it alike, share one run.
        geometry = to_run.signature.geometry
        limit = shared_bytes(blank.arch) if geometry and geometry.shared_bytes else None
        run = blank.row, symbol, image.code, limit, self._machine.gpu_for(blank.arch)
        if run not in self._forwarded:
            self._forwarded[run] = self._queues.add(item, CUDA)
        return self._forwarded[run]

    def cell(self, blank: Result, binding: KernelBinding) -> PendingResult:
        if isinstance(binding, LauncherBinding):
            return self._launchers.cell(blank, binding, self._evidence(binding.module, blank.arch))
        diagnosis = diagnose(blank, self._catalog.get(blank.op), binding, self._search)
        cell = PendingResult(diagnosis.result, unrun=diagnosis.empty)
        named = replace(blank, module=binding.module, symbol=binding.symbol)
        if (found := diagnosis.runnable) and binding.signature:
            if cell.known.verdict is Verdict.REACHABLE and not cell.unrun:
                self._queues.demand(self._evidence(found.module, blank.arch), blank.arch)
            cell.run = self._queue(named, found.module, found.symbol, binding)
            if needs := self._image(found.module, blank.arch).needs.get(found.symbol):
                cell.known = cell.known.unforwarded(needs)
        if diagnosis.absent:
            cell.look_up = self._queue(named, binding.module, binding.symbol, None)
        return cell
