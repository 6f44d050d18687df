"""Digests of what a viewer may see, which tell a live page whether to look again."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import select

from fp8matrix.service.ci.checks import reading
from fp8matrix.service.common import clock
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import State
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import JobRow, RunRow, TargetRow, VersionRow, WorkerRow
from fp8matrix.service.matrix import shown
from fp8matrix.service.matrix.records import Fingerprint
from fp8matrix.service.projects import targets
from fp8matrix.service.queue import runs

_MOST_ROWS = 500
_JOBS = (
    select(JobRow.id, JobRow.state, JobRow.attempt, JobRow.failures, JobRow.worker_id)
    .join(VersionRow)
    .join(TargetRow, TargetRow.name == VersionRow.target)
)


def _digest(*parts: Iterable[object]) -> str:
    return hashlib.sha256(repr([list(part) for part in parts]).encode()).hexdigest()[:12]


def take(database: Database, viewer: Viewer) -> Fingerprint:
    """A worker counts as busy only with a job that the viewer may see."""
    visible = targets.visible_to(viewer)
    jobs = _JOBS.where(visible).order_by(JobRow.id).limit(_MOST_ROWS)
    alive = WorkerRow.seen_at > clock.now() - clock.LEASE
    with database.read() as session:
        run = session.connection().execute
        fleet = run(select(WorkerRow.id, alive).filter_by(left_at=None).order_by(WorkerRow.id)).all()
        running, queued = (
            run(jobs.where(JobRow.state == state)).all() for state in (State.RUNNING, State.QUEUED)
        )
        # A run that reuses results is never unfinished.
        latest = run(
            runs.visible(viewer).with_only_columns(RunRow.id).order_by(RunRow.id.desc()).limit(1)
        ).all()
        checks = reading.progress(session, viewer)
        offered = run(
            select(TargetRow.name, TargetRow.is_public, TargetRow.version_id)
            .where(visible)
            .order_by(TargetRow.name)
        ).all()
        return Fingerprint(
            matrix=_digest(shown.selected(session, viewer, Filter()), offered),
            runs=_digest(running, queued, latest, checks, fleet, offered),
            workers=_digest(running, fleet),
            viewer=str(viewer.id) if viewer else "",
        )
