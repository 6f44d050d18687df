"""The cells of a target's Python functions: where each runs, where else it works, and its reproducer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fp8matrix.core.errors import MachineError, UntestedError
from fp8matrix.core.manifest.bundled import is_bundled
from fp8matrix.core.results.archs import CPU, in_order, number
from fp8matrix.core.results.cases import is_extreme
from fp8matrix.core.results.result import FAILED, Configuration, Evidence, Result, Verdict
from fp8matrix.core.results.variants import parts_of, row_of
from fp8matrix.suites.op import Exchange
from fp8matrix.worker.bindings.functions import FunctionBinding, check_fit
from fp8matrix.worker.bindings.reproducer import reproducer
from fp8matrix.worker.child.compilers import SURVEY
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.processes.process import Outcome
from fp8matrix.worker.run import configurations, second_tries
from fp8matrix.worker.run.pending import PendingResult, Ticket
from fp8matrix.worker.run.queues import Queues
from fp8matrix.worker.targets.selection import Selection, default_archs, stack_evidence

_ACCEPTED = (Verdict.PASS, Verdict.REACHABLE, Verdict.WRONG)
PROBING = "probing"
_CONFIGURATION_S = 3.0  # Each compiles its kernel several times, and so is worth a core of its own.


def _may_be_of_the_architecture(result: Result) -> bool:
    is_named = result.verdict is Verdict.UNREACHABLE and second_tries.asks_for_another_gpu(result)
    return is_named or second_tries.needs_control(result)


class FunctionCells:
    def __init__(self, selection: Selection, machine: Machine, queues: Queues) -> None:
        self._selection, self._machine, self._queues = selection, machine, queues
        self._catalog = selection.target.catalog
        self._tickets: dict[str, dict[str, Ticket]] = {}  # By row, then by architecture.
        self._forms: dict[
            tuple[str, str], list[tuple[FunctionBinding, Ticket]]
        ] = {}  # By row and architecture.
        self._controls: dict[tuple[str, str], list[Ticket]] = {}
        self._surveys: dict[tuple[str, str], Ticket] = {}
        self._further: dict[tuple[str, str], dict[Configuration, Ticket]] = {}
        self._needs: dict[tuple[str, str], str] = {}  # Of the cells that could not be forwarded.
        self._calls: dict[tuple[str, str], list[tuple[FunctionBinding, Ticket]]] = {}

    def _item(self, row: str, arch: str, binding: FunctionBinding, evidence: Evidence) -> Item:
        op, variant = parts_of(row)
        cell = Result(self._selection.target.name, op, arch, evidence, Verdict.REACHABLE, variant=variant)
        return Item(replace(cell, module=binding.file or None, symbol=binding.function), binding)

    def _configured(
        self, row: str, arch: str, binding: FunctionBinding, evidence: Evidence, wanted: Configuration
    ) -> Ticket:
        item = self._item(row, arch, binding, evidence)
        item = replace(item, cell=replace(item.cell, configurations=(wanted,)), probe=wanted is SURVEY)
        return self._queues.add(item, binding.stack)

    def _call(
        self, row: str, arch: str, binding: FunctionBinding, evidence: Evidence, *, probe: bool = False
    ) -> Ticket:
        item = replace(self._item(row, arch, binding, evidence), probe=probe)
        ticket = self._queues.add(item, binding.stack)
        self._calls.setdefault((row, arch), []).append((binding, ticket))
        return ticket

    def _queue(
        self, row: str, arch: str, binding: FunctionBinding, evidence: Evidence, *, probe: bool = False
    ) -> Ticket:
        ticket = self._tickets.setdefault(row, {})[arch] = self._call(
            row, arch, binding, evidence, probe=probe
        )
        return ticket

    def cell(self, blank: Result, binding: FunctionBinding) -> PendingResult:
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
            which = "" if stack.can_forward(arch) else f" of {arch}"
            raise UntestedError(f"It runs only on a GPU{which}, and this machine has none.")
        return PendingResult(blank, self._queue(blank.row, arch, binding, evidence))

    def _results(self, row: str) -> dict[str, Result]:
        return {arch: outcome for arch, outcome in self.outcomes(row).items() if isinstance(outcome, Result)}

    def _accepted_on(self, row: str) -> list[str]:
        seen = (
            arch for arch, result in self._results(row).items() if result.verdict in _ACCEPTED and arch != CPU
        )
        return in_order(seen)

    def outcomes(self, row: str) -> dict[str, Outcome]:
        """By architecture."""
        return {arch: ticket.outcome for arch, ticket in self._tickets.get(row, {}).items()}

    def trial(self, row: str, arch: str, binding: FunctionBinding) -> Ticket | None:
        """Its result has a `fallback` unless the function launches Triton."""
        if self._machine.gpus and self._machine.toolchain_problem:
            return None
        evidence = stack_evidence(binding.stack, self._machine, arch)
        return self._configured(row, arch, binding, evidence, SURVEY) if evidence else None

    def forget(self, row: str) -> None:
        self._tickets.pop(row, None)

    def follow_up(self) -> Iterator[str]:
        """Queues more work, and yields its name whenever that must be done before it can go on."""
        self._build_the_unforwarded()
        yield "building"
        self._second_tries()
        yield PROBING
        tuned = list(self._of_triton())
        for binding, first in tuned:
            if configurations.may_have_some(first):
                survey = self._configured(first.row, first.arch, binding, first.evidence, SURVEY)
                self._surveys[first.row, first.arch] = survey
        yield PROBING
        for binding, first in tuned:
            tickets = self._further[first.row, first.arch] = {
                each: self._configured(first.row, first.arch, binding, first.evidence, each)
                for each in configurations.further(self._surveyed(first))
            }
            for ticket in tickets.values():
                ticket.group.stack = replace(binding.stack, cell_s=_CONFIGURATION_S)
        yield "checking configurations"

    def _build_the_unforwarded(self) -> None:
        """A forwarded cell stops at the first kernel that the GPU cannot run. Its others must build too."""
        for row in self._tickets:
            binding = self._selection.target.functions[row]
            assert isinstance(binding, FunctionBinding)
            for arch, result in self._results(row).items():
                if result.needs and binding.stack.builds:
                    self._needs[row, arch] = result.needs
                    self._queue(row, arch, binding, Evidence.COMPILED)

    def _of_triton(self) -> Iterator[tuple[FunctionBinding, Result]]:
        """The selected cells, each in the form of call that suits it best."""
        for arch, bindings in self._selection.cells.items():
            for row, binding in bindings.items():
                if not isinstance(binding, FunctionBinding) or binding.compiler != "triton":
                    continue
                if result := self._results(row).get(arch):
                    yield self._tried_again(binding, result)

    def _surveyed(self, first: Result) -> Result:
        survey = self._surveys.get((first.row, first.arch))
        if survey and isinstance(found := survey.outcome, Result) and SURVEY not in found.configurations:
            unrun = tuple(replace(each, verdict=None) for each in found.configurations)
            return replace(first, configurations=unrun)
        return first

    def _second_tries(self) -> None:
        """Queues the calls that tell what a failure or a refusal means."""
        target = self._selection.target
        for row in self._tickets:
            binding, results = target.functions[row], self._results(row).values()
            assert isinstance(binding, FunctionBinding)
            for result in results:
                check_fit(result)
            for result in () if is_bundled(target.root) else results:
                if not second_tries.asks_for_another_gpu(result):
                    self._try_again(binding, result)
            if not binding.native_only and any(map(_may_be_of_the_architecture, results)):
                self._probe(row, binding)

    def _try_again(self, binding: FunctionBinding, result: Result) -> None:
        op, arch, evidence = self._catalog[result.op], result.arch, result.evidence
        self._forms[result.row, arch] = [
            (form, self._call(result.row, arch, form, evidence))
            for form in second_tries.other_forms(op, binding, result)
        ]
        if second_tries.needs_control(result):
            self._controls[result.row, arch] = [
                self._control(row_of(other.id, result.variant), arch, form, evidence)
                for other in second_tries.controls(self._catalog, op)
                for form in second_tries.scale_forms(op, binding)
            ]

    def _control(self, row: str, arch: str, binding: FunctionBinding, evidence: Evidence) -> Ticket:
        """The same call made before, if there is one."""
        made = self._calls.get((row, arch), ())
        ticket = next((ticket for each, ticket in made if each == binding), None)
        return ticket or self._call(row, arch, binding, evidence)

    def _probe(self, row: str, binding: FunctionBinding) -> None:
        """Calls it on other architectures, to learn where it works."""
        oldest = min(map(number, self._accepted_on(row)), default=None)
        for arch in default_archs(self._selection.target, self._machine):
            wanted = (
                arch != CPU and arch not in self._tickets[row] and (oldest is None or number(arch) < oldest)
            )
            if wanted and (evidence := stack_evidence(binding.stack, self._machine, arch)):
                self._queue(row, arch, binding, evidence, probe=True)

    def _tried_again(self, binding: FunctionBinding, first: Result) -> tuple[FunctionBinding, Result]:
        forms = ((form, ticket.outcome) for form, ticket in self._forms.get((first.row, first.arch), ()))
        tries = [(binding, first), *((form, got) for form, got in forms if isinstance(got, Result))]
        binding, result = second_tries.best_form(tries)
        if not second_tries.needs_control(result):
            return binding, result

        def works(tickets: Iterable[Ticket]) -> bool:
            outcomes = (ticket.outcome for ticket in tickets)
            return any(isinstance(each, Result) and second_tries.is_called_rightly(each) for each in outcomes)

        by_dtype = works(self._controls.get((result.row, result.arch), ()))
        by_arch = works(self._tickets.get(result.row, {}).values())
        return binding, second_tries.settled(result, by_dtype=by_dtype, by_arch=by_arch)

    def complete(self, result: Result, binding: FunctionBinding) -> Outcome:
        """Adds what other cells and the source can tell."""
        if needs := self._needs.get((result.row, result.arch)):
            if isinstance(built := self._tickets[result.row][result.arch].outcome, str):
                return result  # It takes a GPU to call it, so its first kernel is all that was built.
            result = built
        binding, result = self._tried_again(binding, result)
        if (result := self._surveyed(result)).configurations:
            further = self._further.get((result.row, result.arch), {})
            merged = configurations.merged(result, {each: ticket.outcome for each, ticket in further.items()})
            if isinstance(merged, str):
                return merged
            result = merged
        if result.verdict not in FAILED:
            return result.unforwarded(needs) if needs else result
        if (
            result.verdict is not Verdict.WRONG
            and result.arch != CPU
            and not is_extreme(result.case or "")  # The others may never have run that case.
            and result.arch not in (archs := self._accepted_on(result.row))  # As in another configuration.
            and archs
        ):
            message = f"{result.message.rstrip('.')}. It is accepted on {', '.join(archs)}."
            result = replace(result, exists_on=tuple(archs), message=message)
        # An interop cell brings its own. With a location, the file itself did not load.
        if (
            isinstance((op := self._catalog[result.op]).rule, Exchange)
            or result.location
            or "not_declared" in result.causes
        ):
            return result
        root, seed = self._selection.target.root, self._selection.request.seed
        return replace(
            result, reproducer=reproducer(op.as_called(binding.needs.traits), binding, root, result, seed)
        )
