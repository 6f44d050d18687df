"""What a column holds, decoded once for each stamp."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from urllib.parse import quote

from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.fleet.protocol import API_PREFIX
from fp8matrix.core.report.caveats import Columns
from fp8matrix.core.report.divergence import Side
from fp8matrix.core.results.resolve import Cell, resolve
from fp8matrix.core.results.result import Result
from fp8matrix.core.results.variants import kept_by, parts_of
from fp8matrix.service.common.cache import Cache
from fp8matrix.service.common.schemas import CellSummary
from fp8matrix.service.db.tables import ColumnRow, JobRow, StoredCell
from fp8matrix.service.matrix import results
from fp8matrix.service.matrix.shown import ColumnKey, Shown
from fp8matrix.suites import catalog

_escaped = lru_cache(maxsize=4096)(lambda name: quote(name, safe=""))


@dataclass(frozen=True)
class Column:
    key: ColumnKey
    stored: dict[str, StoredCell]
    gaps: dict[str, str]

    def summary(self, row: str) -> CellSummary:
        target, version, _, arch, _, entry = self.key
        op, variant = parts_of(row)
        url = f"{API_PREFIX}/cells/{target}/{arch}/{_escaped(row)}?version={_escaped(entry or version)}"
        return CellSummary(
            target=target,
            version=version,
            op=op,
            variant=variant,
            arch=arch,
            url=url,
            **self.stored[row]._asdict(),
        )

    @cached_property
    def cells(self) -> dict[str, CellSummary]:
        return {op: self.summary(op) for op in self.stored}

    @cached_property
    def uncatalogued(self) -> set[str]:
        """A project's own ops, variants and bare kernel names, also those that a run had to leave out."""
        return {*self.stored, *self.gaps} - catalog.OPS.keys()

    @cached_property
    def serialised(self) -> dict[str, bytes]:
        return {op: to_json(self.summary(op)) for op in self.stored}


@dataclass(frozen=True)
class Outline:
    """A column's results without their tracebacks and scripts, which are most of their size."""

    sides: dict[str, Side]
    agrees_with: str | None


# Both count cells.
_columns: Cache[Column] = Cache(50_000, lambda column: len(column.stored) + len(column.gaps))
_outlines: Cache[Outline] = Cache(25_000, lambda outline: len(outline.sides))


def read(session: Session, key: ColumnKey) -> Column:
    """Reads a column without caching it: a walk through old versions would push the current ones out."""
    query = select(ColumnRow.cells, ColumnRow.gaps).filter_by(version_id=key.version_id, arch=key.arch)
    stored, gaps = session.connection().execute(query).first() or ({}, {})
    return Column(key, stored, gaps)


def get(session: Session, key: ColumnKey) -> Column:
    return _columns.get(key, lambda: read(session, key))


def blank(version: Shown, arch: str) -> Column:
    """For an architecture on which the version has no column."""
    return Column(ColumnKey(version.target, version.version, 0, arch, 0), {}, {})


def by_place(columns: Iterable[Column]) -> Columns:
    return {(each.key.target, each.key.arch): each.stored for each in columns}


def uncatalogued(columns: Iterable[Column]) -> set[str]:
    return {op for each in columns for op in each.uncatalogued}


def rows_of(columns: Iterable[Column], rows: Iterable[str]) -> list[str]:
    """Without variants that these columns lack, and without the ops that they have only as variants."""
    return list(filter(kept_by(row for each in columns for row in (*each.stored, *each.gaps)), rows))


def resolved(session: Session, stored: dict[str, StoredCell], ops: Collection[str] | None) -> dict[str, Cell]:
    current = {op: stored[op].current for op in (stored if ops is None else ops) if op in stored}
    seen = results.observations(session, set().union(*current.values()), current)
    return {op: resolve([seen[job, op] for job in jobs]) for op, jobs in current.items()}


def outline(session: Session, key: ColumnKey) -> Outline:
    def make() -> Outline:
        cells = resolved(session, get(session, key).stored, None)
        latest = max((cell.origin.job for cell in cells.values()), default=0)
        remarks = session.scalar(select(JobRow.remarks).filter_by(id=latest))
        sides = {op: Side(_slim(cell.result), cell.origin.environment) for op, cell in cells.items()}
        return Outline(sides, remarks.agrees_with if remarks else None)

    return _outlines.get(key, make)


def sides(session: Session, keys: Sequence[ColumnKey], ops: Sequence[str]) -> list[Side]:
    outlines = [outline(session, key).sides for key in keys]
    return [each[op] for op in ops for each in outlines if op in each]


def _slim(result: Result) -> Result:
    if result.error is None and not result.reproducer:
        return result
    # That there is a reproducer tells findings that a function stands behind the cell.
    return replace(result, error=None, reproducer=result.reproducer and "")
