"""What casts gave for single inputs, from the stored runs alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy.orm import Session

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.ranges import differences
from fp8matrix.core.results.result import Cause, Result
from fp8matrix.core.results.variants import has_variant, op_of, row_of, variant_of
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import Filter, printable
from fp8matrix.service.common.schemas import CellSummary
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix import cells, columns, shown
from fp8matrix.service.matrix.columns import Column
from fp8matrix.service.matrix.records import Differences, DifferingRange, Exploration, Output
from fp8matrix.service.matrix.selection import one_op
from fp8matrix.suites import catalog, stored_casts
from fp8matrix.suites.check.record import value
from fp8matrix.suites.op import Op
from fp8matrix.suites.typed_numbers import parse_number

CAST = "cast"


class _Cast(NamedTuple):
    cell: CellSummary
    result: Result


def cast_op(typed: str) -> Op:
    if (op := catalog.OPS[one_op(op_of(typed))]).suite != CAST:
        raise UsageError(f"`{op.id}` is not a cast. Name one such as `cast.f32.e4m3fn`.")
    return op


def _cast(session: Session, column: Column, op: str) -> _Cast:
    return _Cast(column.summary(op), columns.resolved(session, column.stored, [op])[op].result)


def explore(database: Database, viewer: Viewer, typed_op: str, number: str, wanted: Filter) -> Exploration:
    op = cast_op(typed_op)
    bits, is_exact = parse_number(op.operands["x"], printable(number))
    with database.read() as session:
        versions = shown.selected(session, viewer, wanted)
        chosen = (columns.get(session, key) for each in versions for key in each.on(wanted.archs))
        casts = [
            _cast(session, column, row)
            for column in chosen
            for row in (op.id, *sorted(column.uncatalogued))
            if row in column.stored and op_of(row) == op.id and has_variant(row, typed_op)
        ]
    right = stored_casts.rights(op, bits)
    return Exploration(
        op=op.id,
        input=value(op.operands["x"], bits),
        is_exact=is_exact,
        right=[value(op.out, each) for each in right.outputs],
        is_open=right.is_open,
        axes=list(right.axes),
        outputs=[_output(op, cast, bits) for cast in casts],
    )


def _remarks(cast: _Cast) -> Iterator[str]:
    if caveat := stored_casts.caveat(cast.result):
        yield caveat
    if cast.cell.dissent:
        yield "Another GPU or toolchain disagrees with this cell."


def _output(op: Op, cast: _Cast, bits: int) -> Output:
    got, gap = stored_casts.output(op, cast.result, bits), stored_casts.gap(op, cast.result)
    if got is None:
        return Output(cell=cast.cell, got=None, is_any_nan=False, is_right=None, note=gap)
    notes = [*_remarks(cast), *(["This input is one of the run's examples."] if gap else [])]
    is_right = stored_casts.is_right(op, cast.result, bits, got)
    # The steps are of the plain layout, which a layout fault may spare.
    if is_right and Cause.LAYOUT in cast.result.kernel_causes:
        seen = stored_casts.output(op, replace(cast.result, steps=None), bits)
        notes.append(f"In the plain layout it gave {value(op.out, got)}, which is right.")
        got, is_right = (got, None) if seen is None or seen == got else (seen, False)
    return Output(
        cell=cast.cell,
        got=value(op.out, got),
        is_any_nan=stored_casts.hides_nan_code(op, got),
        is_right=is_right,
        note=" ".join(notes) or None,
    )


def _named(session: Session, viewer: Viewer, op: Op, name: str) -> _Cast:
    place, _, version = printable(name).partition("@")
    target, arch, variant = [*place.split("/", 2), "", ""][:3]
    if not arch:
        raise UsageError(
            f"`{name}` names no cell. Write `TARGET/ARCH`, and then any `/VARIANT` and `@VERSION`."
        )
    return _cast(
        session,
        *cells.locate(session, shown.one(session, viewer, target, version), arch, row_of(op.id, variant)),
    )


def compare(
    database: Database, viewer: Viewer, typed_op: str, names: tuple[str, str], after: int | None, limit: int
) -> Differences:
    op = cast_op(typed_op)
    if variant_of(typed_op):
        raise UsageError("each side names its own variant. Write `TARGET/ARCH/VARIANT`, and the op alone.")
    with database.read() as session:
        pair = {side: _named(session, viewer, op, name) for side, name in zip("ab", names, strict=True)}
    gaps = {side: stored_casts.gap(op, cast.result) for side, cast in pair.items()}
    whole = {side: cast.result.steps for side, cast in pair.items() if cast.result.steps and not gaps[side]}
    is_known = len(whole) == len(pair)
    found = differences(op.id, whole) if is_known else []
    rest = [each for each in found if after is None or each.first > after]
    source = op.operands["x"]
    return Differences(
        op=op.id,
        a=pair["a"].cell,
        b=pair["b"].cell,
        notes=[
            f"{cast.cell.implementation} on {cast.cell.arch}: {note}"
            for side, cast in pair.items()
            for note in ([gaps[side]] if gaps[side] else _remarks(cast))
        ],
        inputs=sum(min(each.last + 1, stored_casts.input_count(op)) - each.first for each in found)
        if is_known
        else None,
        total_ranges=len(found) if is_known else None,
        ranges=[
            DifferingRange(
                first=value(source, each.first),
                last=value(source, last := min(each.last, stored_casts.input_count(op) - 1)),
                count=last - each.first + 1,
                **{side: value(op.out, bits) for side, bits in each.outputs.items()},
            )
            for each in rest[:limit]
        ],
        next_after=rest[limit - 1].first if rest[limit:] else None,
    )
