"""What a column holds, decoded once for each stamp."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from urllib.parse import quote

from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.divergence import Side
from fp8matrix.core.protocol import API_PREFIX
from fp8matrix.core.resolve import Cell, resolve
from fp8matrix.core.results import Result
from fp8matrix.service.cache import Cache
from fp8matrix.service.schemas import CellSummary
from fp8matrix.service.store import results
from fp8matrix.service.store.shown import Column, Shown
from fp8matrix.service.store.tables import ColumnRow, JobRow, StoredCell
from fp8matrix.suites import catalog

_escaped = lru_cache(maxsize=4096)(lambda name: quote(name, safe=""))


@dataclass(frozen=True)
class Sheet:
    column: Column
    stored: dict[str, StoredCell]
    gaps: dict[str, str]

    def summary(self, op: str) -> CellSummary:
        target, version, _, arch, _ = self.column
        url = f"{API_PREFIX}/cells/{target}/{arch}/{_escaped(op)}?version={_escaped(version)}"
        return CellSummary(
            target=target, version=version, op=op, arch=arch, url=url, **self.stored[op]._asdict()
        )

    @cached_property
    def cells(self) -> dict[str, CellSummary]:
        return {op: self.summary(op) for op in self.stored}

    @cached_property
    def serialised(self) -> dict[str, bytes]:
        return {op: to_json(self.summary(op)) for op in self.stored}


@dataclass(frozen=True)
class Outline:
    """A column's results without their tracebacks and scripts, which are most of their size."""

    sides: dict[str, Side]
    agrees_with: str | None


# Both count cells.
_sheets: Cache[Sheet] = Cache(50_000, lambda sheet: len(sheet.stored) + len(sheet.gaps))
_outlines: Cache[Outline] = Cache(25_000, lambda outline: len(outline.sides))


def read(session: Session, column: Column) -> Sheet:
    """Past the cache, for a walk through history that would only empty it."""
    query = select(ColumnRow.cells, ColumnRow.gaps).filter_by(version_id=column.version_id, arch=column.arch)
    stored, gaps = session.connection().execute(query).first() or ({}, {})
    return Sheet(column, stored, gaps)


def sheet(session: Session, column: Column) -> Sheet:
    return _sheets.get(column, lambda: read(session, column))


def blank(version: Shown, arch: str) -> Sheet:
    """For an architecture on which the version has no column."""
    return Sheet(Column(version.target, version.version, 0, arch, 0), {}, {})


def uncatalogued(sheets: Iterable[Sheet]) -> set[str]:
    return {op for each in sheets for op in each.stored.keys() - catalog.OPS.keys()}


def resolved(session: Session, stored: dict[str, StoredCell], ops: Collection[str] | None) -> dict[str, Cell]:
    standing = {op: stored[op].standing for op in (stored if ops is None else ops) if op in stored}
    seen = results.observations(session, set().union(*standing.values()), standing)
    return {op: resolve([seen[job, op] for job in jobs]) for op, jobs in standing.items()}


def outline(session: Session, column: Column) -> Outline:
    def make() -> Outline:
        cells = resolved(session, sheet(session, column).stored, None)
        latest = max((cell.origin.job for cell in cells.values()), default=0)
        remarks = session.scalar(select(JobRow.remarks).filter_by(id=latest))
        sides = {op: Side(_slim(cell.result), cell.origin.environment) for op, cell in cells.items()}
        return Outline(sides, remarks.agrees_with if remarks else None)

    return _outlines.get(column, make)


def sides(session: Session, columns: Sequence[Column], ops: Sequence[str]) -> list[Side]:
    outlines = [outline(session, column).sides for column in columns]
    return [each[op] for op in ops for each in outlines if op in each]


def _slim(result: Result) -> Result:
    if result.error is None and not result.reproducer:
        return result
    # That there is a reproducer tells findings that a function stands behind the cell.
    return replace(result, error=None, reproducer=result.reproducer and "")
