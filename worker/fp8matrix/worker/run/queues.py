"""Sorts one target's work into groups that may share a process."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fp8matrix.core.errors import MachineError
from fp8matrix.core.manifest.stacks import CUDA, Stack
from fp8matrix.core.results.archs import CPU, number
from fp8matrix.core.results.result import Depth, Evidence
from fp8matrix.suites.check.grade import Options
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.child.messages import Device, Item, Setup
from fp8matrix.worker.machine import Gpu, Machine
from fp8matrix.worker.processes.pool import Group
from fp8matrix.worker.processes.process import LONG_CASE_FACTOR
from fp8matrix.worker.processes.spawner import compiler_caches
from fp8matrix.worker.run.earlier import Earlier
from fp8matrix.worker.run.pending import Ticket
from fp8matrix.worker.targets.selection import Selection, stack_evidence


class Queues:
    def __init__(self, selection: Selection, machine: Machine, harness: Callable[[Gpu], Path]) -> None:
        self._request, self._target = selection.request, selection.target
        self._cells, self._machine, self._harness = selection.cells, machine, harness
        self.groups: dict[tuple[str, Stack, Evidence], Group] = {}
        self.earlier = Earlier(selection)

    def _gpu(self, evidence: Evidence, arch: str) -> Gpu | None:
        return None if evidence is Evidence.COMPILED else self._machine.gpu_for(arch)

    def foreseen(self) -> Iterator[tuple[Stack, Gpu | None]]:
        """What is likely to run where. It is known before anything is built."""
        for arch, bindings in () if self._target.missing else self._cells.items():
            has_kernels = any(isinstance(binding, KernelBinding) for binding in bindings.values())
            if has_kernels and (gpu := self._machine.gpu_for(arch)):
                yield CUDA, gpu
            for stack in {each.stack for each in bindings.values() if isinstance(each, FunctionBinding)}:
                if evidence := stack_evidence(stack, self._machine, arch):
                    yield stack, (gpu := self._gpu(evidence, arch))
                    if stack.builds and gpu and number(gpu.arch) < number(arch):
                        yield stack, None  # What an older GPU cannot run is built.

    def demand(self, evidence: Evidence | None, arch: str) -> None:
        """A cell that could have been run, or had to be, is not passed off as merely built."""
        if self._machine.driver_problem and arch != CPU:
            raise MachineError(self._machine.driver_problem)
        if evidence and evidence.strength < (least := self._request.min_evidence).strength:
            other = "" if least is Evidence.NATIVE else " or another that its PTX forwards to"
            advice = self._machine.old_driver or "Run there, or lower --min-evidence."
            raise MachineError(
                f"{least.capitalize()} evidence needs a GPU of {arch}{other}, and its driver. {advice}"
            )

    def add(self, item: Item, stack: Stack) -> Ticket:
        request, arch, evidence = self._request, item.cell.arch, item.cell.evidence
        if (key := (arch, stack, evidence)) not in self.groups:
            gpu = self._gpu(evidence, arch)
            depth = (
                Depth.QUICK
                if evidence is Evidence.COMPILED
                else request.depth or (Depth.FULL if gpu else Depth.QUICK)
            )
            longest_s = request.timeout_s * stack.patience * LONG_CASE_FACTOR / 4
            options = Options(depth, request.seed, request.large, self._target.declared, longest_s)
            device = Device(gpu.index, self._harness(gpu)) if gpu else None
            caches = compiler_caches(arch, gpu)
            setup = Setup(
                self._target.root, arch, evidence, stack.name, options, device, caches, self._target.own_ops
            )
            self.groups[key] = Group(setup, stack, gpu, request.timeout_s)
        group = self.groups[key]
        if known := self.earlier.of(item, group):
            return Ticket(group, known)
        group.items.append(item)
        return Ticket(group, len(group.items) - 1)
