"""Stores a job's results, and brings the cells that they touch up to date."""

import hashlib
from collections.abc import Collection, Sequence

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session, joinedload

from fp8matrix.core.resolve import Cell, Observation, resolve
from fp8matrix.core.results import Result
from fp8matrix.service.schemas import Dissent
from fp8matrix.service.store import versions
from fp8matrix.service.store.database import insert_missing
from fp8matrix.service.store.tables import CellRow, DetailRow, JobRow, ResultRow

_RESULT = TypeAdapter(Result)


def ingest(session: Session, job: JobRow, results: Sequence[Result]) -> None:
    version = job.run.version
    versions.advance_head(session, version)
    detail_ids = _store_details(session, results)
    session.execute(insert(ResultRow), [{"job_id": job.id, "detail_id": detail} for detail in detail_ids])

    ops = [result.op for result in results]
    touched = CellRow.version_id == version.id, CellRow.arch == job.arch, CellRow.op.in_(ops)
    replaced = session.execute(delete(CellRow).where(*touched).returning(CellRow.op, CellRow.standing))
    standing: dict[str, list[int]] = {row.op: row.standing for row in replaced}
    earlier = observations(session, {job_id for jobs in standing.values() for job_id in jobs}, ops)
    cells = (
        resolve([*(earlier[job_id, result.op] for job_id in standing.get(result.op, ())), _seen(job, result)])
        for result in results
    )
    session.execute(insert(CellRow), [_cell_row(version.id, cell) for cell in cells])


def observations(
    session: Session, job_ids: Collection[int], ops: Collection[str]
) -> dict[tuple[int, str], Observation]:
    """What those jobs saw of those ops, by job and op."""
    rows = session.scalars(select(JobRow).where(JobRow.id.in_(job_ids)).options(joinedload(JobRow.worker)))
    jobs = {job.id: job for job in rows}
    seen = select(ResultRow.job_id, DetailRow.result).join(DetailRow)
    return {
        (job_id, result.op): _seen(jobs[job_id], result)
        for job_id, result in session.execute(
            seen.where(ResultRow.job_id.in_(job_ids), DetailRow.op.in_(ops))
        )
    }


def _seen(job: JobRow, result: Result) -> Observation:
    assert job.environment and job.worker
    return Observation(result, job.environment, job.id, job.worker.name)


def _store_details(session: Session, results: Sequence[Result]) -> Sequence[int]:
    by_digest = {hashlib.sha256(_RESULT.dump_json(result)).digest(): result for result in results}
    stored = DetailRow.digest.in_(by_digest)
    known = set(session.scalars(select(DetailRow.digest).where(stored)))
    new = [
        {"digest": digest, "op": result.op, "arch": result.arch, "result": result}
        for digest, result in by_digest.items()
        if digest not in known
    ]
    if new:
        insert_missing(session, DetailRow, new)
    return session.scalars(select(DetailRow.id).where(stored)).all()


def _cell_row(version_id: int, cell: Cell) -> dict[str, object]:
    result = cell.result
    return {
        "version_id": version_id,
        "arch": result.arch,
        "op": result.op,
        "verdict": result.verdict,
        "evidence": result.evidence,
        "causes": list(result.causes),
        "fault": result.is_fault,
        "fallback": result.fallback,
        "has_workaround": result.workaround is not None,
        "dissent": [
            Dissent(
                verdict=seen.result.verdict,
                evidence=seen.result.evidence,
                causes=list(seen.result.causes),
                fallback=seen.result.fallback,
                gpu=seen.environment.gpu,
            )
            for seen in cell.dissent
        ],
        "standing": [seen.job for seen in cell.standing],
    }
