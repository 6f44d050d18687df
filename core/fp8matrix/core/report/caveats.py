"""What goes wrong in a place that an answer, a cell or a finding sends its reader to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from fp8matrix.core.formats.dtypes import F32
from fp8matrix.core.report.view import CellView, Countable
from fp8matrix.core.report.wording import because, how
from fp8matrix.core.results.cells import format_of, grouped, listed, suite_of
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.core.results.variants import row_of, variant_of

_BADLY = {Verdict.WRONG: "gives wrong bits", Verdict.CRASHED: "crashes"}


class Judged(Countable, Protocol):
    """A result, or a cell as the database stores it."""

    @property
    def causes(self) -> Sequence[Cause]: ...


Place = tuple[str, str]  # A target and an architecture.
Columns = Mapping[Place, Mapping[str, Judged]]  # Each one's cells, by row.


def columns_of(results: Iterable[Result]) -> Columns:
    by_place = grouped(results, lambda result: (result.target, result.arch))
    return {place: {result.row: CellView.of(result) for result in own} for place, own in by_place.items()}


def _needed(rows: Sequence[str]) -> list[str]:
    """Whoever moves for an op also needs the cast into its format. Casts come first: all rests on them."""
    casts = (
        row_of(f"cast.{F32}.{format_of(row)}", variant) for row in rows for variant in (variant_of(row), None)
    )
    every = dict.fromkeys((*rows[:1], *casts, *rows))
    return sorted(every, key=lambda row: suite_of(row) != "cast")


def caveats(subject: str, rows: Sequence[str], places: Iterable[Place], columns: Columns) -> Iterator[str]:
    """A sentence for each place in which these rows are wrong or crash. Any target but `subject` is named."""
    needed = _needed(rows)
    for target, arch in dict.fromkeys(places):
        cells = columns.get((target, arch), {})
        for verdict, does in _BADLY.items():
            if bad := [row for row in needed if row in cells and cells[row].verdict is verdict]:
                cell, where = cells[bad[0]], f"On {arch}" if target == subject else f"In {target} on {arch}"
                reason = f"as {because(cell.causes)} ({how(cell.evidence, cell.fallback)})"
                more = (
                    f" Also {verdict} there: {listed((f'`{row}`' for row in bad[1:]), 2)}." if bad[1:] else ""
                )
                yield f"{where}, `{bad[0]}` is accepted but {does}, {reason}.{more}"
