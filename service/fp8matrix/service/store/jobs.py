"""The queue: claims, leases, and the ways in which an attempt ends."""

from collections import Counter

from sqlalchemy import select, update
from sqlalchemy.orm import Session, aliased

from fp8matrix.core.cells import listed
from fp8matrix.core.protocol import Assignment, Completion, Failure, Lease
from fp8matrix.core.runs import Request, Untested
from fp8matrix.service import clock
from fp8matrix.service.errors import ConflictError, NotFoundError
from fp8matrix.service.reports import check_report
from fp8matrix.service.schemas import State, TokenInfo
from fp8matrix.service.store import gaps, results, runs, workers
from fp8matrix.service.store.database import ROW_LOCK, Database
from fp8matrix.service.store.tables import AbilityRow, JobRow, RunRow, WorkerRow

TRIES = 3


def claim(database: Database, token: TokenInfo, worker_id: int) -> Assignment | None:
    """Leases the oldest job for which no live worker can give stronger evidence than this one."""
    queued, mine = aliased(JobRow), aliased(AbilityRow)
    stronger = (
        select(AbilityRow.worker_id)
        .join(WorkerRow, workers.is_alive())
        .where(AbilityRow.version_id == mine.version_id, AbilityRow.arch == mine.arch)
        .where(AbilityRow.evidence > mine.evidence)
    )
    oldest = (
        select(queued.id)
        .join(RunRow, RunRow.id == queued.run_id)
        .join(mine, (mine.version_id == RunRow.version_id) & (mine.arch == queued.arch))
        .where(queued.state == State.QUEUED, mine.worker_id == worker_id)
        .where(mine.evidence >= RunRow.min_evidence, ~stronger.exists())
        .order_by(queued.id)
        .limit(1)
        .with_for_update(of=queued, skip_locked=True, **ROW_LOCK)
    )
    take = update(JobRow).where(JobRow.id == oldest.scalar_subquery()).returning(JobRow)
    with database.write() as session:
        worker = workers.check_in(session, token, worker_id)
        job = session.scalar(
            take.values(
                state=State.RUNNING,
                attempt=JobRow.attempt + 1,
                worker_id=worker_id,
                lease_ends_at=clock.now() + clock.LEASE,
            )
        )
        if job is None:
            return None
        job.evidence = worker.offer.target(job.run.version.target).evidence[job.arch]
        return Assignment(job=job.id, attempt=job.attempt, request=_request(job))


def heartbeat(database: Database, token: TokenInfo, job_id: int, lease: Lease) -> None:
    with database.write() as session:
        job = _leased(session, token, job_id, lease, State.RUNNING)
        job.lease_ends_at = clock.now() + clock.LEASE


def complete(database: Database, token: TokenInfo, job_id: int, completion: Completion) -> None:
    report = completion.report
    with database.write() as session:
        job = _leased(session, token, job_id, completion, State.RUNNING, State.DONE)
        if job.state is State.DONE:
            return  # The worker never got our reply, and sent the report again.
        assert job.evidence
        check_report(report, _request(job), job.run.version.name, job.evidence)
        job.environment = report.environment
        job.verdicts = dict(Counter(result.verdict for result in report.results))
        job.notes = [*job.notes, *map(_note, report.untested)]
        end(session, job, State.DONE)
        if report.results:
            results.ingest(session, job, report.results)
        gaps.record(session, job, report)


def fail(database: Database, token: TokenInfo, job_id: int, failure: Failure) -> None:
    with database.write() as session:
        _count_failure(session, _leased(session, token, job_id, failure, State.RUNNING), failure.message)


def expire_leases(database: Database) -> None:
    with database.read() as session:
        overdue = select(JobRow.id).filter_by(state=State.RUNNING).where(JobRow.lease_ends_at < clock.now())
        job_ids = session.scalars(overdue).all()
    for job_id in job_ids:
        with database.write() as session:
            job = lock(session, job_id)
            if session.scalar(overdue.filter_by(id=job_id)):  # A heartbeat may have come since.
                _count_failure(session, job, "it stopped answering.")


def any_queued(database: Database) -> bool:
    with database.read() as session:
        return session.scalar(select(JobRow.id).filter_by(state=State.QUEUED).limit(1)) is not None


def lock(session: Session, job_id: int) -> JobRow:
    """Locks a job's run, and then the job."""
    run_id = session.scalar(select(JobRow.run_id).filter_by(id=job_id))
    if run_id is None:
        raise NotFoundError(f"there is no job {job_id}.")
    session.get_one(RunRow, run_id, with_for_update=ROW_LOCK)
    return session.get_one(JobRow, job_id, with_for_update=ROW_LOCK, populate_existing=True)


def end(session: Session, job: JobRow, state: State) -> None:
    job.state, job.lease_ends_at, job.finished_at = state, None, clock.now()
    runs.finish_if_over(session, job.run)


def _leased(session: Session, token: TokenInfo, job_id: int, lease: Lease, *states: State) -> JobRow:
    workers.check_in(session, token, lease.worker)
    job = lock(session, job_id)
    if (job.worker_id, job.attempt) != (lease.worker, lease.attempt) or job.state not in states:
        raise ConflictError(
            f"worker {lease.worker} does not hold attempt {lease.attempt} of job {job_id}, "
            f"which is {job.state} at attempt {job.attempt}."
        )
    return job


def _count_failure(session: Session, job: JobRow, reason: str) -> None:
    assert job.worker
    job.failures += 1
    job.notes = [*job.notes, f"Try {job.failures} of {TRIES} failed on {job.worker.name}: {reason}"]
    if job.failures >= TRIES:
        end(session, job, State.ERROR)
    else:
        job.state, job.worker, job.evidence, job.lease_ends_at = State.QUEUED, None, None, None


def _note(untested: Untested) -> str:
    return f"Untested: {listed(untested.ops)}. {untested.reason}" if untested.ops else untested.reason


def _request(job: JobRow) -> Request:
    asked = job.run.request
    return Request(
        target=asked.target,
        archs=(job.arch,),
        ops=tuple(asked.ops),
        suites=tuple(asked.suites),
        depth=asked.depth,
        seed=asked.seed,
        min_evidence=asked.min_evidence,
    )
