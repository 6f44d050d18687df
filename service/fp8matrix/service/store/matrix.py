"""Reads the matrix, and one cell with its history."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.archs import in_order, parse_arch
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import API_PREFIX
from fp8matrix.core.resolve import Observation, resolve
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.filters import Filter, expand, op_order, printable
from fp8matrix.service.schemas import CellDetail, CellSummary, Matrix, Sighting
from fp8matrix.service.store import gaps, results, versions
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import CellRow, DetailRow, JobRow, ResultRow, RunRow, VersionRow
from fp8matrix.suites import catalog

HISTORY_PAGE = 20


def read(database: Database, wanted: Filter) -> Matrix:
    with database.read() as session:
        known = versions.heads(session)
        targets = {
            name.lower() for typed in wanted.targets for name in expand("target", typed, known)
        } or known
        if wanted.version and len(targets) != 1:
            raise UsageError("`version` needs exactly one `target`.")
        shown = [versions.shown(session, target, wanted.version) for target in sorted(targets)]
        ops = wanted.select_ops(_uncatalogued(session, shown)) if wanted.ops or wanted.suites else ()
        return Matrix(
            cells=[cell for version in shown for cell in _cells(session, version, wanted.archs, ops)]
        )


def ops(database: Database, target: str, version: str, wanted: Filter) -> list[str]:
    """The matrix's rows, tested or not."""
    with database.read() as session:
        return wanted.select_ops(_uncatalogued(session, [versions.find(session, target, version)]))


def untested(database: Database, target: str, version: str, archs: Sequence[str]) -> Sequence[gaps.Gap]:
    with database.read() as session:
        return gaps.find(session, versions.find(session, target, version).id, archs)


def detail(
    database: Database, target: str, arch: str, op: str, version: str, before: int | None
) -> CellDetail:
    arch = parse_arch(arch)
    with database.read() as session:
        shown = versions.shown(session, target, printable(version))
        op, *more = Filter(ops=(printable(op),)).select_ops(_uncatalogued(session, [shown]))
        if more:
            raise UsageError(f"a cell has one op, and the pattern matches {len(more) + 1}.")
        if not (row := session.get(CellRow, (shown.id, arch, op))):
            why = "".join(f" {gap.reason}" for gap in gaps.find(session, shown.id, [arch]) if gap.op == op)
            raise NotFoundError(f"`{op}` is untested on {arch} in {shown.target} {shown.name}.{why}")
        history = _history(session, row, before)
        seen = results.observations(session, {*row.standing, *history}, [op])
        cell = resolve([seen[job, op] for job in row.standing])
        return CellDetail(
            version=shown.name,
            result=cell.result,
            environment=cell.origin.environment,
            dissent=[_sighting(session, other) for other in cell.dissent],
            history=[_sighting(session, seen[job, op]) for job in history[:HISTORY_PAGE]],
            next_before=history[HISTORY_PAGE - 1] if len(history) > HISTORY_PAGE else None,
        )


def _uncatalogued(session: Session, shown: Sequence[VersionRow]) -> set[str]:
    ops = select(CellRow.op).where(CellRow.version_id.in_([version.id for version in shown])).distinct()
    return set(session.scalars(ops)) - catalog.OPS.keys()


def _cells(
    session: Session, version: VersionRow, archs: Sequence[str], ops: Sequence[str]
) -> Iterator[CellSummary]:
    query = select(
        CellRow.op,
        CellRow.arch,
        CellRow.verdict,
        CellRow.evidence,
        CellRow.causes,
        CellRow.fault,
        CellRow.fallback,
        CellRow.has_workaround,
        CellRow.dissent,
    ).filter_by(version_id=version.id)
    if archs:
        query = query.where(CellRow.arch.in_(archs))
    if ops:
        query = query.where(CellRow.op.in_(ops))
    rows = session.execute(query).all()
    column = {arch: position for position, arch in enumerate(in_order(row[1] for row in rows))}
    target, name, pinned = version.target, version.name, f"?version={quote(version.name)}"
    for op, arch, verdict, evidence, causes, fault, fallback, has_workaround, dissent in sorted(
        rows, key=lambda row: (op_order(row[0]), column[row[1]])
    ):
        yield CellSummary(
            target=target,
            version=name,
            op=op,
            arch=arch,
            verdict=verdict,
            evidence=evidence,
            causes=causes,
            fault=fault,
            fallback=fallback,
            has_workaround=has_workaround,
            dissent=dissent,
            url=f"{API_PREFIX}/cells/{target}/{arch}/{quote(op, safe='')}{pinned}",
        )


def _history(session: Session, cell: CellRow, before: int | None) -> Sequence[int]:
    """A page of the jobs that saw this cell, and one more if there is another page."""
    jobs = (
        select(JobRow.id)
        .join(RunRow)
        .join(ResultRow)
        .join(DetailRow)
        .where(RunRow.version_id == cell.version_id, JobRow.arch == cell.arch)
        .where(DetailRow.op == cell.op, DetailRow.arch == cell.arch)
        .order_by(JobRow.id.desc())
        .limit(HISTORY_PAGE + 1)
    )
    return session.scalars(jobs.where(JobRow.id < before) if before else jobs).all()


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
