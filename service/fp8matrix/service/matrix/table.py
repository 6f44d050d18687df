"""A part of the matrix, as pages and exports take it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fp8matrix.core.report.view import Count, count
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellSummary
from fp8matrix.service.matrix import columns
from fp8matrix.service.matrix.columns import Column
from fp8matrix.service.matrix.records import FindingInfo
from fp8matrix.service.matrix.shown import Shown


@dataclass(frozen=True)
class Table:
    """The versions, columns and ops that a filter selects."""

    wanted: Filter
    versions: tuple[Shown, ...]
    columns: tuple[Column, ...]  # Also an empty one for each architecture that was asked for or is a default.
    ops: Sequence[str]  # Tested or not. A variant as `op@variant`.
    candidates: Sequence[str] = ()  # The ops that `only` chose among.
    finding: FindingInfo | None = None  # The columns then hold its cells alone, and a gap is not untested.

    def of(self, target: str) -> list[Column]:
        return [column for column in self.columns if column.key.target == target]

    def ops_of(self, target: str) -> list[str]:
        """Without the other targets' own ops, which would only count as untested in this one."""
        own = self.of(target)
        foreign = columns.uncatalogued(self.columns) - columns.uncatalogued(own)
        return columns.rows_of(own, (op for op in self.ops if op not in foreign))

    def count(self, columns: Iterable[Column], ops: Sequence[str]) -> Count:
        found = count((column.stored for column in columns), ops)
        return Count(tallies=found.tallies, untested=0) if self.finding else found

    def is_clear(self, columns: Sequence[Column]) -> bool:
        """Whether these columns have results, and `only` left out every one. They are not untested."""

        def has_any(ops: Sequence[str]) -> bool:
            return any(op in column.stored for column in columns for op in ops)

        return self.wanted.only is not None and has_any(self.candidates) and not has_any(self.ops)

    @cached_property
    def tested_ops(self) -> list[str]:
        return [op for op in self.ops if any(op in column.stored for column in self.columns)]

    def places(self) -> Iterator[tuple[Column, str]]:
        """Of the tested cells: by target, then op, then architecture."""
        for version in self.versions:
            own = self.of(version.target)
            yield from ((column, op) for op in self.ops for column in own if op in column.stored)

    def cells(self) -> Iterator[CellSummary]:
        return (column.cells[op] for column, op in self.places())
