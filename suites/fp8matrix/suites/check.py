"""Checks one op of one target: its cases, then its sweep, then its case past 2^31 elements."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fp8matrix.core.results import Cause, Depth, Example, Result, Skipped, Verdict
from fp8matrix.suites import causes
from fp8matrix.suites.batch import Outputs, describe_stray, poison_for, run_batch
from fp8matrix.suites.judge import Judge
from fp8matrix.suites.large import Large, usable_rows
from fp8matrix.suites.op import Op
from fp8matrix.suites.oracle import Bits, Indices, Mask
from fp8matrix.suites.plan import Case
from fp8matrix.suites.record import Observed
from fp8matrix.suites.subject import Callee, Memory, UnsupportedError
from fp8matrix.suites.sweep import Spans, Sweep, choose_chunk


@dataclass(frozen=True)
class Options:
    depth: Depth
    seed: int
    large: bool = True
    declared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Dialects, by format.


def _sentence(example: Example) -> str:
    inputs = ", ".join(f"{name} = {value}" for name, value in example.input.items())
    place = f" in case `{example.case}`" if example.cause in (Cause.LAYOUT, Cause.UNWRITTEN) else ""
    got = "left the output unwritten" if example.cause is Cause.UNWRITTEN else f"gave {example.got}"
    return f"{inputs} {got}{place}; right is {example.want}."


class Check:
    def __init__(self, op: Op, callee: Callee, memory: Memory, options: Options) -> None:
        self._op, self._callee, self._memory, self._options = op, callee, memory, options
        self._plan = op.plan(callee.traits, options.seed)
        self._declared = options.declared.get(op.format.name, {})
        self._judge = Judge(op, self._plan.domain, self._declared)
        self._poison = poison_for(self._judge)
        self._skipped: dict[str, dict[str, None]] = {}
        self._limits: list[UnsupportedError] = []
        self._flaky = False

    def _skip(self, case_id: str, reason: str) -> None:
        self._skipped.setdefault(reason, {})[case_id] = None

    def _call(self, case: Case) -> bool:
        reason = self._callee.refusal(case)
        if reason is None:
            try:
                self._callee(case)
            except UnsupportedError as limit:
                self._limits.append(limit)
                reason = str(limit)
            else:
                return True
        self._skip(case.id, reason)
        return False

    def _cases(self, poison: Bits) -> Outputs:
        return run_batch(self._judge, self._plan.batch, poison, self._memory, self._call)

    def _unwritten(self, outputs: Outputs) -> Mask:
        """An output is unwritten if it keeps two different poisons."""
        if not outputs.still_poison.any():
            return outputs.still_poison
        return outputs.still_poison & self._cases(poison_for(self._judge, second=True)).still_poison

    def _repeats(self, outputs: Outputs) -> bool:
        again = self._cases(self._poison)
        wrong = (self._judge.wrong(each.rows, each.got) for each in (outputs, again))
        return np.array_equal(*wrong) and np.array_equal(outputs.stray, again.stray)

    def _sweep(self) -> Sweep | None:
        if (
            self._options.depth is Depth.QUICK
            or self._op.suite != "cast"
            or self._op.operands["x"].bits != 32
        ):
            return None
        chunk = choose_chunk(self._callee, self._memory)
        if isinstance(chunk, str):
            self._skip("sweep", chunk)
            return None
        return Sweep(self._judge, self._memory, self._callee, chunk)

    def _sweep_again(self, sweep: Sweep, spans: Spans) -> Mask:
        """Runs one failing chunk again. Returns the spans that are unwritten."""
        wrong = self._judge.wrong(spans.rows, spans.got)
        if not wrong.any():
            return wrong
        number = (
            int(spans.starts[np.argmax(spans.still_poison if spans.still_poison.any() else wrong)])
            // sweep.chunk
        )
        inside = spans.starts // sweep.chunk == number
        again = sweep.run([number])
        self._flaky |= (
            again.counts[self._judge.wrong(again.rows, again.got)].sum() != spans.counts[wrong & inside].sum()
        )
        confirmed = spans.still_poison.any() and sweep.run([number], second_poison=True).still_poison.any()
        return spans.still_poison & confirmed

    def _large(self, result: Result) -> Result:
        tile = self._plan.tile
        if tile is None or self._options.depth is Depth.QUICK:
            return result
        large = None
        if not self._options.large:
            self._skip("large", "the cases past 2^31 elements were turned off")
        elif result.verdict is not Verdict.PASS:
            self._skip("large", "it needs the small cases to pass")
        elif (
            large := Large(self._judge, tile(usable_rows(self._judge)), self._callee.traits.multiple)
        ).size > (self._memory.room()):
            self._skip("large", f"it needs {large.size / 1e9:.1f} GB of free memory")
        elif reason := self._callee.refusal(large.case):
            self._skip("large", reason)
        elif failure := large.run(self._memory, self._call):
            flaky = () if large.run(self._memory, self._call) else (Cause.NONDETERMINISTIC,)
            found = (*failure.causes, *flaky)
            return replace(
                result,
                verdict=Verdict.WRONG,
                causes=found,
                mismatches=failure.mismatches,
                message=failure.message,
            )
        return result

    def _wrong(self, result: Result, observed: Observed, rows: Indices, got: Bits, unwritten: Mask) -> Result:
        outputs = observed.outputs
        placed = int((~unwritten[: len(outputs.rows)]).sum())
        explanation = causes.explain(self._judge, rows[~unwritten], got[~unwritten], placed)
        labels = np.full(len(rows), causes.CODE[Cause.UNWRITTEN], np.int8)
        labels[~unwritten] = explanation.labels
        examples = observed.examples(labels)
        found = {example.cause for example in examples} | set(explanation.also)
        sentences = []
        if examples:
            unit = "inputs" if self._plan.elementwise and not self._op.moves else "outputs"
            verb = "is" if result.mismatches == 1 else "are"
            sentences.append(f"{result.mismatches:,} of {result.checked:,} {unit} {verb} wrong.")
            sentences += map(_sentence, {example.cause: example for example in reversed(examples)}.values())
        if Cause.DOUBLE_ROUNDING in found:
            sentences.append(f"It rounds twice, through {explanation.through}.")
        if outputs.stray.size:
            found.add(Cause.OUT_OF_BOUNDS)
            sizes = {name: dtype.size for name, dtype in self._op.dtypes.items()}
            first = describe_stray(self._plan.batch, int(outputs.stray[0]), sizes)
            sentences.append(f"{outputs.stray.size:,} bytes outside the output were written, first {first}.")
        if self._flaky:
            found.add(Cause.NONDETERMINISTIC)
            sentences.append("A second run on the same inputs failed in other places, or not at all.")
        if declared := [
            f"{axis} = {name}"
            for axis, name in self._declared.items()
            if axis in result.dialect.keys() ^ self._op.axes
        ]:
            if found & {Cause.OVERFLOW, Cause.INF, Cause.NAN, Cause.SIGNED_ZERO}:
                sentences.append(f"The manifest declares {', '.join(declared)}.")
        ordered = tuple(cause for cause in Cause if cause in found)
        return replace(
            result, verdict=Verdict.WRONG, causes=ordered, examples=examples, message=" ".join(sentences)
        )

    def _values(self, cell: Result) -> Result:
        judge, outputs = self._judge, self._cases(self._poison)
        if not outputs.rows.size and self._limits:
            limit = self._limits[0]
            return replace(
                cell,
                verdict=Verdict.UNREACHABLE,
                causes=(limit.cause,),
                message=str(limit),
                error=limit.error,
            )
        unwritten = self._unwritten(outputs)
        distinct = outputs.distinct(len(judge.domain))
        fit = judge.fit(*distinct)
        failed = not fit.right or outputs.stray.size > 0 or unwritten.any()
        self._flaky = failed and not self._repeats(outputs)
        complete = np.bincount(distinct[0], minlength=len(judge.domain)).all()
        if not failed and not (complete if self._plan.elementwise else outputs.rows.size):
            return replace(cell, message="It resolves, but the cases that check its values were skipped.")

        rows, got, spans = outputs.rows, outputs.got, None
        if sweep := self._sweep():
            spans = sweep.run()
            fit = judge.fit(
                *map(np.concatenate, zip(distinct, (spans.rows, spans.got, spans.counts), strict=True))
            )
            unwritten = np.concatenate([unwritten, self._sweep_again(sweep, spans)])
            rows, got = np.concatenate([rows, spans.rows]), np.concatenate([got, spans.got])
        observed = Observed(judge, self._plan, outputs, spans)
        wrong = unwritten if fit.right else unwritten | judge.wrong(rows, got)
        checked, mismatches = observed.counts(wrong)
        steps, ranges = observed.function(wrong)
        result = replace(
            cell,
            verdict=Verdict.PASS,
            checked=checked,
            mismatches=mismatches,
            dialect=fit.shown,
            steps=steps,
            wrong_ranges=ranges,
        )
        return self._wrong(result, observed, rows, got, unwritten) if failed or not fit.right else result

    def run(self, cell: Result) -> Result:
        """Fills in a cell that is known to be `reachable`."""
        result = self._values(cell)
        if result.verdict is Verdict.UNREACHABLE:
            return result
        result = self._large(result)
        skipped = tuple(Skipped(tuple(cases), reason) for reason, cases in self._skipped.items())
        return replace(result, depth=self._options.depth, skipped=skipped)
