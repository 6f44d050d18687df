"""Grades an op whose inputs are listed: its cases, and its sweep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fp8matrix.core.results.cases import SWEEP
from fp8matrix.core.results.result import Cause, Depth, Example, Result
from fp8matrix.suites.check import causes
from fp8matrix.suites.check.calls import Calls
from fp8matrix.suites.check.fault import Fault
from fp8matrix.suites.check.grade import Options, Unwritten
from fp8matrix.suites.check.judge import Fit, Judge, poison_for
from fp8matrix.suites.check.outputs import Ran
from fp8matrix.suites.check.record import Observed, example
from fp8matrix.suites.check.subject import Counts, Memory, UnsupportedError
from fp8matrix.suites.check.sweep import Spans, Sweep, choose_chunk
from fp8matrix.suites.op import Op
from fp8matrix.suites.oracle import Bits, Indices, Mask
from fp8matrix.suites.plan import Plan
from fp8matrix.suites.storage.packing import Draft


def _distinct(rows: Indices, got: Bits, domain_size: int) -> tuple[Indices, Bits, Counts]:
    """Each input's last output, and any that differ from it: much fewer to judge."""
    seen, last = np.zeros(domain_size, bool), np.zeros(domain_size, got.dtype)
    seen[rows] = True
    last[rows] = got
    differs = last.take(rows) != got
    kept = np.concatenate([np.flatnonzero(seen), rows[differs]])
    return kept, np.concatenate([last[seen], got[differs]]), np.ones(len(kept), np.int64)


def _blame_the_size(labels: causes.Labels, observed: Observed, spans: Spans) -> None:
    """An input that the small cases got right and the sweep got wrong is a fault of the layout."""
    small, swept = np.split(labels, [len(observed.rows)])
    failed_small = np.isin(spans.rows, observed.rows[small != causes.RIGHT])
    same_input = spans.starts == observed.judge.domain.columns["x"].take(spans.rows)
    wrong = (swept != causes.RIGHT) & (swept != causes.CODE[Cause.UNWRITTEN])
    if (wrong & same_input & ~failed_small).any():
        swept[wrong & ~np.isin(swept, small)] = causes.CODE[Cause.LAYOUT]


@dataclass(frozen=True)
class _Grade:
    """Its masks cover the elements of the cases, and then the spans of the sweep."""

    observed: Observed
    fit: Fit
    failed: bool
    wrong: Mask
    unwritten: Mask
    is_flaky: bool  # In the sweep.

    @property
    def is_complete(self) -> bool:
        plan, rows = self.observed.plan, self.observed.rows
        return bool(np.bincount(rows, minlength=len(plan.domain)).all() if plan.elementwise else rows.size)

    @property
    def dialect(self) -> dict[str, str]:
        return self.fit.shown

    def repeats(self, again: Ran) -> bool:
        judge, rows = self.observed.judge, self.observed.rows
        first, second = self.observed.output.got, again.outputs[judge.op.output].got
        return np.array_equal(first, second) or np.array_equal(
            judge.wrong(rows, first), judge.wrong(rows, second)
        )

    def counted(self, cell: Result) -> Result:
        checked, mismatches = self.observed.counts(self.wrong)
        steps, ranges = self.observed.function(self.wrong)
        return replace(cell, checked=checked, mismatches=mismatches, steps=steps, wrong_ranges=ranges)

    def expected(self, pattern: Draft) -> dict[str, Bits]:
        judge = self.observed.judge
        given = judge.answer().options[0].copy()
        given[self.observed.rows] = self.observed.output.raw
        return {judge.op.output: given.take(pattern.rows)}

    def admit(self, pattern: Draft, outputs: Mapping[str, Bits]) -> Example | None:
        judge, rows = self.observed.judge, pattern.rows.ravel()
        got = judge.op.canonical(outputs[judge.op.output].ravel())
        if not (wrong := judge.wrong(rows, got)).any():
            return None
        first = int(wrong.argmax())
        return example(judge, Cause.LAYOUT, pattern.id, rows[first], got[first], first)

    def fault(self) -> Fault | None:
        observed, judge, spans = self.observed, self.observed.judge, self.observed.spans
        if not self.wrong.any() and not (spans and spans.overran):
            return None
        rows, got, written = observed.rows, observed.output.got, ~self.unwritten
        if spans:
            rows, got = np.concatenate([rows, spans.rows]), np.concatenate([got, spans.got])
        placed = int(written[: len(observed.rows)].sum())
        explanation = causes.explain(judge, rows[written], got[written], placed)
        labels = np.full(len(rows), causes.CODE[Cause.UNWRITTEN], np.int8)
        labels[written] = explanation.labels
        if spans:
            _blame_the_size(labels, observed, spans)
        return Fault(
            observed.examples(labels),
            explanation.through,
            unit="inputs" if observed.plan.elementwise and not judge.op.moves else "outputs",
            also=explanation.also,
            stray="Bytes next to `out` were written during the sweep." if spans and spans.overran else None,
            is_flaky=self.is_flaky,
            unmet={axis: name for axis, name in judge.declared.items() if axis not in self.fit.shown},
        )


class TableGrader:
    knows_poison = True

    def __init__(self, op: Op, plan: Plan, call: Calls, options: Options, memory: Memory) -> None:
        self._op, self._plan, self._call, self._options, self._memory = op, plan, call, options, memory
        self._judge = Judge(op, plan.domain, options.declared.get(op.format.name, {}))
        self._poison = poison_for(self._judge)

    def poisons(self, *, second: bool) -> dict[str, Bits]:
        poison = poison_for(self._judge, second=True) if second else self._poison
        return {self._op.output: poison.take(self._plan.batch.rows)}

    def _sweep(self) -> Sweep | None:
        op = self._op
        if self._options.depth is Depth.QUICK or not op.table.is_conversion or op.operands["x"].bits != 32:
            return None
        if isinstance(chunk := choose_chunk(self._call.callee, self._memory), str):
            self._call.skip(SWEEP, chunk)
            return None
        return Sweep(self._judge, self._memory, self._call.callee, chunk)

    def _sweep_again(self, sweep: Sweep, spans: Spans, wrong: Mask) -> tuple[Mask, bool]:
        """Runs one failing chunk again. Returns the spans that are unwritten, and whether it is flaky."""
        if not wrong.any():
            return wrong, False
        suspects = spans.still_poison if spans.still_poison.any() else wrong
        number = int(spans.starts[suspects.argmax()]) // sweep.chunk
        inside = spans.counts * (spans.starts // sweep.chunk == number)
        if spans.contiguous:  # Then a span may run on into other chunks.
            ends = np.clip(
                [spans.starts, spans.starts + spans.counts], number * sweep.chunk, (number + 1) * sweep.chunk
            )
            inside = ends[1] - ends[0]
        again = sweep.run(chunk := range(number, number + 1))
        is_flaky = again.counts[self._judge.wrong(again.rows, again.got)].sum() != inside[wrong].sum()
        confirmed = spans.still_poison.any() and sweep.run(chunk, second_poison=True).still_poison.any()
        return spans.still_poison & confirmed, bool(is_flaky)

    def grade(self, ran: Ran, unwritten: Unwritten) -> _Grade:
        judge, output, lost = self._judge, ran.outputs[self._op.output], unwritten[self._op.output]
        rows, sweep = self._plan.batch.rows[output.among], self._sweep()
        try:
            swept = sweep.start() if sweep else None
        except UnsupportedError as limit:
            swept = None
            self._call.skip(SWEEP, str(limit))
        fit = judge.fit(*_distinct(rows, output.got, len(judge.domain)))
        wrong = lost if fit.right else lost | judge.wrong(rows, output.got)
        spans, failed, is_flaky = swept() if swept else None, bool(wrong.any()), False
        if sweep and spans:
            # The cases hold every input at which dialects part, so the sweep cannot change the fit.
            wrong_spans = judge.wrong(spans.rows, spans.got)
            lost_spans, is_flaky = self._sweep_again(sweep, spans, wrong_spans)
            wrong, lost = np.concatenate([wrong, wrong_spans]), np.concatenate([lost, lost_spans])
        return _Grade(Observed(judge, self._plan, rows, output, spans), fit, failed, wrong, lost, is_flaky)
