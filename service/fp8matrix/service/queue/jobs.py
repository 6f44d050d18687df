"""The queue: claims, leases, and the ways in which an attempt ends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session, joinedload
from sqlalchemy.orm.attributes import set_committed_value

from fp8matrix.core.fleet.protocol import Assignment, Completion, Failure, FurtherJob, Lease
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.result import Evidence
from fp8matrix.service.common import clock
from fp8matrix.service.common.reports import check_report
from fp8matrix.service.common.routing import Abilities, Need, best, has_nearer, meets
from fp8matrix.service.common.schemas import UNFINISHED, State, TokenInfo
from fp8matrix.service.db.database import ROW_LOCK, Database, Topic, announce
from fp8matrix.service.db.tables import JobRow, RunRow, WorkerRow
from fp8matrix.service.errors import ConflictError
from fp8matrix.service.matrix.ingest import ingest
from fp8matrix.service.projects import bundles
from fp8matrix.service.queue import joining, runs, workers

TRIES = 3
_MOST_ALTERNATIVES = 200  # In one statement. SQLite refuses a condition that is 1,000 deep.

_DEMAND = JobRow.need, JobRow.arch, JobRow.min_evidence
_WANTED = (
    select(*_DEMAND, func.count())
    .filter_by(state=State.QUEUED)
    .group_by(*_DEMAND)
    .order_by(func.min(JobRow.id))
)
_FREE = (
    select(JobRow)
    .filter_by(state=State.QUEUED)
    .order_by(JobRow.id)
    .with_for_update(skip_locked=True, **ROW_LOCK)
    .execution_options(populate_existing=True)
)


class _Demand(NamedTuple):
    need: Need
    arch: str
    least: Evidence
    jobs: int


class Claim(NamedTuple):
    kind: str | None  # Of the worker. What it could not claim, no other of its kind can.
    assignment: Assignment | None


def claim(database: Database, token: TokenInfo, worker_id: int, most: int = 1) -> Claim:
    """Leases up to `most` jobs of one run. A worker that holds some missed our reply, and gets them again."""
    with database.write() as session:
        worker = workers.check_in(session, token, worker_id)
        if worker.left_at:
            raise ConflictError(f"worker {worker_id} has left. Join again.")
        if not (held := workers.held_by(session, worker) or _take(session, worker, most)):
            return Claim(worker.kind, None)
        for each in held:
            each.lease_ends_at = clock.now() + clock.LEASE
        job, *further = [each for each in held if _are_alike(each, held[0])][:most]
        # The job's own `min_evidence` only picks the worker. A cubin, for one, is never forwarded.
        assignment = Assignment(
            job=job.id,
            attempt=job.attempt,
            request=replace(job.run.request.on(job.arch, job.need.cuda), reuse=_may_reuse(session, job)),
            bundle=job.run.version.bundle,
            version=job.need.version,
            further=[FurtherJob(job=each.id, attempt=each.attempt, arch=each.arch) for each in further],
        )
        return Claim(worker.kind, assignment)


def _may_reuse(session: Session, job: JobRow) -> bool:
    """Only a version's first run does. A later one is there because the earlier results would not do."""
    if not job.run.version.bundle or not job.run.request.reuse:
        return False
    earlier = select(JobRow.id).filter_by(version_id=job.version_id, state=State.DONE)
    return not session.scalar(earlier.where(JobRow.run_id != job.run_id).limit(1))


def _are_alike(one: JobRow, other: JobRow) -> bool:
    """Whether they ask the same of the same code, but for the architecture."""

    def work(job: JobRow) -> tuple[object, ...]:
        # The host may take other stacks than a GPU, and a report names the packages of all that it used.
        is_apart = job.arch == CPU and len(job.need.stacks) > 1
        return job.run_id, job.need, job.arch in job.run.request.shipped, is_apart

    return work(one) == work(other)


def on_offer(database: Database) -> dict[str, int]:
    """By kind of worker, how many of the queued jobs it could claim."""
    with database.read() as session:
        wanted = _wanted(session)
        fleet = workers.fleet(session) if wanted else {}
    return {kind: sum(each.jobs for each in _servable(wanted, fleet, kind)) for kind in fleet}


def _wanted(session: Session) -> list[_Demand]:
    return list(map(_Demand._make, session.connection().execute(_WANTED)))


def _suits(fleet: Mapping[str, Abilities], kind: str, need: Need, arch: str, least: Evidence) -> bool:
    """Whether this kind of worker can do the work, and no live one is stronger or nearer."""
    own, live = fleet[kind], fleet.values()
    evidence = own.evidence(need, arch)
    is_far = evidence is Evidence.FORWARDED and has_nearer(live, need, arch, own.gpu_archs)
    return meets(evidence, least, best(live, need, arch)) and not is_far


def _servable(wanted: Sequence[_Demand], fleet: Mapping[str, Abilities], kind: str) -> list[_Demand]:
    return [each for each in wanted if _suits(fleet, kind, each.need, each.arch, each.least)]


def _take(session: Session, worker: WorkerRow, most: int) -> list[JobRow]:
    """The oldest job that it can serve, and the rest of its share of that run."""
    if not (kind := worker.kind) or not (wanted := _wanted(session)):
        return []
    fleet = workers.fleet(session)
    servable = [
        and_(JobRow.need == need, JobRow.arch == arch, JobRow.min_evidence == least)
        for need, arch, least, _ in _servable(wanted, fleet, kind)
    ]
    if not servable or not (
        first := session.scalar(_FREE.where(or_(*servable[:_MOST_ALTERNATIVES])).limit(1))
    ):
        return []
    taken = [first]
    # One that has failed runs alone, so that a job that kills its worker does not end the others with it.
    if most > 1 and not first.failures and (share := _rest_of_share(session, fleet, kind, first)):
        taken += session.scalars(_FREE.where(JobRow.id.in_(share[: most - 1])))
    for job in taken:
        job.state, job.attempt, job.worker_id, job.kind = State.RUNNING, job.attempt + 1, worker.id, kind
        job.evidence = fleet[kind].evidence(job.need, job.arch)
    announce(session, Topic.RUNS)
    return taken


def _rest_of_share(session: Session, fleet: Mapping[str, Abilities], kind: str, first: JobRow) -> list[int]:
    """A run's jobs are divided evenly among the live workers that suit them, busy ones too.

    A worker gets first those that the fewest others could take.
    """
    crowd = workers.count_by_kind(session)
    takers = {
        job: sum(crowd.get(each, 0) for each in fleet if _suits(fleet, each, *demand)) or 1
        for job in first.run.jobs
        if _are_alike(job, first)
        and not job.reused_id
        and _suits(fleet, kind, *(demand := (job.need, job.arch, job.min_evidence)))
    }
    share = math.ceil(sum(Fraction(1, count) for count in takers.values()))
    free = (job for job in takers if job is not first and job.state is State.QUEUED and not job.failures)
    return [job.id for job in sorted(free, key=lambda job: (takers[job], job.id))[: share - 1]]


def heartbeat(database: Database, token: TokenInfo, job_id: int, lease: Lease) -> None:
    """A worker that was cut off for longer than its lease keeps the job, unless another has claimed it."""
    with database.write() as session:
        job = _leased(session, token, job_id, lease, *UNFINISHED)
        if job.state is State.QUEUED and job.worker and job.worker.left_at:
            raise ConflictError(f"worker {lease.worker} has left, and gave job {job_id} back.")
        job.state, job.lease_ends_at = State.RUNNING, clock.now() + clock.LEASE


def bundle(database: Database, token: TokenInfo, job_id: int, lease: Lease) -> bytes:
    with database.write() as session:
        version = _leased(session, token, job_id, lease, State.RUNNING).run.version
        if not version.bundle:
            raise ConflictError(f"job {job_id} is of an installed target, and has no bundle.")
        return bundles.data(session, version)


def complete(database: Database, token: TokenInfo, job_id: int, completion: Completion) -> None:
    """A report that comes after its lease still counts, unless the job has ended or gone to another."""
    with database.write() as session:
        job = _leased(session, token, job_id, completion, *UNFINISHED, State.DONE)
        if job.state is State.DONE:
            return  # The worker never got our reply, and sent the report again.
        assert job.evidence
        check_report(completion.report, job.run.request.on(job.arch), job.run.version.name, job.evidence)
        with session.no_autoflush:  # So that the job's row is written once.
            ingest(session, job, completion.report)
        runs.end(session, job, State.DONE)
        joining.upgrade_after(session, job)


def fail(database: Database, token: TokenInfo, job_id: int, failure: Failure) -> None:
    with database.write() as session:
        job = _leased(session, token, job_id, failure, State.RUNNING)
        if failure.is_rejection and job.run.version.bundle:
            job.rejection = failure.message
            job.notes = [*job.notes, f"The kernel set cannot be used: {failure.message}"]
            runs.end(session, job, State.ERROR)
        else:
            _count_failure(session, job, failure.message)


def expire_leases(database: Database) -> None:
    with database.read() as session:
        overdue = select(JobRow.id).filter_by(state=State.RUNNING).where(JobRow.lease_ends_at < clock.now())
        job_ids = session.scalars(overdue).all()
    for job_id in job_ids:
        with database.write() as session:
            job = lock(session, job_id)
            if job and session.scalar(overdue.filter_by(id=job_id)):  # A heartbeat may have come since.
                _count_failure(session, job, "it stopped answering.")


def expire_runs(database: Database) -> None:
    with database.read() as session:
        overdue = select(RunRow.id).filter_by(finished_at=None).where(RunRow.deadline_at < clock.now())
        run_ids = session.scalars(overdue).all()
    for run_id in run_ids:
        with database.write() as session:
            runs.stop(session, run_id, State.ERROR, "The run reached its deadline.")


def lock(session: Session, job_id: int) -> JobRow | None:
    """Locks a job's run, and then the job."""
    run_id = select(JobRow.run_id).filter_by(id=job_id).scalar_subquery()
    with_version = select(RunRow).filter_by(id=run_id).options(joinedload(RunRow.version, innerjoin=True))
    if not (run := session.scalar(with_version.with_for_update(of=RunRow, **ROW_LOCK))):
        return None
    job = session.get_one(JobRow, job_id, with_for_update=ROW_LOCK, populate_existing=True)
    set_committed_value(job, "run", run)  # The session would forget the run, and read it again.
    return job


def _leased(session: Session, token: TokenInfo, job_id: int, lease: Lease, *states: State) -> JobRow:
    worker = workers.check_in(session, token, lease.worker)
    job = lock(session, job_id)
    if not job or (job.worker_id, job.attempt) != (lease.worker, lease.attempt) or job.state not in states:
        # Another's job may be of a project that this token must not know of.
        state = f", which is {job.state}" if job and job.worker_id == lease.worker else ""
        raise ConflictError(
            f"worker {lease.worker} does not hold attempt {lease.attempt} of job {job_id}{state}."
        )
    set_committed_value(job, "worker", worker)
    return job


def _count_failure(session: Session, job: JobRow, reason: str) -> None:
    assert job.worker
    job.failures += 1
    job.notes = [*job.notes, f"Try {job.failures} of {TRIES} failed on {job.worker.name}: {reason}"]
    if job.failures >= TRIES:
        runs.end(session, job, State.ERROR)
    else:
        job.state, job.lease_ends_at = State.QUEUED, None
        announce(session, Topic.JOBS, Topic.RUNS)
