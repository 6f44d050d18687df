"""Runs: queueing one, and saying how far each has come."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload, selectinload

from fp8matrix.core.archs import in_order
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import API_PREFIX
from fp8matrix.core.results import Evidence
from fp8matrix.service import clock
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.schemas import UNFINISHED, JobStatus, RunList, RunRequest, RunStatus, State
from fp8matrix.service.store import versions, workers
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import JobRow, RunRow, VersionRow
from fp8matrix.suites import catalog

_WITH_JOBS = select(RunRow).options(selectinload(RunRow.jobs).options(joinedload(JobRow.worker)))


def submit(database: Database, request: RunRequest, submitted_by: str) -> RunStatus:
    catalog.select(request.ops, request.suites)
    with database.write() as session:
        version = _version_to_run(session, request)
        archs = in_order(request.archs or workers.default_archs(session, version))
        if foreign := [arch for arch in archs if not version.announced.runs_on(arch)]:
            own = ", ".join(version.announced.archs)
            raise UsageError(
                f"`{version.target}` does not run on `{foreign[0]}` on any worker so far. "
                f"Its architectures are {own}."
            )
        return queue(session, version, request.model_copy(update={"archs": archs}), submitted_by)


def queue(session: Session, version: VersionRow, request: RunRequest, submitted_by: str) -> RunStatus:
    """Adds a run with a job for each of the request's architectures, to be taken in that order."""
    run = RunRow(
        version=version,
        request=request.model_copy(update={"target": version.target, "version": version.name}),
        min_evidence=request.min_evidence,
        submitted_by=submitted_by,
        created_at=clock.now(),
        jobs=[JobRow(arch=arch) for arch in request.archs],
    )
    session.add(run)
    session.flush()
    return _status(session, run)


def finish_if_over(session: Session, run: RunRow) -> None:
    """The caller holds the run's lock. Without it, two last jobs would each see the other unfinished."""
    if not session.scalar(select(JobRow.id).filter_by(run_id=run.id).where(JobRow.state.in_(UNFINISHED))):
        run.finished_at = clock.now()


def get(database: Database, run_id: int) -> RunStatus:
    with database.read() as session:
        if run := session.scalar(_WITH_JOBS.filter_by(id=run_id)):
            return _status(session, run)
    raise NotFoundError(f"there is no run {run_id}. `/api/v1/runs` lists them.")


def latest(database: Database, limit: int, before: int | None = None, unfinished: bool = False) -> RunList:
    query = _WITH_JOBS.order_by(RunRow.id.desc()).limit(limit + 1)
    if before:
        query = query.where(RunRow.id < before)
    if unfinished:
        query = query.where(RunRow.finished_at.is_(None))
    with database.read() as session:
        rows = session.scalars(query).all()
        return RunList(
            runs=[_status(session, run) for run in rows[:limit]],
            next_before=rows[limit - 1].id if len(rows) > limit else None,
        )


def _version_to_run(session: Session, request: RunRequest) -> VersionRow:
    shown = versions.shown(session, request.target, request.version)
    if request.version:
        return shown
    candidates = workers.live_versions(session, shown.target) or versions.recent(session, shown.target)
    return max(candidates, key=versions.age)


def _status(session: Session, run: RunRow) -> RunStatus:
    best = {} if run.finished_at else workers.best_evidence(session, run.version_id)
    return RunStatus(
        id=run.id,
        url=f"{API_PREFIX}/runs/{run.id}",
        state=_state([job.state for job in run.jobs]),
        request=run.request,
        submitted_by=run.submitted_by,
        created_at=run.created_at,
        finished_at=run.finished_at,
        jobs=[
            JobStatus(
                id=job.id,
                arch=job.arch,
                state=job.state,
                waiting_for=_waiting_for(job, best.get(job.arch)) if job.state is State.QUEUED else None,
                attempt=job.attempt,
                worker=job.worker.name if job.worker else None,
                evidence=job.evidence,
                verdicts=job.verdicts,
                notes=job.notes,
            )
            for job in run.jobs
        ],
    )


def _state(jobs: Sequence[State]) -> State:
    if State.QUEUED in jobs and len(set(jobs)) > 1:
        return State.RUNNING
    precedence = (State.RUNNING, State.QUEUED, State.ERROR, State.CANCELLED, State.DONE)
    return min(jobs, key=precedence.index)


def _waiting_for(job: JobRow, best: Evidence | None) -> str:
    request = job.run.request
    if best and best.strength >= request.min_evidence.strength:
        return "its turn on a worker"
    wanted = f"a worker that has {request.target} {request.version} and can"
    if request.min_evidence is Evidence.COMPILED:
        return f"{wanted} serve {job.arch}"
    return f"{wanted} give at least {request.min_evidence} evidence for {job.arch}"
