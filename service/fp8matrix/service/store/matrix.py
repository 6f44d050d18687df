"""Reads the matrix, and one cell with its history."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.archs import in_order, parse_arch
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import API_PREFIX
from fp8matrix.core.resolve import Cell, Observation, resolve
from fp8matrix.service.access import Viewer
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.filters import Filter, expand, op_order, printable
from fp8matrix.service.schemas import CellDetail, CellSummary, Matrix, Sighting
from fp8matrix.service.store import results, targets, versions
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import ColumnRow, JobRow, VersionRow
from fp8matrix.suites import catalog

HISTORY_PAGE = 20


@dataclass(frozen=True)
class Gap:
    op: str
    arch: str
    reason: str


def read(database: Database, viewer: Viewer, wanted: Filter) -> Matrix:
    with database.read() as session:
        known = targets.visible(session, viewer)
        names = {name.lower() for typed in wanted.targets for name in expand("target", typed, known)} or known
        if wanted.version and len(names) != 1:
            raise UsageError("`version` needs exactly one `target`.")
        shown = [
            (version := versions.shown(session, viewer, name, wanted.version), columns(session, version))
            for name in sorted(names)
            if wanted.version or name not in known or known[name].version
        ]
        others = _uncatalogued([column for _, of_version in shown for column in of_version])
        ops = set(wanted.select_ops(others)) if wanted.ops or wanted.suites else ()
        return Matrix(cells=[cell for each in shown for cell in _cells(*each, wanted.archs, ops)])


def columns(session: Session, version: VersionRow) -> Sequence[ColumnRow]:
    return session.scalars(select(ColumnRow).filter_by(version_id=version.id)).all()


def resolved(session: Session, column: ColumnRow, ops: Collection[str] | None = None) -> dict[str, Cell]:
    """A column's cells with their whole results, by op."""
    standing = {op: cell.standing for op, cell in column.cells.items() if ops is None or op in ops}
    seen = results.observations(session, set().union(*standing.values()), standing)
    return {op: resolve([seen[job, op] for job in jobs]) for op, jobs in standing.items()}


def ops(database: Database, version: VersionRow, wanted: Filter) -> list[str]:
    """The matrix's rows, tested or not."""
    with database.read() as session:
        return wanted.select_ops(_uncatalogued(columns(session, version)))


def untested(database: Database, version: VersionRow, archs: Sequence[str]) -> list[Gap]:
    with database.read() as session:
        chosen = [column for column in columns(session, version) if column.arch in archs]
        gaps = [Gap(op, column.arch, reason) for column in chosen for op, reason in column.gaps.items()]
        return sorted(gaps, key=lambda gap: gap.op)


def detail(
    database: Database, viewer: Viewer, target: str, arch: str, op: str, version: str, before: int | None
) -> CellDetail:
    arch = parse_arch(arch)
    with database.read() as session:
        shown = versions.shown(session, viewer, target, printable(version))
        column = session.get(ColumnRow, (shown.id, arch))
        others = () if op in catalog.OPS else _uncatalogued(columns(session, shown))
        op, *more = Filter(ops=(printable(op),)).select_ops(others)
        if more:
            raise UsageError(f"a cell has one op, and the pattern matches {len(more) + 1}.")
        if not column or op not in column.cells:
            why = f" {column.gaps[op]}" if column and op in column.gaps else ""
            raise NotFoundError(f"`{op}` is untested on {arch} in {shown.target} {shown.name}.{why}")
        history = list(islice(_history(session, column, op, before), HISTORY_PAGE + 1))
        seen = results.observations(session, history, [op])
        cell = resolved(session, column, [op])[op]
        return CellDetail(
            version=shown.name,
            result=cell.result,
            environment=cell.origin.environment,
            dissent=[_sighting(session, other) for other in cell.dissent],
            history=[
                _sighting(session, seen[job, op]) for job in history[:HISTORY_PAGE] if (job, op) in seen
            ],
            next_before=history[HISTORY_PAGE - 1] if len(history) > HISTORY_PAGE else None,
        )


def _uncatalogued(of_versions: Sequence[ColumnRow]) -> set[str]:
    return {op for column in of_versions for op in column.cells} - catalog.OPS.keys()


def _cells(
    version: VersionRow, of_version: Sequence[ColumnRow], archs: Sequence[str], ops: Collection[str]
) -> Iterator[CellSummary]:
    cells = {column.arch: column.cells for column in of_version if not archs or column.arch in archs}
    ordered, pinned = in_order(cells), f"?version={quote(version.name)}"
    for op in sorted({op for each in cells.values() for op in each if not ops or op in ops}, key=op_order):
        for arch in ordered:
            if cell := cells[arch].get(op):
                url = f"{API_PREFIX}/cells/{version.target}/{arch}/{quote(op, safe='')}{pinned}"
                yield CellSummary(
                    target=version.target, version=version.name, op=op, arch=arch, url=url, **cell._asdict()
                )


def _history(session: Session, column: ColumnRow, op: str, before: int | None) -> Iterator[int]:
    """The jobs that saw this cell, latest first."""
    jobs = select(JobRow.id, JobRow.results).filter_by(version_id=column.version_id, arch=column.arch)
    jobs = jobs.where(JobRow.results.is_not(None)).order_by(JobRow.id.desc()).limit(HISTORY_PAGE + 1)
    while page := session.execute(jobs.where(JobRow.id < before) if before else jobs).all():
        yield from (job for job, listed in page if results.detail_ids(listed, [op]))
        before = page[-1].id


def _sighting(session: Session, seen: Observation) -> Sighting:
    job = session.get_one(JobRow, seen.job)
    assert job.finished_at
    return Sighting(
        run=job.run_id,
        job=job.id,
        worker=seen.worker,
        at=job.finished_at,
        environment=seen.environment,
        result=seen.result,
    )
