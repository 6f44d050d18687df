"""What was seen to work in place of a cell that does not. Ask, a cell's page and a static site share it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fp8matrix.core.formats.dtypes import DTYPES, F32, FP8
from fp8matrix.core.report import wording
from fp8matrix.core.report.caveats import caveats
from fp8matrix.core.results.archs import CPU, in_order, number
from fp8matrix.core.results.cells import FORMATS, format_of, suite_of
from fp8matrix.core.results.result import FAILED, Result, Verdict
from fp8matrix.core.results.variants import op_of, row_of, variant_of
from fp8matrix.service.common.schemas import CellSummary
from fp8matrix.service.matrix.columns import Column, by_place
from fp8matrix.service.matrix.records import ABOUT_BUILTIN, BUILTIN, Alternative

# An op of these suites can be done on wider numbers, between two casts.
_WIDENED = ("arith", "compare", "copy", "index")
_OTHER_FORMATS = [fmt.name for fmt in FP8 if fmt.signed]
_OTHER_DTYPES = [F32.name, *(dtype.name for dtype in DTYPES if dtype not in FP8)]


class WaysOut(NamedTuple):
    alternatives: list[Alternative]
    caveats: list[str]  # Of the places that the alternatives, or the cell's own message, point to.


def _passing(column: Column, op: str) -> CellSummary | None:
    cell = column.stored.get(op)
    return column.summary(op) if cell and cell.verdict is Verdict.PASS and not cell.dissent else None


def _offer(cell: CellSummary, what: str, more: str = "") -> Alternative:
    sentence = f"{what} ({wording.how(cell.evidence, cell.fallback)}). {more}"
    return Alternative(sentence=sentence.strip(), cell=cell)


def of(column: Column, rows: Sequence[str], result: Result | None, every: Sequence[Column]) -> WaysOut:
    """For the first row, whose result is given. The others fail alike, and count for the caveats.

    Only what ran and passed is offered, with the smallest change first, and one of each kind.
    """
    row, target, here = rows[0], column.key.target, (column.key.target, column.key.arch)
    elsewhere, beside = _elsewhere(column, row, every), _beside(column, row, every)
    offers = [
        *_workaround(column, row, result),
        *_another_variant(column, row),
        *_with_other_dtypes(column, row, result),
        *(_between_casts(column, row) if result else ()),
        *(_in_another_target(target, cell) for cell in beside),
        *_on_another_arch(elsewhere),
    ]
    archs = in_order([*(result.exists_on if result else ()), *(cell.arch for cell in elsewhere)])
    own = by_place(each for each in every if each.key[:2] == column.key[:2] or each.key.target != target)
    places = [*((target, arch) for arch in archs), *((cell.target, cell.arch) for cell in beside)]
    return WaysOut(offers, list(caveats(target, rows, (place for place in places if place != here), own)))


def of_cell(result: Result, column: Column, every: Sequence[Column]) -> WaysOut:
    """Only a cell that failed needs any."""
    return of(column, [result.row], result, every) if result.verdict in FAILED else WaysOut([], [])


def _workaround(column: Column, row: str, result: Result | None) -> Iterator[Alternative]:
    if result and result.workaround:
        yield Alternative(sentence=result.workaround, cell=column.summary(row))


def _another_variant(column: Column, row: str) -> Iterator[Alternative]:
    others = (each for each in (op_of(row), *sorted(column.uncatalogued)) if op_of(each) == op_of(row))
    for cell in islice(filter(None, (_passing(column, other) for other in others if other != row)), 1):
        yield _offer(cell, f"`{cell.row}` passes in {cell.target} on {cell.arch}")


def _with_other_dtypes(column: Column, op: str, result: Result | None) -> Iterator[Alternative]:
    """With another wide or index type, and with another format."""
    parts, variant = op_of(op).split("."), variant_of(op)
    # Whoever narrows a number first, to get round wrong bits, rounds it twice.
    wide = [] if result and result.verdict is Verdict.WRONG else _OTHER_DTYPES
    for swapped, others in ((wide, wide), (FORMATS & {format_of(op)}, _OTHER_FORMATS)):
        ops = (
            row_of(".".join(other if part in swapped else part for part in parts), variant)
            for other in others
        )
        for cell in islice(filter(None, (_passing(column, other) for other in ops if other != op)), 1):
            yield _offer(cell, f"`{cell.row}` passes in {cell.target} on {cell.arch}")


def _between_casts(column: Column, op: str) -> Iterator[Alternative]:
    if suite_of(op) in _WIDENED and (fmt := format_of(op)) in FORMATS:
        up, down = _passing(column, f"cast.{fmt}.{F32}"), _passing(column, f"cast.{F32}.{fmt}")
        if up and down and (up.evidence, bool(up.fallback)) == (down.evidence, bool(down.fallback)):
            said = f"Work in f32: `{up.op}` and `{down.op}` pass in {up.target} on {up.arch}"
            yield _offer(up, said, "The op itself was not tested in f32.")


def _beside(column: Column, op: str, every: Sequence[Column]) -> list[CellSummary]:
    """The best on this architecture: the present version, if this is an older one, and then a library."""
    beside = (
        _passing(other, op) or _passing(other, op_of(op))
        for other in every
        if other.key.arch == column.key.arch and other.key[:2] != column.key[:2]
    )

    def rank(cell: CellSummary) -> tuple[int, ...]:
        is_foreign = cell.target != column.key.target
        return is_foreign, cell.target == BUILTIN, bool(cell.fallback), -cell.evidence.strength

    return sorted(filter(None, beside), key=rank)[:1]


def _in_another_target(target: str, cell: CellSummary) -> Alternative:
    name = f"the present version of {target}" if cell.target == target else cell.target
    return _offer(
        cell, f"`{cell.row}` passes in {name} on {cell.arch}", ABOUT_BUILTIN if name == BUILTIN else ""
    )


def _elsewhere(column: Column, op: str, every: Sequence[Column]) -> list[CellSummary]:
    """The same version's nearest architecture that passes, and those that pass with its evidence."""
    own = (each for each in every if each.key[:2] == column.key[:2])
    cells = [*filter(None, (_passing(each, op) for each in own))]
    cells.sort(key=lambda cell: (cell.arch == CPU, abs(number(cell.arch) - number(column.key.arch))))
    return [
        cell for cell in cells if (cell.evidence, cell.fallback) == (cells[0].evidence, cells[0].fallback)
    ]


def _on_another_arch(cells: Sequence[CellSummary]) -> Iterator[Alternative]:
    if cells:
        archs = in_order(cell.arch for cell in cells)
        cards = ", ".join(card for arch in archs for card in wording.cards(arch)[:1])
        said = f"`{cells[0].row}` passes in {cells[0].target} on {', '.join(archs)}"
        yield _offer(cells[0], said, cards and f"For example: {cards}.")
