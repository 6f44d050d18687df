"""Where one target follows different dialects on different architectures."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from fp8matrix.core.cells import format_of, grouped
from fp8matrix.core.dtypes import DType, parse_dtype
from fp8matrix.core.results import Result, Steps


@dataclass(frozen=True)
class Difference:
    """Inputs `first` to `last` of a cast, in bit order, give one output on each of two architectures."""

    op: str
    first: int
    last: int
    outputs: dict[str, int]


@dataclass(frozen=True)
class Divergence:
    format: str
    axis: str
    results: tuple[Result, ...]
    differences: tuple[Difference, ...]


def cast_dtypes(op: str) -> tuple[DType, DType]:
    _, source, destination = op.split(".")
    return parse_dtype(source), parse_dtype(destination)


def divergences(results: Iterable[Result]) -> list[Divergence]:
    """One for each format and axis. The results are of one target."""
    split: dict[tuple[str, str], list[list[Result]]] = {}
    for op, row in grouped((result for result in results if result.dialect), lambda r: r.op).items():
        for axis in dict.fromkeys(axis for result in row for axis in result.dialect):
            shown = [result for result in row if axis in result.dialect]
            if len({result.dialect[axis] for result in shown}) > 1:
                split.setdefault((format_of(op), axis), []).append(shown)
    return [
        Divergence(
            fmt,
            axis,
            tuple(result for row in rows for result in row),
            tuple(difference for row in rows for difference in _differences(row, axis)),
        )
        for (fmt, axis), rows in split.items()
    ]


def _differences(row: list[Result], axis: str) -> list[Difference]:
    """Between two architectures that disagree, preferring those with no wrong output to blur it."""
    whole = sorted((result for result in row if result.steps), key=lambda result: result.mismatches)
    sides = [side[0] for side in grouped(whole, lambda result: result.dialect[axis]).values()][:2]
    functions = {side.arch: side.steps for side in sides if side.steps}
    op = row[0].op
    if len(functions) < 2:
        return []
    starts = sorted({start for steps in functions.values() for start in steps.starts})
    ends = [*starts[1:], 1 << cast_dtypes(op)[0].bits]
    spans = (
        Difference(op, start, end - 1, {arch: _output(steps, start) for arch, steps in functions.items()})
        for start, end in zip(starts, ends, strict=True)
    )
    return [span for span in spans if len(set(span.outputs.values())) > 1]


def _output(steps: Steps, bits: int) -> int:
    return steps.outputs[bisect_right(steps.starts, bits) - 1]
