"""The cells of a target's Python functions: where each runs, where else it works, and its reproducer."""

import re
from dataclasses import replace

from fp8matrix.core.archs import CPU, in_order, number
from fp8matrix.core.errors import MachineError, UntestedError
from fp8matrix.core.results import Evidence, Result, Verdict
from fp8matrix.suites.catalog import OPS
from fp8matrix.worker.cell import Cell, Ticket
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.kernelset.target import FunctionBinding
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.probes import Probes
from fp8matrix.worker.queues import Queues
from fp8matrix.worker.reproducer.script import reproducer
from fp8matrix.worker.selection import Selection, default_archs, stack_evidence

_ABOUT_THE_ARCHITECTURE = re.compile(r"architecture|capability|natively|sm_?\d\d", re.IGNORECASE)
_ACCEPTED = (Verdict.PASS, Verdict.REACHABLE, Verdict.WRONG)


class FunctionCells:
    def __init__(self, selection: Selection, machine: Machine, queues: Queues) -> None:
        self._selection, self._machine, self._queues = selection, machine, queues
        self._tickets: dict[str, dict[str, Ticket]] = {}  # By op, then by architecture.
        self._probes = Probes(selection.target, machine)
        self._probed: list[tuple[str, str]] = []  # Ops and architectures.
        self._remembered: dict[str, list[str]] = {}  # By op, where an earlier run's probe was accepted.

    def _queue(
        self, blank: Result, binding: FunctionBinding, evidence: Evidence, *, probe: bool = False
    ) -> Ticket:
        cell = replace(blank, evidence=evidence, module=binding.file, symbol=binding.function)
        ticket = self._queues.add(Item(cell, binding, probe=probe), binding.stack)
        self._tickets.setdefault(cell.op, {})[cell.arch] = ticket
        return ticket

    def cell(self, blank: Result, binding: FunctionBinding) -> Cell:
        arch, stack, machine = blank.arch, binding.stack, self._machine
        if arch != CPU and machine.gpu_for(arch) and machine.toolchain_problem:
            raise MachineError(machine.toolchain_problem)  # The checker's own kernels need it.
        evidence = stack_evidence(stack, machine, arch)
        if binding.native_only and evidence is not Evidence.NATIVE:
            self._queues.demand(None, arch)
            raise UntestedError(
                f"Its work is done by {binding.native_only}, which runs only on the real GPU."
            )
        self._queues.demand(evidence, arch)
        if evidence is None:
            newer = " or newer" if stack.can_forward(arch) else ""
            raise UntestedError(f"It runs only on a GPU of {arch}{newer}, and this machine has none.")
        return Cell(blank, self._queue(blank, binding, evidence))

    def _results(self, op: str) -> dict[str, Result]:
        outcomes = {arch: ticket.outcome for arch, ticket in self._tickets.get(op, {}).items() if arch != CPU}
        return {arch: outcome for arch, outcome in outcomes.items() if isinstance(outcome, Result)}

    def _accepted_on(self, op: str) -> list[str]:
        seen = (arch for arch, result in self._results(op).items() if result.verdict in _ACCEPTED)
        return in_order((*seen, *self._remembered.get(op, ())))

    def probe(self) -> None:
        """Where an op is refused for its architecture, queues a call on others to learn where it works."""
        target = self._selection.target
        for op, tickets in self._tickets.items():
            binding, refusals = target.functions[op], self._results(op).values()
            assert isinstance(binding, FunctionBinding)
            if binding.native_only or not any(
                r.verdict is Verdict.UNREACHABLE and _ABOUT_THE_ARCHITECTURE.search(r.message)
                for r in refusals
            ):
                continue
            oldest = min(map(number, self._accepted_on(op)), default=None)
            for arch in default_archs(target, self._machine):
                wanted = arch != CPU and arch not in tickets and (oldest is None or number(arch) < oldest)
                if wanted and (evidence := stack_evidence(binding.stack, self._machine, arch)):
                    self._probe(Result(target.name, op, arch, evidence, Verdict.REACHABLE), binding)

    def _probe(self, blank: Result, binding: FunctionBinding) -> None:
        if (accepted := self._probes.answer(blank.op, blank.arch)) is None:
            self._queue(blank, binding, blank.evidence, probe=True)
            self._probed.append((blank.op, blank.arch))
        elif accepted:
            self._remembered.setdefault(blank.op, []).append(blank.arch)

    def remember_probes(self) -> None:
        """An error or a crash may not come again."""
        for op, arch in self._probed:
            result = self._results(op).get(arch)
            if result is None or result.verdict not in (Verdict.ERROR, Verdict.CRASHED):
                self._probes.keep(op, arch, result is not None and result.verdict in _ACCEPTED)

    def complete(self, result: Result) -> Result:
        """Adds what other cells and the source can tell."""
        binding = self._selection.cells[result.arch][result.op]
        if not isinstance(binding, FunctionBinding) or result.verdict in (
            Verdict.PASS,
            Verdict.REACHABLE,
            Verdict.ERROR,
        ):
            return result
        if (
            result.verdict is not Verdict.WRONG
            and result.arch != CPU
            and (archs := self._accepted_on(result.op))
        ):
            message = f"{result.message.rstrip('.')}. It is accepted on {', '.join(archs)}."
            result = replace(result, exists_on=tuple(archs), message=message)
        # An interop cell brings its own. With a location, the file itself did not load.
        if (op := OPS[result.op]).suite == "interop" or result.location or "not_declared" in result.causes:
            return result
        root, seed = self._selection.target.root, self._selection.request.seed
        return replace(
            result, reproducer=reproducer(op.as_called(binding.needs.traits), binding, root, result, seed)
        )
