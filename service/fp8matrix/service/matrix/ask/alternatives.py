"""What was seen to work in place of a cell that does not."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from fp8matrix.core.formats.dtypes import DTYPES, F32, FP8
from fp8matrix.core.report import wording
from fp8matrix.core.results.archs import CPU, in_order, number
from fp8matrix.core.results.cells import FORMATS, format_of, suite_of
from fp8matrix.core.results.result import Result, Verdict
from fp8matrix.core.results.variants import op_of, row_of, variant_of
from fp8matrix.service.common.schemas import CellSummary
from fp8matrix.service.matrix.ask.records import ABOUT_BUILTIN, BUILTIN, Alternative
from fp8matrix.service.matrix.columns import Column

# An op of these suites can be done on wider numbers, between two casts.
_WIDENED = ("arith", "compare", "copy", "index")
_BADLY = {Verdict.WRONG: "gives wrong bits", Verdict.CRASHED: "crashes"}
_OTHER_FORMATS = [fmt.name for fmt in FP8 if fmt.signed]
_OTHER_DTYPES = [F32.name, *(dtype.name for dtype in DTYPES if dtype not in FP8)]


def _passing(column: Column, op: str) -> CellSummary | None:
    cell = column.stored.get(op)
    return column.summary(op) if cell and cell.verdict is Verdict.PASS and not cell.dissent else None


def _offer(cell: CellSummary, what: str, more: str = "") -> Alternative:
    sentence = f"{what} ({wording.how(cell.evidence, cell.fallback)}). {more}"
    return Alternative(sentence=sentence.strip(), cell=cell)


def of(column: Column, op: str, result: Result | None, every: Sequence[Column]) -> Iterator[Alternative]:
    """Only what ran and passed, with the smallest change first, and one of each kind."""
    if result and result.workaround:
        yield Alternative(sentence=result.workaround, cell=column.summary(op))
    yield from _another_variant(column, op)
    yield from _with_other_dtypes(column, op, result)
    yield from _between_casts(column, op) if result else ()
    yield from _in_another_target(column, op, every)
    yield from _on_another_arch(column, op, every)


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


def _in_another_target(column: Column, op: str, every: Sequence[Column]) -> Iterator[Alternative]:
    """The same target's present version is best, if this is an older one, and a library is next."""
    beside = (
        _passing(other, op) or _passing(other, op_of(op))
        for other in every
        if other.key.arch == column.key.arch and other.key != column.key
    )

    def rank(cell: CellSummary) -> tuple[int, ...]:
        is_foreign = cell.target != column.key.target
        return is_foreign, cell.target == BUILTIN, bool(cell.fallback), -cell.evidence.strength

    if cell := min(filter(None, beside), key=rank, default=None):
        name = f"{cell.target} {cell.version}" if cell.target == column.key.target else cell.target
        yield _offer(cell, f"`{cell.row}` passes in {name} on {cell.arch}", ABOUT_BUILTIN * (name == BUILTIN))


def _elsewhere(column: Column, op: str, every: Sequence[Column]) -> list[CellSummary]:
    """The same version's nearest architecture that passes, and those that pass with its evidence."""
    own = (each for each in every if each.key[:2] == column.key[:2])
    cells = [*filter(None, (_passing(each, op) for each in own))]
    cells.sort(key=lambda cell: (cell.arch == CPU, abs(number(cell.arch) - number(column.key.arch))))
    return [
        cell for cell in cells if (cell.evidence, cell.fallback) == (cells[0].evidence, cells[0].fallback)
    ]


def _on_another_arch(column: Column, op: str, every: Sequence[Column]) -> Iterator[Alternative]:
    if cells := _elsewhere(column, op, every):
        archs = in_order(cell.arch for cell in cells)
        cards = ", ".join(card for arch in archs for card in wording.cards(arch)[:1])
        said = f"`{op}` passes in {column.key.target} on {', '.join(archs)}"
        yield _offer(cells[0], said, cards and f"For example: {cards}.")


def caveats(
    column: Column, ops: Sequence[str], result: Result | None, every: Sequence[Column]
) -> Iterator[str]:
    """What goes wrong on the architectures that the first op's refusal or its alternative points to."""
    named = {
        *(result.exists_on if result else ()),
        *(cell.arch for cell in _elsewhere(column, ops[0], every)),
    }
    own = (each for each in every if each.key[:2] == column.key[:2] and each.key.arch in named)
    # Whoever moves there for another op also needs the cast into its format.
    needed = dict.fromkeys((*ops, f"cast.{F32}.{format_of(ops[0])}"))
    for other, (verdict, does) in product(own, _BADLY.items()):
        if bad := [op for op in needed if op in other.stored and other.stored[op].verdict is verdict]:
            cell = other.stored[bad[0]]
            reason = f"as {wording.because(cell.causes)} ({wording.how(cell.evidence, cell.fallback)})"
            more = f" That is one of {len(bad)} such ops." if bad[1:] else ""
            yield f"On {other.key.arch}, `{bad[0]}` is accepted but {does}, {reason}.{more}"
