"""Writes the causes and the message of a result that is wrong."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fp8matrix.core.results import Cause, Example, Result, Verdict, in_cause_order
from fp8matrix.suites import causes
from fp8matrix.suites.batch import describe_stray
from fp8matrix.suites.oracle import Mask
from fp8matrix.suites.record import Observed
from fp8matrix.suites.sweep import Spans

_ABOUT_PLACE = (Cause.LAYOUT, Cause.UNWRITTEN)
_NOT_ABOUT_DIALECT = {*_ABOUT_PLACE, Cause.DOUBLE_ROUNDING, Cause.OUT_OF_BOUNDS, Cause.NONDETERMINISTIC}


def _sentence(example: Example) -> str:
    inputs = ", ".join(f"{name} = {value}" for name, value in example.input.items())
    place = f" in case `{example.case}`" if example.cause in _ABOUT_PLACE else ""
    got = "left the output unwritten" if example.cause is Cause.UNWRITTEN else f"gave {example.got}"
    return f"{inputs} {got}{place}; right is {example.want}."


def _blame_the_size(labels: causes.Labels, observed: Observed, spans: Spans) -> None:
    """An input that the small cases got right and the sweep got wrong is a fault of the layout."""
    small, swept = np.split(labels, [len(observed.outputs.rows)])
    failed_small = np.isin(spans.rows, observed.outputs.rows[small != causes.RIGHT])
    same_input = spans.starts == observed.judge.domain.columns["x"].take(spans.rows)
    wrong = (swept != causes.RIGHT) & (swept != causes.CODE[Cause.UNWRITTEN])
    if (wrong & same_input & ~failed_small).any():
        swept[wrong & ~np.isin(swept, small)] = causes.CODE[Cause.LAYOUT]


def as_wrong(
    result: Result, observed: Observed, unwritten: Mask, *, flaky: bool, declared: Mapping[str, str]
) -> Result:
    judge, outputs, op = observed.judge, observed.outputs, observed.judge.op
    rows, got = outputs.rows, outputs.got
    if spans := observed.spans:
        rows, got = np.concatenate([rows, spans.rows]), np.concatenate([got, spans.got])
    written = ~unwritten
    explanation = causes.explain(judge, rows[written], got[written], int(written[: len(outputs.rows)].sum()))
    labels = np.full(len(rows), causes.CODE[Cause.UNWRITTEN], np.int8)
    labels[written] = explanation.labels
    if spans:
        _blame_the_size(labels, observed, spans)
    if flaky:  # What seems to depend on the place may only depend on the moment.
        labels[labels == causes.CODE[Cause.LAYOUT]] = causes.CODE[Cause.NONDETERMINISTIC]
    examples = observed.examples(labels)
    found = {example.cause for example in examples} | set(() if flaky else explanation.also)

    sentences = []
    if examples:
        unit = "inputs" if observed.plan.elementwise and not op.moves else "outputs"
        verb = "is" if result.mismatches == 1 else "are"
        sentences.append(f"{result.mismatches:,} of {result.checked:,} {unit} {verb} wrong.")
        first_of_each = {example.cause: example for example in reversed(examples)}
        sentences += map(_sentence, reversed(first_of_each.values()))
    if Cause.DOUBLE_ROUNDING in found:
        sentences.append(f"It rounds twice, through {explanation.through}.")
    if outputs.stray.size:
        found.add(Cause.OUT_OF_BOUNDS)
        sizes = {name: dtype.size for name, dtype in op.dtypes.items()}
        first = describe_stray(observed.plan.batch, int(outputs.stray[0]), sizes)
        sentences.append(f"{outputs.stray.size:,} bytes outside the output were written, first {first}.")
    elif spans and spans.overran:
        found.add(Cause.OUT_OF_BOUNDS)
        sentences.append("Bytes next to `out` were written during the sweep.")
    if flaky:
        found.add(Cause.NONDETERMINISTIC)
        sentences.append("A second run on the same inputs failed in other places, or not at all.")
    unmet = [
        f"{axis} = {name}"
        for axis, name in declared.items()
        if axis in op.axes and axis not in result.dialect
    ]
    if unmet and found - _NOT_ABOUT_DIALECT:
        sentences.append(f"The manifest declares {', '.join(unmet)}.")
    ordered = in_cause_order(found)
    return replace(
        result, verdict=Verdict.WRONG, causes=ordered, examples=examples, message=" ".join(sentences)
    )
