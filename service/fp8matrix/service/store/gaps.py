"""Why cells have no result, as the latest job that tried them said."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from fp8matrix.core.runs import Report
from fp8matrix.service.store import versions
from fp8matrix.service.store.tables import GapRow, JobRow


@dataclass(frozen=True)
class Gap:
    op: str
    arch: str
    reason: str


def record(session: Session, job: JobRow, report: Report) -> None:
    """The reason for a whole architecture is in the job's notes alone."""
    versions.lock_target(session, job.run.version)
    place = {"version_id": job.run.version_id, "arch": job.arch}
    reasons = {op: each.reason for each in report.untested for op in each.ops}
    answered = [*reasons, *(result.op for result in report.results)]
    session.execute(delete(GapRow).filter_by(**place).where(GapRow.op.in_(answered)))
    if reasons:
        session.execute(insert(GapRow), [{**place, "op": op, "reason": why} for op, why in reasons.items()])


def find(session: Session, version_id: int, archs: Collection[str]) -> Sequence[Gap]:
    rows = select(GapRow.op, GapRow.arch, GapRow.reason).filter_by(version_id=version_id)
    return [Gap(*row) for row in session.execute(rows.where(GapRow.arch.in_(archs)).order_by(GapRow.op))]
