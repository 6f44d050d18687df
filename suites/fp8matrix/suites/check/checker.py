"""The checker. It poisons an op's outputs, runs its cases between fences, and repeats what is in doubt."""

from dataclasses import replace

import numpy as np

from fp8matrix.core.errors import UntestedError
from fp8matrix.core.results.cases import LARGE
from fp8matrix.core.results.result import Depth, Result, Verdict
from fp8matrix.suites.check.calls import Calls, refused
from fp8matrix.suites.check.computed import ComputedGrader
from fp8matrix.suites.check.edges import Edges
from fp8matrix.suites.check.fault import Fault, as_wrong, others_pass, strayed
from fp8matrix.suites.check.grade import Grade, Grader, Options
from fp8matrix.suites.check.outputs import Ran, run_batch
from fp8matrix.suites.check.sizes import Sizes
from fp8matrix.suites.check.subject import Asks, Callee, Memory, UnsupportedError
from fp8matrix.suites.check.table import TableGrader
from fp8matrix.suites.op import Computed, Op


def reach(op: Op, callee: Callee, memory: Memory, seed: int, cell: Result, *, first_only: bool) -> Result:
    """Calls an op on one case of each layout and judges no values, to learn whether it is accepted."""
    batch = op.plan(callee.traits, seed).batch
    memory.reserve(len(batch.buffer))
    memory.write(0, batch.buffer)
    layouts = {
        tuple((v.shape, v.strides) for v in case.views.values()): case for case in reversed(batch.cases)
    }
    call = Calls(callee)
    try:
        for case in (case for case in batch.cases if case in layouts.values() and case.numel):
            try:
                if call(case) and first_only:
                    break
            except UntestedError:
                if not call.accepted:
                    raise
        call.raise_if_all_refused()
    except UnsupportedError as limit:
        return refused(cell, limit)
    return cell


class Check:
    def __init__(self, op: Op, callee: Callee, memory: Memory, options: Options) -> None:
        self._op, self._memory, self._options, self._call = (
            op,
            memory,
            options,
            Calls(callee, options.without),
        )
        is_small = isinstance(op.rule, Computed) and options.depth is Depth.QUICK
        self._plan = op.plan(replace(callee.traits, small=is_small), options.seed)
        self._steps: Asks[Result] | None = None

    def _grader(self, cell: Result) -> Grader:
        if isinstance(rule := self._op.rule, Computed):
            return ComputedGrader(self._op, rule, self._plan, self._call, self._options, cell.evidence)
        return TableGrader(self._op, self._plan, self._call, self._options, self._memory)

    def _extremes(self, passed: Result, ran: Ran, grade: Grade) -> Asks[Result]:
        op, memory, call, options = self._op, self._memory, self._call, self._options
        Edges(op, memory, call).run(self._plan.batch, ran.cases, one_by_one=options.careful)
        result = yield from Sizes(op, memory, call, grade, options).run(self._plan, passed)
        if options.without and result.verdict is Verdict.PASS:
            return replace(result, message=others_pass(call.judged))
        return result

    def _check(self, cell: Result) -> Asks[Result]:
        op, batch, call, grader = self._op, self._plan.batch, self._call, self._grader(cell)
        first = run_batch(op, batch, grader.poisons(second=False), self._memory, call)
        call.raise_if_all_refused()
        if not first.cases:
            return call.unchecked(cell)

        def again(*, second: bool) -> Ran:
            taken, poisons = set(first.cases), grader.poisons(second=second)
            return run_batch(op, batch, poisons, self._memory, lambda case: case in taken and call(case))

        # An output is unwritten only if it keeps two poisons. After a refusal, what ran must still run.
        unwritten = {name: output.still_poison for name, output in first.outputs.items()}
        is_settled = grader.knows_poison and not call.has_refused and not any(map(np.any, unwritten.values()))
        second = None if is_settled else again(second=True)
        if second and second.cases == first.cases:
            unwritten = {name: kept & second.outputs[name].still_poison for name, kept in unwritten.items()}
        grade = grader.grade(first, unwritten)

        # A failure is tried again over the same poison, and a pass must also hold over the other.
        failed = grade.failed or first.stray.size > 0
        other = again(second=False) if failed else second
        is_fickle = other is not None and other.cases != first.cases
        is_flaky = other is not None and (
            is_fickle or not np.array_equal(first.stray, other.stray) or not grade.repeats(other)
        )
        if other and is_flaky and not failed and not is_fickle:
            grade = grader.grade(other, unwritten)
        if not failed and not is_flaky and not grade.is_complete:
            return call.unchecked(cell)
        result, fault = (
            grade.counted(replace(cell, verdict=Verdict.PASS, dialect=grade.dialect)),
            grade.fault(),
        )
        if not (fault or failed or is_flaky):
            return (yield from self._extremes(result, first, grade))
        if self._options.depth is Depth.FULL:
            call.skip(LARGE, "it needs the small cases to pass")
        stray = strayed(op, batch, first.stray) if first.stray.size else None
        return as_wrong(result, fault or Fault(), stray, is_flaky=is_flaky, is_fickle=is_fickle)

    def run(self, cell: Result) -> Result | int:
        """Fills in a `reachable` cell. If it gives the bytes that it needs instead, run it again to go on."""
        self._steps = self._steps or self._check(cell)
        with np.errstate(all="ignore"):
            try:
                return next(self._steps)
            except UnsupportedError as limit:
                return refused(cell, limit)
            except StopIteration as end:
                result: Result = end.value
        return replace(result, depth=self._options.depth, skipped=self._call.skipped)
