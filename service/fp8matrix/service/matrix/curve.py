"""A wrong cast's outputs against the right ones, around its first example."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np

from fp8matrix.core.formats.dtypes import Format
from fp8matrix.core.results.result import Result, Steps
from fp8matrix.core.results.runs import DEFAULT_SEED
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.matrix import cells
from fp8matrix.service.matrix.explorer import CAST
from fp8matrix.service.matrix.records import Curve, Range, Segment
from fp8matrix.suites import catalog, oracle, stored_casts
from fp8matrix.suites.check.record import value
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.op import Op

_STEPS_AROUND = 2
_MOST_SEGMENTS = 24
_CLOSER = 12  # A second window is worth it only if it is this many times narrower.


def of_cell(database: Database, viewer: Viewer, target: str, arch: str, op: str, version: str) -> Curve:
    result = cells.detail(database, viewer, target, arch, op, version).result
    if found := curve(result):
        return found
    raise NotFoundError(
        f"`{result.row}` on {result.arch} is not a cast with a wrong output, so it has no curve."
    )


def curve(result: Result) -> Curve | None:
    op = catalog.OPS.get(result.op)
    if not op or op.suite != CAST:
        return None
    end = stored_casts.input_count(op)
    marks = {
        x: got
        for x, got in stored_casts.examples(result).items()
        if 0 <= x < end and 0 <= got < 1 << op.out.bits
    }
    if not marks or not (want := _wanted(op, result)):
        return None
    gap, focus = stored_casts.gap(op, result), next(iter(marks))
    got = None if gap else result.steps
    # The run judged the rest right, perhaps in a dialect that it had no need to name.
    ranges = [(first, last) for first, last in result.wrong_ranges if 0 <= first <= last < end]

    def segment(first: int, last: int) -> Segment:
        gave = marks.get(first) if not got or (first == last and first in marks) else got.at(first)
        right = want.at(first)
        if got and ranges and first not in marks and not any(low <= first <= high for low, high in ranges):
            right = got.at(first)
        return Segment(
            **dict(_range(op, first, last)),
            got=None if gave is None else value(op.out, gave),
            want=value(op.out, right),
        )

    alone = [x for x, gave in marks.items() if not got or got.at(x) != gave]
    cuts = {*want.starts, *(got.starts if got else ()), *alone, *(x + 1 for x in alone)}
    cuts |= {edge for first, last in ranges for edge in (first, last + 1)}

    def window(start: int, stop: int) -> list[Segment]:
        edges = [start, *sorted(cut for cut in cuts if start < cut < stop), stop]
        low = max(0, bisect_right(edges, focus) - _MOST_SEGMENTS // 2)
        return [segment(first, after - 1) for first, after in pairwise(edges[low : low + _MOST_SEGMENTS])]

    wide = _around(op, want, focus)
    first, last = next(((low, high) for low, high in ranges if got and low <= focus <= high), (focus, focus))
    margin = max(last - first + 1, 4)
    close = max(first - margin, wide[0]), min(last + 1 + margin, wide[1])
    is_closer = (close[1] - close[0]) * _CLOSER < wide[1] - wide[0]
    return Curve(
        op=op.id,
        note=gap or stored_casts.caveat(result),
        windows=[window(*wide), *([window(*close)] if is_closer else [])],
        wrong_ranges=[_range(op, *each) for each in ranges],
    )


def _range(op: Op, first: int, last: int) -> Range:
    source = op.operands["x"]
    return Range(first=value(source, first), last=value(source, last), count=last - first + 1)


def _wanted(op: Op, result: Result) -> Steps | None:
    """The right function, in a dialect that fits what the result names and what its examples want."""
    source, stored = op.operands["x"], oracle.storage(op.operands["x"])
    if source.bits > 16:
        assert isinstance(op.out, Format)
        inputs = domains.cast_inputs(source, op.out, DEFAULT_SEED).columns["x"]
    else:
        inputs = np.arange(stored_casts.input_count(op)).astype(stored)
    wants = {each.input["x"].bits: each.want.bits for each in result.examples if "x" in each.input}
    tried = [x for x in stored_casts.examples(result) if 0 <= x < 1 << source.bits]
    for dialect in stored_casts.dialects(op):
        if any(getattr(dialect, axis, choice) != choice for axis, choice in result.dialect.items()):
            continue
        rights = stored_casts.answer(op, np.array(tried, stored), dialect).options[0].tolist()
        if all(
            wants.get(value(source, x).bits) == value(op.out, y).bits
            for x, y in zip(tried, rights, strict=True)
        ):
            outputs = op.canonical(stored_casts.answer(op, inputs, dialect).options[0])
            changes = np.concatenate([[True], outputs[1:] != outputs[:-1]])
            return Steps(tuple(inputs[changes].tolist()), tuple(outputs[changes].tolist()))
    return None


def _around(op: Op, want: Steps, focus: int) -> tuple[int, int]:
    """A few steps on each side, with the same sign. The steps to zero and past the largest are cut short."""
    end = stored_casts.input_count(op)
    half = end // 2 if end > 2 else end
    low, high = focus // half * half, focus // half * half + half
    edges = [low, *(start for start in want.starts if low < start < high), high]
    place = bisect_right(edges, focus) - 1
    near = edges[max(place - _STEPS_AROUND, 0) : place + _STEPS_AROUND + 2]
    widths = sorted(stop - start for start, stop in pairwise(near))
    reach = (_STEPS_AROUND + 1) * widths[len(widths) // 2]
    return max(near[0], focus - reach), min(near[-1], focus + reach + 1)
